import { isKind, keyFor, type Live, parseApiVersion, type Ref, sameKind } from "../../../core/objects/object.ts";
import { kinds } from "../../../core/objects/resources.ts";
import type { Pass } from "../../../sdk/contract.ts";
import { isCanaryStyle, workloadRefOf } from "../release.ts";
import type { Plan } from "../schema.ts";
import { readCanary } from "./canary.ts";
import { readDeployment } from "./deployment.ts";
import { RELEASED_KINDS } from "./fields.ts";
import { readPartitioned } from "./partitioned.ts";
import type { Workload } from "./workload.ts";

/** `undefined` if the release names no workload of a kind that we can release. */
export function targetOf(release: Live): Ref | undefined {
  const ref = workloadRefOf(release);
  if (!ref) return undefined;
  const { group, version } = parseApiVersion(ref.apiVersion);
  const key = keyFor({ group, kind: ref.kind }, release.metadata.namespace, ref.name);
  return RELEASED_KINDS.some((resource) => sameKind(resource, key)) ? { ...key, version } : undefined;
}

/** `undefined` if it does not exist, or is being deleted. */
export async function readWorkload(
  release: Live,
  plan: Plan | undefined,
  { inputs, cluster }: Pick<Pass, "inputs" | "cluster">,
): Promise<Workload | undefined> {
  const target = targetOf(release);
  const live = target && (await inputs.get(target));
  if (!live || live.metadata.deletionTimestamp) return undefined;
  if (!isKind(live, kinds.Deployment)) return readPartitioned(live, cluster);
  return isCanaryStyle(release)
    ? readCanary(live, release, plan?.patchPodTemplateMetadata, cluster)
    : readDeployment(live, cluster);
}
