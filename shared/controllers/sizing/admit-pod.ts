import { annotationOf, controllerOf, describe, type Live, type Manifest, patched } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { isPaused } from "../../core/objects/well-known.ts";
import { InputError } from "../../core/values/errors.ts";
import { Expiring } from "../../core/values/expiring.ts";
import { listAt, textAt } from "../../core/values/json.ts";
import { formatFieldErrors } from "../../core/values/validation.ts";
import type { AdmissionContext, Admit, Reader, Review, Verdict } from "../../sdk/contract.ts";
import { matchVpa, modeOf } from "./match.ts";
import { VPA } from "./names.ts";
import type { PodOwner } from "./owners.ts";
import { quickChainOf } from "./quick-chain.ts";
import { OBSERVED_CONTAINERS, readAutoscaler, recommend, UPDATES, withResources } from "./recommendation.ts";
import { mergeLimitRanges, type Ranges } from "./rules/limit-ranges.ts";
import { roomOf } from "./rules/pod-room.ts";
import type { Sized } from "./rules/size.ts";

function describeUpdate({ requests, limits, notes }: Sized, index: number): string[] {
  const named = (resources: Iterable<string>, what: string): string[] =>
    [...resources].map((name) => `${name} ${what}`);
  const items = [...notes, ...named(requests.keys(), "request"), ...named(limits.keys(), "limit")];
  return requests.size > 0 ? [`container ${index}: ${items.join(", ")}`] : [];
}

function sizePod(pod: Manifest, vpa: Live, ranges: Ranges): Manifest {
  const { value: autoscaler, errors } = readAutoscaler(vpa);
  if (errors) throw new InputError(`${describe(vpa)}: ${formatFieldErrors(errors)}`);
  const containers = listAt(pod, "spec", "containers");
  const sized = recommend(containers, autoscaler, { ...ranges, room: roomOf(pod, containers) });
  const updates = sized.flatMap(describeUpdate);
  const annotations = {
    [OBSERVED_CONTAINERS]: containers.map((container) => textAt(container, "name")).join(", "),
    [UPDATES]: updates.length > 0 ? `Pod resources updated by ${vpa.metadata.name}: ${updates.join("; ")}` : undefined,
  };
  const spec = { containers: containers.map((container, index) => withResources(container, sized[index])) };
  return patched(pod, { metadata: { annotations }, spec });
}

async function readSurroundings(pod: Manifest, reads: Reader): Promise<{ chain: PodOwner[]; limitRanges: Live[] }> {
  const { namespace } = pod.metadata;
  const [chain, limitRanges] = await Promise.all([
    quickChainOf(pod, reads),
    reads.list({ ...kinds.LimitRange, namespace }),
  ]);
  return { chain, limitRanges };
}

/**
 * By cluster, the namespaces that had an autoscaler when their last pod was admitted. It only makes reads start early.
 */
const sizedNamespaces = new WeakMap<Reader, Set<string | undefined>>();

type Snapshot = { vpas: Live[]; chain: PodOwner[]; limitRanges: Live[] };

/** Reads what is needed to size a pod. `undefined` if the namespace has no autoscaler, or all are in the mode Off. */
async function readSnapshot(pod: Manifest, reads: Reader): Promise<Snapshot | undefined> {
  const { namespace } = pod.metadata;
  const sized = sizedNamespaces.get(reads) ?? new Set();
  sizedNamespaces.set(reads, sized);
  // Most namespaces have no autoscaler, so their pods need only one read. In the others, start all reads at once.
  const early = sized.has(namespace) ? readSurroundings(pod, reads) : undefined;
  const [vpas] = await Promise.all([reads.list({ ...VPA, namespace }), early?.catch(() => {})]);
  if (vpas.every((vpa) => modeOf(vpa) === "Off")) {
    sized.delete(namespace);
    return undefined;
  }
  sized.add(namespace);
  return { vpas, ...(await (early ?? readSurroundings(pod, reads))) };
}

function sizedIn(pod: Manifest, { vpas, chain, limitRanges }: Snapshot): Manifest | undefined {
  const vpa = matchVpa(pod, chain, vpas);
  if (!vpa || isPaused(vpa) || chain.some(({ live }) => isPaused(live))) return undefined;
  return sizePod(pod, vpa, mergeLimitRanges(limitRanges));
}

/**
 * How long the pods of one owner share a snapshot, since they come in bursts. A new recommendation may be this late.
 */
const SHARED_MS = 500;
const recentSnapshots = new WeakMap<Reader, Expiring<Snapshot>>();

async function review({ object: pod, dryRun }: Review, { reads, isLive }: AdmissionContext): Promise<Verdict> {
  const { kind, uid = "" } = controllerOf(pod) ?? {};
  if (kind === undefined || kind === "Node") return {};
  // A dry run bypasses the cache. The updater uses one to learn whether a replacement pod would be sized differently.
  const recent = isLive && !dryRun ? (recentSnapshots.get(reads) ?? new Expiring<Snapshot>()) : undefined;
  if (recent) recentSnapshots.set(reads, recent);
  const id = `${pod.metadata.namespace}/${uid}`;
  if (dryRun) recentSnapshots.get(reads)?.forget(id);
  const shared = recent?.get(id);
  const snapshot = shared ?? (await readSnapshot(pod, reads));
  const object = snapshot && sizedIn(pod, snapshot);
  // Cache only a snapshot that sized the pod, so that a new autoscaler or a first recommendation is seen at once.
  if (!shared && snapshot && object && annotationOf(object, UPDATES)) recent?.set(id, snapshot, SHARED_MS);
  return object ? { object } : {};
}

/** The admission webhook that sizes new pods. It never refuses a pod. */
export const admitPod: Admit = async (request, context) => {
  try {
    return await review(request, context);
  } catch (error) {
    if (error instanceof InputError) return { warnings: [`the pod is not sized: ${error.message}`] };
    throw error;
  }
};
