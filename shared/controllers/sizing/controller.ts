import type { Live } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import type { Selector } from "../../core/objects/selector.ts";
import { isPaused } from "../../core/objects/well-known.ts";
import { isPodFinished } from "../../core/objects/workload.ts";
import { textAt } from "../../core/values/json.ts";
import { earliest, nextTick } from "../../core/values/time.ts";
import type { Event, Outcome, Pass, Subject } from "../../sdk/contract.ts";
import { defineController } from "../../sdk/controller.ts";
import { annotate } from "../../sdk/metadata-writes.ts";
import { coversNamespace } from "../../sdk/namespaces.ts";
import { inParallel } from "../../sdk/parallel.ts";
import { Evictions } from "./evictions.ts";
import { matchVpa, modeOf, updatesRunningPods } from "./match.ts";
import { VPA } from "./names.ts";
import { Owners, type PodOwner } from "./owners.ts";
import { mergeLimitRanges } from "./rules/limit-ranges.ts";
import { type VpaSpec, type VpaStatus, verticalPodAutoscaler } from "./schema.ts";
import { sizedNamespaces } from "./settings.ts";
import { formatSurvey, SURVEY } from "./survey.ts";
import { type Group, Updater } from "./updater.ts";

/** When to retry an eviction that the server was too busy for. A change of a disruption budget wakes us by itself. */
const BLOCKED_RETRY_MS = 5 * 60_000;

/** An annotation on an autoscaler: the window that its evictions wait for. The status is not ours to write. */
const HELD_BY = "wakeline.dev/held-by";

const isLive = (pod: Live): boolean =>
  Boolean(textAt(pod, "spec", "nodeName")) && !isPodFinished(pod) && !pod.metadata.deletionTimestamp;

/** The pods that this autoscaler is in charge of, grouped by owner. An older autoscaler of the same target wins. */
async function findGroups(vpa: Live, selector: Selector, owners: Owners, { cluster }: Pass): Promise<Group[]> {
  const { namespace, uid } = vpa.metadata;
  const [vpas, pods] = await Promise.all([
    cluster.list({ ...VPA, namespace }),
    cluster.list({ ...kinds.Pod, namespace, selector }),
  ]);
  const owned = await inParallel(pods.filter(isLive), async (pod) => ({ pod, chain: await owners.chainOf(pod) }));
  const groups = new Map<PodOwner, Live[]>();
  for (const { pod, chain } of owned) {
    const [owner] = chain;
    if (!owner || matchVpa(pod, chain, vpas)?.metadata.uid !== uid || chain.some(({ live }) => isPaused(live)))
      continue;
    groups.set(owner, [...(groups.get(owner) ?? []), pod]);
  }
  return [...groups].map(([{ live }, members]) => ({ owner: live, pods: members }));
}

async function reconcile({ live, spec, status }: Subject<VpaSpec, VpaStatus>, pass: Pass): Promise<Outcome> {
  const { namespace } = live.metadata;
  // Evict nothing where the webhook is not called, since an evicted pod would come back with the same size.
  if (!updatesRunningPods(live) || !coversNamespace({ namespaces: sizedNamespaces }, pass.settings, namespace)) {
    await annotate(pass.cluster, live, { [SURVEY]: null, [HELD_BY]: null });
    return {};
  }
  const owners = new Owners(pass.cluster, namespace);
  const selector = (await owners.get(spec.targetRef))?.selector;
  const groups = selector ? await findGroups(live, selector, owners, pass) : [];
  const ranges = mergeLimitRanges(await pass.inputs.list({ ...kinds.LimitRange, namespace }));
  const evictions = new Evictions(
    pass.cluster,
    live,
    groups.flatMap(({ pods }) => pods),
  );
  const updater = new Updater({ spec, status }, modeOf(live), ranges, evictions, pass);
  for (const group of groups) await updater.update(group);

  const { profiles, blocked, failure, warnings } = updater;
  await evictions.save();
  const survey = formatSurvey({ selector, ranges, profiles, blocked: blocked || undefined });
  const held = updater.closure?.message;
  await annotate(pass.cluster, evictions.vpa, { [SURVEY]: survey, [HELD_BY]: held ?? null });
  const retryAt = nextTick(pass.now, BLOCKED_RETRY_MS);
  const events: Event[] = [...updater.events];
  if (blocked) events.push({ type: "Normal", reason: "EvictionBlocked", message: "Waiting for a disruption budget" });
  if (held) events.push({ type: "Normal", reason: "EvictionHeld", message: `No pod is evicted: ${held}` });
  return { failure, events, warnings, wakeAt: earliest(updater.wakeAt, blocked ? retryAt : undefined) };
}

export const vpaController = defineController(verticalPodAutoscaler, { reconcile });
