import { type GroupKind, isControlledBy, type Live, oldestFirst } from "../core/objects/object.ts";
import type { Reader } from "./contract.ts";

/** The objects of a kind that `owner` controls, oldest first. */
export async function listOwned(reader: Reader, type: GroupKind, owner: Live): Promise<Live[]> {
  const all = await reader.list({ ...type, namespace: owner.metadata.namespace });
  return all.filter((live) => isControlledBy(live, owner)).sort(oldestFirst);
}
