import { annotationOf, type Live } from "../core/objects/object.ts";
import { entries, type JsonObject } from "../core/values/json.ts";
import type { Cluster } from "./contract.ts";
import { accepted } from "./failures.ts";

// Returns the updated object, so that the next write can use its version. So do the functions below.

async function patchMetadata(cluster: Cluster, live: Live, metadata: JsonObject): Promise<Live> {
  return accepted(await cluster.write({ do: "patch", live, patch: { metadata } })).live ?? live;
}

/** Sets annotations, and writes only if one differs. `null` removes an annotation. */
export async function annotate(cluster: Cluster, live: Live, annotations: JsonObject): Promise<Live> {
  const isCurrent = entries(annotations).every(([name, value]) => (annotationOf(live, name) ?? null) === value);
  return isCurrent ? live : patchMetadata(cluster, live, { annotations });
}

export async function setFinalizer(cluster: Cluster, live: Live, finalizer: string, wanted: boolean): Promise<Live> {
  const present = live.metadata.finalizers ?? [];
  if (present.includes(finalizer) === wanted) return live;
  const finalizers = wanted ? [...present, finalizer] : present.filter((name) => name !== finalizer);
  return patchMetadata(cluster, live, { finalizers: finalizers.length > 0 ? finalizers : null });
}
