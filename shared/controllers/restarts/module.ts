import { STRAGGLER_MS } from "../../adapters/pubsub/subscription.ts";
import { withoutStatus } from "../../core/objects/bookkeeping.ts";
import { annotationOf, controllerOf, type Key, keyFor, type Live, type Manifest } from "../../core/objects/object.ts";
import { kinds, wakelineResource } from "../../core/objects/resources.ts";
import { isGenerationObserved, ROLLING_KINDS, rolloutOf } from "../../core/objects/workload.ts";
import { type Json, listAt, numberAt, textAt } from "../../core/values/json.ts";
import { after, parseTime } from "../../core/values/time.ts";
import type { Interest, Module } from "../../sdk/module.ts";
import { conditionReporting } from "../../sdk/reporting.ts";
import { isMidRollout } from "./eligibility.ts";

export const RESTART = wakelineResource("Restart");
export const RESTART_SCHEDULE = wakelineResource("RestartSchedule");

/** On a PodDisruptionBudget: the one workload under it that may roll, and for which Restart. */
export const BUDGET_CLAIM = "wakeline.dev/restart-claim";

export function isFinished(restart: Manifest): boolean {
  return textAt(restart, "status", "completionTime") !== undefined;
}

/** A run's name is what keeps a stalled instance from making it again, so history outlasts any such instance. */
export function prunableAt(restart: Manifest): Date {
  return after(parseTime(restart.metadata.creationTimestamp) ?? new Date(0), STRAGGLER_MS);
}

/** Until the disruption controller has counted, a budget is taken to be violated. */
export function isViolated(budget: Manifest): boolean {
  const count = (field: string): number => numberAt(budget, "status", field) ?? 0;
  return !isGenerationObserved(budget) || count("currentHealthy") < count("desiredHealthy");
}

function interests(restart: Live): Interest[] {
  if (isFinished(restart)) return [];
  return listAt(restart, "status", "workloads").flatMap((entry) => {
    const namespace = textAt(entry, "namespace");
    const type = ROLLING_KINDS.find(({ kind }) => kind === textAt(entry, "kind"));
    return type
      ? [keyFor(type, namespace, textAt(entry, "name") ?? ""), keyFor(kinds.PodDisruptionBudget, namespace, "")]
      : [];
  });
}

/** A rollout's progress costs no pass: only its start and end do. */
const workloadReads = (workload: Live): Json => [
  withoutStatus(workload),
  rolloutOf(workload).state,
  isMidRollout(workload),
];

function scheduleOf(restart: Live): Key[] {
  const owner = controllerOf(restart);
  return owner?.kind === RESTART_SCHEDULE.kind
    ? [keyFor(RESTART_SCHEDULE, restart.metadata.namespace, owner.name)]
    : [];
}

export const restarts: Module = {
  name: "restarts",
  subjects: [
    {
      resource: RESTART,
      reporting: conditionReporting,
      interests,
      concerns: scheduleOf,
      reads: (restart) => [withoutStatus(restart), isFinished(restart)],
    },
    { resource: RESTART_SCHEDULE, reporting: conditionReporting },
  ],
  watches: [
    ...ROLLING_KINDS.map((resource) => ({ resource, reads: workloadReads })),
    {
      resource: kinds.PodDisruptionBudget,
      reads: (budget) => [budget.spec ?? null, annotationOf(budget, BUDGET_CLAIM) ?? null, isViolated(budget)],
    },
  ],
  permissions: () => [
    { resources: [RESTART], verbs: ["create", "delete"] },
    { resources: [...ROLLING_KINDS, kinds.PodDisruptionBudget], verbs: ["get", "list", "patch"] },
    { resources: [kinds.Namespace], verbs: ["list"] },
  ],
  async definitions() {
    const { restart, restartSchedule } = await import("./schema.ts");
    return [restart, restartSchedule];
  },
  controllers: async () => [
    (await import("./restart.ts")).restartController,
    (await import("./schedule.ts")).scheduleController,
  ],
};
