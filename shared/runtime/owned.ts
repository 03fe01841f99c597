import { compareText } from "../core/json.ts";
import { controllerOf, type GroupKind, type Live } from "../core/object.ts";
import type { Reader } from "./contract.ts";

/** The objects of a kind that `owner` controls, oldest first. */
export async function listOwned(reader: Reader, type: GroupKind, owner: Live): Promise<Live[]> {
  const all = await reader.list({ ...type, namespace: owner.metadata.namespace });
  return all
    .filter((live) => controllerOf(live)?.uid === owner.metadata.uid)
    .sort((left, right) => compareText(left.metadata.creationTimestamp ?? "", right.metadata.creationTimestamp ?? ""));
}
