import { withCondition } from "../../core/objects/conditions.ts";
import { SYSTEM_NAMESPACE, WAKE_AT } from "../../core/objects/marks.ts";
import { annotationOf, formatKind, keyOf, type Live } from "../../core/objects/object.ts";
import { firstFew } from "../../core/values/text.ts";
import { after, parseTime } from "../../core/values/time.ts";
import type { Event, Outcome, Pass, Subject } from "../../sdk/contract.ts";
import { defineController, type Run } from "../../sdk/controller.ts";
import type { Carried } from "./carried.ts";
import { nameRevision, readContent } from "./content.ts";
import { historyOf, withPresent } from "./history.ts";
import { look, planLooks } from "./looks.ts";
import { readUpTo, takeNotices } from "./notices.ts";
import { advance, type Progress, resume, targetOf, wakeTime } from "./progress.ts";
import { lastOpened, recordOf, saveRecord, startingPoint } from "./record.ts";
import { RevisionStore } from "./revisions.ts";
import { fleetRollout, HOLD_UNTIL, LONGEST_HOLD_MS, type RolloutSpec, type RolloutStatus } from "./schema.ts";
import { fitted, hasStalled, readyCondition } from "./summary.ts";
import type { Shipment } from "./visit.ts";
import { planWaves } from "./waves.ts";

const MOST_WARNINGS = 50;

const refused = (reason: string, message: string): Outcome => ({ failure: { reason, message, terminal: true } });

/** Whether `progress` begins a revision in a cluster where `earlier` had not. */
function beginsMore(earlier: RolloutStatus, progress: Progress): boolean {
  const entries = new Map(earlier.clusters?.map((entry) => [entry.name, entry]));
  return progress.clusters.some(({ name, revision, state }) => {
    const before = entries.get(name);
    return state === "Updating" && (before?.revision !== revision || ["Pending", "Left"].includes(before?.state ?? ""));
  });
}

function heldUntil(rollout: Live, now: Date): Date | undefined {
  const until = parseTime(annotationOf(rollout, HOLD_UNTIL));
  return until && until > now && until < after(now, LONGEST_HOLD_MS) ? until : undefined;
}

async function reconcile(
  subject: Subject<RolloutSpec, RolloutStatus>,
  pass: Pass,
  carried: Carried[],
): Promise<Outcome> {
  const { live, spec, status: stored = {} } = subject;
  const { now } = pass;
  if (!pass.member.hub || live.metadata.namespace !== SYSTEM_NAMESPACE)
    return refused("NotInHub", `a FleetRollout is honoured only in ${SYSTEM_NAMESPACE} of the hub`);
  const { heard, gatherUntil } = await takeNotices(live, stored, pass);
  const postponeTo = gatherUntil ?? heldUntil(live, now);
  if (postponeTo) return { postponeTo };
  const { waves, warnings } = planWaves(spec, pass.fleet.members);
  if (waves.every(({ clusters }) => clusters.length === 0))
    return refused("NoClusters", `no wave has a cluster: ${warnings.join("; ")}`);

  const content = await readContent(pass.inputs, spec, carried);
  const terms = { spec, waves, annotations: live.metadata.annotations ?? {}, now };
  const saved = startingPoint(live, stored, terms, content.digest);
  const revision = nameRevision(saved.revision, content);
  const rules = { ...terms, opened: lastOpened(live, revision) };
  if (stored.revision) await saveRecord(pass.cluster, live, saved);
  const kept = [revision, saved.revision, saved.completedRevision, ...historyOf(saved).map((entry) => entry.revision)];
  const store = await RevisionStore.open(pass.cluster, live, kept);
  const packed = store.has(revision) ? undefined : await store.save(revision, content.objects());
  await store.tidy();

  const resumed = resume({ ...saved, history: historyOf(saved) }, revision, rules);
  const target = targetOf(resumed) ?? revision;
  const isUnprompted = heard.length === 0 && !((parseTime(annotationOf(live, WAKE_AT)) ?? Number.NaN) <= now);
  const prompt = { senders: heard.map(({ name }) => name), isUnprompted };
  // A cluster is written only once the stored status says so: a rollback must know of it, wherever this instance dies.
  const mustSave = beginsMore(stored, resumed);
  const plan = mustSave
    ? { urgent: [], swept: [], sweep: undefined }
    : planLooks(resumed, rules, prompt, revision === stored.revision ? stored.sweep : undefined);
  const present = packed ?? (spec.stacks ? undefined : content.objects());
  const isIdle = plan.urgent.length + plan.swept.length === 0;
  const objects = (target === revision && present) || (isIdle ? undefined : await store.load(target));
  const newKinds = (present ?? (stored.revision === revision ? [] : content.objects())).map(keyOf).map(formatKind);
  const kinds = [...new Set([...(saved.kinds ?? []), ...newKinds, ...(objects ?? []).map(keyOf).map(formatKind)])];
  const shipment: Shipment = {
    rollout: live.metadata.name,
    revision: target,
    isRollback: target !== revision,
    objects,
    kinds: carried.filter(({ resource }) => kinds.includes(formatKind(resource))),
    prunes: spec.prune ?? false,
    repairs: spec.onDrift === "Repair",
    hub: pass.cluster,
    readinessOf: pass.readinessOf,
  };
  const { sightings, unvisited, sweep } = await look(plan, resumed, rules, shipment, pass);
  const progress = advance(resumed, sightings, rules, { hasRechecked: !mustSave && unvisited.size === 0 });

  const condition = readyCondition(progress, rules);
  const reason = condition.reason ?? progress.phase;
  const isNews =
    progress.phase !== saved.phase ||
    progress.wave !== saved.wave ||
    revision !== saved.revision ||
    reason !== stored.conditions?.find(({ type }) => type === "Ready")?.reason;
  const isStalled = hasStalled(progress, rules);
  const event: Event = {
    type: isStalled || progress.abandoned ? "Warning" : "Normal",
    reason,
    message: condition.message ?? "",
  };
  const status: RolloutStatus = {
    ...progress,
    clusters: fitted(progress.clusters),
    history: withPresent(historyOf(saved), progress, { spec, origins: content.origins, now }),
    kinds: shipment.kinds.map(({ resource }) => formatKind(resource)).sort(),
    sweep,
    noticesRead: mustSave ? stored.noticesRead : readUpTo(heard, unvisited, stored.noticesRead),
    warnings: warnings.length > 0 ? firstFew(warnings, MOST_WARNINGS) : undefined,
    conditions: withCondition(stored.conditions, condition, now),
  };
  const wasCutShort = [...sightings.values()].some(({ state, message }) => state === "Updating" && !message);
  return {
    status,
    failure: isStalled ? { reason, message: event.message, terminal: true, isResult: true } : undefined,
    events: isNews ? [event] : [],
    wakeAt: wakeTime(progress, rules),
    unfinished: unvisited.size > 0 || wasCutShort,
    again: mustSave || beginsMore(stored, progress) || recordOf(live, status) !== recordOf(live, stored),
  };
}

export function rolloutController(carried: Carried[]): Run {
  return defineController(fleetRollout, { reconcile: (subject, pass) => reconcile(subject, pass, carried) });
}
