import { withoutStatus } from "../../core/objects/bookkeeping.ts";
import { annotationOf, controllerOf, isKind, type Key, keyFor, type Live, patched } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { SYSTEM_NAMESPACE } from "../../core/objects/well-known.ts";
import { podsReadiness, ROLLING_KINDS } from "../../core/objects/workload.ts";
import { at, type Json, listAt, textAt } from "../../core/values/json.ts";
import type { Draft, Interest, Module, Watch } from "../../sdk/module.ts";
import { conditionReporting, diagnosedReporting } from "../../sdk/reporting.ts";
import { AWAITING_PROMOTION, BATCH_RELEASE } from "../releases/names.ts";
import { fleetRestartAnnouncer, restartAnnouncer, scheduleAnnouncer } from "./announcer.ts";
import { hasReadyPods, isMidRollout, isViolated } from "./eligibility.ts";
import {
  BUDGET_CLAIM,
  FLEET_RESTART,
  isFinished,
  PART_OF,
  RESTART,
  RESTART_SCHEDULE,
  RESTARTS_MODULE,
  restartedAtOf,
  restartPatch,
} from "./names.ts";
import { restartSettingsSchema } from "./settings.ts";
import { TRIGGERS, triggerSchema } from "./triggers.ts";

const RELEASES: Watch = {
  resource: BATCH_RELEASE,
  variant: "restart",
  reads: (release, readinessOf) => [readinessOf(release).state, readinessOf(release).reason === AWAITING_PROMOTION],
};

function interests(restart: Live): Interest[] {
  if (isFinished(restart)) return [];
  return listAt(restart, "status", "workloads").flatMap((entry) => {
    const namespace = textAt(entry, "namespace");
    const type = ROLLING_KINDS.find(({ kind }) => kind === textAt(entry, "kind"));
    if (!type) return [];
    const release = textAt(entry, "state") === "Restarting" ? textAt(entry, "release") : undefined;
    return [
      keyFor(type, namespace, textAt(entry, "name") ?? ""),
      keyFor(kinds.PodDisruptionBudget, namespace, ""),
      ...(release ? [{ ...keyFor(BATCH_RELEASE, namespace, release), watch: RELEASES }] : []),
    ];
  });
}

/** The start and end of a workload's rollout wake a Restart. Its progress in between does not. */
const workloadReads = (workload: Live): Json => [
  withoutStatus(workload),
  podsReadiness(workload).state,
  isMidRollout(workload) ? "rolling" : hasReadyPods(workload),
];

function scheduleOf(restart: Live): Key[] {
  const owner = controllerOf(restart);
  return owner?.kind === RESTART_SCHEDULE.kind
    ? [keyFor(RESTART_SCHEDULE, restart.metadata.namespace, owner.name)]
    : [];
}

/**
 * Keeps the live `restartedAt` if it is later. An exported manifest has an old one, and applying that would restart
 * again.
 */
function keepLaterRestart(draft: Draft, live: Live): Draft {
  const [ours, theirs] = [restartedAtOf(draft.object), restartedAtOf(live)];
  if (!ours || !theirs || !(new Date(theirs) > new Date(ours))) return draft;
  return { ...draft, object: patched(draft.object, restartPatch(theirs)) };
}

const runReads = (restart: Live): Json => [withoutStatus(restart), isFinished(restart)];

/** With no selector, this shares the watch that the kind's own controller has. */
const PARTS: Watch = {
  resource: RESTART,
  variant: "part",
  reads: (restart) =>
    restart.metadata.labels?.[PART_OF] && [isFinished(restart), at(restart, "status", "conditions") ?? null],
  concerns: ({ metadata }) => [keyFor(FLEET_RESTART, SYSTEM_NAMESPACE, metadata.labels?.[PART_OF] ?? "")],
};

export const restarts: Module = {
  name: RESTARTS_MODULE,
  kinds: [
    {
      resource: RESTART,
      roles: { read: "view", write: "edit" },
      reporting: conditionReporting,
      announcer: restartAnnouncer,
      load: async () => (await import("./schema.ts")).restart,
    },
    {
      resource: RESTART_SCHEDULE,
      roles: { read: "view", write: "edit" },
      reporting: conditionReporting,
      announcer: scheduleAnnouncer,
      load: async () => (await import("./schema.ts")).restartSchedule,
    },
    {
      resource: FLEET_RESTART,
      roles: { read: "view" },
      reporting: diagnosedReporting,
      announcer: fleetRestartAnnouncer,
      staysHome: true,
      load: async () => (await import("./fleet/schema.ts")).fleetRestart,
    },
  ],
  controllers: [
    {
      name: "restart",
      for: { resource: RESTART, reads: runReads },
      watches: [
        ...ROLLING_KINDS.map((resource) => ({ resource, reads: workloadReads })),
        {
          resource: kinds.PodDisruptionBudget,
          reads: (budget) => [
            budget.spec ?? null,
            annotationOf(budget, BUDGET_CLAIM) ?? null,
            isViolated(budget),
            at(budget, "status", "disruptionsAllowed") ?? null,
          ],
        },
      ],
      interests,
      plainAnnotationNames: true,
      load: async () => (await import("./restart.ts")).restartController,
    },
    {
      name: "restart-schedule",
      for: { resource: RESTART_SCHEDULE },
      watches: [RESTART, FLEET_RESTART].map((resource) => ({ resource, reads: runReads, concerns: scheduleOf })),
      plainAnnotationNames: true,
      load: async () => (await import("./schedule.ts")).scheduleController,
    },
    {
      name: "fleet-restart",
      for: { resource: FLEET_RESTART, reads: runReads },
      plainAnnotationNames: true,
      load: async () => (await import("./fleet/controller.ts")).fleetRestartController,
    },
  ],
  relays: [{ name: "restart-parts", watches: () => [PARTS], to: (members) => members.find(({ hub }) => hub) }],
  ownerOf(object) {
    const name = isKind(object, RESTART) ? object.metadata.labels?.[PART_OF] : undefined;
    return name === undefined ? undefined : { ...keyFor(FLEET_RESTART, SYSTEM_NAMESPACE, name), isRemote: true };
  },
  settings: restartSettingsSchema,
  beforeApply: keepLaterRestart,
  fleetLists: { [TRIGGERS]: triggerSchema },
  permissions: () => [
    { resources: [RESTART, FLEET_RESTART], verbs: ["create", "delete"] },
    // For the history.
    { resources: [kinds.ConfigMap], namespace: SYSTEM_NAMESPACE, verbs: ["get", "list", "create", "patch", "delete"] },
    // To list pods for the `NEW_PODS` placeholder of a wave's gates.
    { resources: [kinds.Pod], verbs: ["list"] },
    { resources: [...ROLLING_KINDS, kinds.PodDisruptionBudget], verbs: ["get", "list", "patch"] },
    { resources: [kinds.Namespace], verbs: ["list"] },
  ],
};
