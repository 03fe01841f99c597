import { type Live, type Manifest, refOf } from "../core/objects/object.ts";
import type { Cluster, Reader, Written } from "./contract.ts";
import { accepted } from "./failures.ts";
import { inParallel } from "./parallel.ts";

/** A wanted object beside the live one of that name. */
export type Child = { object: Manifest; live: Live | undefined };

/** Reads all targets before any is written, so that the pass's inputs are confirmed once. */
export function readChildren(reader: Reader, objects: readonly Manifest[]): Promise<Child[]> {
  return inParallel(objects, async (object) => ({ object, live: await reader.get(refOf(object)) }));
}

export async function applyChild(cluster: Cluster, child: Child): Promise<Exclude<Written, { result: "refused" }>> {
  return accepted(await cluster.write({ do: "apply", ...child }));
}
