import { patchBetween } from "../../../core/merge/merge-patch.ts";
import { findCondition } from "../../../core/objects/conditions.ts";
import type { Live } from "../../../core/objects/object.ts";
import { kinds } from "../../../core/objects/resources.ts";
import { digest, objectAt, stringify } from "../../../core/values/json.ts";
import { after, nextTick } from "../../../core/values/time.ts";
import type { Failure, Outcome, Pass, Subject } from "../../../sdk/contract.ts";
import { defineController } from "../../../sdk/controller.ts";
import { accepted, failureOf } from "../../../sdk/failures.ts";
import { annotate } from "../../../sdk/metadata-writes.ts";
import { allOf } from "../../../sdk/parallel.ts";
import { prometheusOf } from "../../../sdk/prometheus.ts";
import { Owners } from "../owners.ts";
import { type VpaSpec, type VpaStatus, verticalPodAutoscaler } from "../schema.ts";
import { readSettings } from "../settings.ts";
import { advise } from "./advice.ts";
import { remainders, SIZES_DIFFER, unevenness } from "./handover.ts";
import { readHistory } from "./history.ts";
import { killsIn, mergeKills } from "./kills.ts";
import { RECOMMENDER_NAME, RECOMMENDER_RECORD, type RecommenderRecord, recordOf } from "./record.ts";
import { rivalOf } from "./rival.ts";
import { advisedStatus, failedStatus } from "./status.ts";
import { podTemplateOf, targetOf } from "./target.ts";

const HOUR_MS = 3_600_000;

/** The time of the next hourly run. Each autoscaler has its own offset, so that not all query Prometheus at once. */
function nextTurn({ metadata }: Live, now: Date): Date {
  const offsetMs = (Number.parseInt(digest(metadata.uid, 8), 16) % 3600) * 1000;
  return after(nextTick(after(now, -offsetMs), HOUR_MS), offsetMs);
}

/** Writes the status before the record. If only the record were saved, the next reconcile would skip the status. */
async function save(live: Live, next: VpaStatus, record: RecommenderRecord, { cluster }: Pass): Promise<void> {
  const patch = { status: patchBetween(objectAt(live, "status"), next) };
  const written = accepted(await cluster.write({ do: "patch", live, patch, subresource: "status" }));
  await annotate(cluster, written.live ?? live, { [RECOMMENDER_RECORD]: stringify(record) });
}

async function recommend({ live, spec, status = {} }: Subject<VpaSpec, VpaStatus>, pass: Pass): Promise<Outcome> {
  const { cluster, now } = pass;
  const { namespace, generation } = live.metadata;
  const stored = recordOf(live) ?? {};
  const wakeAt = nextTurn(live, now);
  const fail = async (failure: Failure, record: RecommenderRecord): Promise<Outcome> => {
    await save(live, failedStatus(status, failure, now), { ...record, of: undefined }, pass);
    return { failure, wakeAt };
  };

  const owner = await new Owners(cluster, namespace).get(spec.targetRef);
  if (!owner) {
    const message = `${spec.targetRef.kind} ${spec.targetRef.name} does not exist`;
    return fail({ reason: "TargetNotFound", message, terminal: true }, stored);
  }
  const { selector } = owner;
  const [pods, autoscalers] = await allOf([
    selector ? cluster.list({ ...kinds.Pod, namespace, selector }) : Promise.resolve([]),
    cluster.list({ ...kinds.HorizontalPodAutoscaler, namespace }),
  ]);
  const target = targetOf(owner.key, owner.live, pods, autoscalers);
  const kills = mergeKills(stored.kills ?? [], target.pods.flatMap(killsIn), now);
  // Leave the kills' times out of the digest, so that a container that is killed repeatedly causes no new queries.
  const raises = kills.map(({ container, requestBytes }) => [container, requestBytes]);
  const left = remainders({ target, template: podTemplateOf(owner.live), spec, status });
  const of = digest([wakeAt.getTime(), spec, target.containers, target.scaled, raises, ...left], 12);
  const record = {
    of,
    selector,
    kills: kills.length > 0 ? kills : undefined,
    isHandingOver: left.length > 0 || undefined,
  };
  if (of === stored.of && status.conditions) {
    await annotate(cluster, live, { [RECOMMENDER_RECORD]: stringify(record) });
    return { wakeAt };
  }

  const prometheus = prometheusOf(pass.member, pass.outside);
  const usages = await readHistory(prometheus, target, now).catch(failureOf);
  if (!(usages instanceof Map)) return fail({ ...usages, terminal: usages.reason === "NoPrometheus" }, record);
  const advice = advise({ target, usages, kills, policies: spec, now });
  await save(live, advisedStatus(status, advice, generation, now, left), record, pass);
  const uneven = findCondition(status, SIZES_DIFFER) ? undefined : unevenness(left);
  return { wakeAt, events: uneven && [{ type: "Warning", reason: SIZES_DIFFER, message: uneven.message ?? "" }] };
}

/**
 * For an autoscaler that names another recommender or none. Backs off if that one still overwrites our recommendation.
 */
async function recommendUnasked(subject: Subject<VpaSpec, VpaStatus>, pass: Pass): Promise<Outcome> {
  const rival = recordOf(subject.live) && rivalOf(subject.live, pass.now);
  if (!rival) return recommend(subject, pass);
  const message = `${rival} also writes the recommendation, which is left to it until it has been quiet for an hour`;
  return {
    events: [{ type: "Warning", reason: "AnotherRecommender", message }],
    warnings: [message],
    wakeAt: nextTurn(subject.live, pass.now),
  };
}

export const recommenderController = defineController(verticalPodAutoscaler, {
  async reconcile(subject, pass) {
    const isNamed = subject.spec.recommenders?.some(({ name }) => name === RECOMMENDER_NAME);
    if (pass.isRehearsal) return {};
    if (isNamed) return recommend(subject, pass);
    if (readSettings(pass.settings).recommendAll) return recommendUnasked(subject, pass);
    await annotate(pass.cluster, subject.live, { [RECOMMENDER_RECORD]: null });
    return {};
  },
});
