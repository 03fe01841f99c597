import { isTrue } from "../../core/objects/conditions.ts";
import { keyFor, type Live } from "../../core/objects/object.ts";
import { kinds, type Resource } from "../../core/objects/resources.ts";
import { isPaused, SYSTEM_NAMESPACE } from "../../core/objects/well-known.ts";
import { podsReadiness, ROLLING_KINDS } from "../../core/objects/workload.ts";
import { at, type Json, listAt, textAt } from "../../core/values/json.ts";
import type { Controller, Interest, Module, Watch } from "../../sdk/module.ts";
import { conditionReporting } from "../../sdk/reporting.ts";
import { LAYERED_CONFIG } from "../configs/names.ts";
import { obstacleOf } from "../restarts/eligibility.ts";
import { isFinished, RESTART } from "../restarts/names.ts";
import { asksForReloads, INPUT_KINDS, type InputKind } from "./annotations.ts";
import {
  CONTROLLER_REVISION,
  FINGERPRINT_KEY,
  MADE_BY,
  MOST_INPUTS,
  QUEUE_KEY,
  RELOAD,
  reloadKeyOf,
  ticketOf,
  turnsOf,
  workloadKeyOf,
} from "./names.ts";
import { templateDigestOf } from "./pending-changes.ts";
import { reloadSettingsSchema } from "./settings.ts";

const QUEUE: Watch = {
  resource: kinds.Lease,
  namespace: SYSTEM_NAMESPACE,
  reads: (lease) => (lease.metadata.name === QUEUE_KEY.name ? turnsOf(lease) : undefined),
};

/** The parts of a workload that decide which objects it follows, and whether its pods are current. */
function wishesOf(workload: Live): Json | undefined {
  if (!asksForReloads(workload)) return undefined;
  const annotations = Object.entries(workload.metadata.annotations ?? {});
  return [annotations.filter(([name]) => name.includes("reload")), templateDigestOf(workload)];
}

/** Watches only for objects being created or deleted. Once a pattern matches an object, it is followed by name. */
const arrivals = (kind: InputKind): Watch => ({
  resource: kinds[kind],
  metadataOnly: true,
  variant: "arrival",
  reads: () => true,
});

function interests(reload: Live): Interest[] {
  const { namespace } = reload.metadata;
  const workload = workloadKeyOf(reload);
  const inputs = listAt(reload, "status", "inputs")
    .slice(0, MOST_INPUTS)
    .flatMap((input) => {
      const kind = INPUT_KINDS.find((known) => known === at(input, "kind"));
      return kind ? [keyFor(kinds[kind], namespace, textAt(input, "name") ?? "")] : [];
    });
  const searched = INPUT_KINDS.filter((kind) => listAt(reload, "status", "searched").includes(kind));
  return [
    FINGERPRINT_KEY,
    ...inputs,
    ...searched.map((kind) => ({ ...keyFor(kinds[kind], namespace, ""), watch: arrivals(kind) })),
    // Watch the workload's rollouts and scaling only while the Reload is not Ready.
    ...(workload && !isTrue(reload.status, "Ready") ? [workload] : []),
  ];
}

const enrolment = (resource: Resource): Controller => ({
  name: `reload-${resource.kind.toLowerCase()}`,
  for: {
    resource,
    only: asksForReloads,
    reads: (workload) => (asksForReloads(workload) ? isPaused(workload) : undefined),
  },
  watches: [{ resource: RELOAD, reads: () => true, concerns: (reload) => [workloadKeyOf(reload) ?? []].flat() }],
  isAuxiliary: true,
  load: async () => (await import("./enrol.ts")).enrolController,
});

export const reloads: Module = {
  name: "reloads",
  kinds: [
    {
      resource: RELOAD,
      roles: { read: "view" },
      reporting: conditionReporting,
      staysHome: true,
      announcer: { failsAlone: () => true },
      load: async () => (await import("./schema.ts")).reload,
      schemaSuffices: "true",
    },
  ],
  controllers: [
    {
      name: "reload",
      for: { resource: RELOAD },
      watches: [
        ...INPUT_KINDS.map((kind) => ({ resource: kinds[kind], metadataOnly: true })),
        ...ROLLING_KINDS.flatMap((resource): Watch[] => [
          { resource, reads: wishesOf, concerns: (workload) => [reloadKeyOf(workload)] },
          {
            resource,
            reads: (workload) =>
              asksForReloads(workload) ? [obstacleOf(workload) ?? null, podsReadiness(workload).state] : undefined,
          },
        ]),
        {
          resource: RESTART,
          reads: (restart) =>
            restart.metadata.labels?.[MADE_BY] && [isFinished(restart), at(restart, "status", "workloads") ?? null],
          concerns: ({ metadata }) => [keyFor(RELOAD, metadata.namespace, metadata.labels?.[MADE_BY] ?? "")],
        },
        {
          ...QUEUE,
          concerns: (queue) =>
            turnsOf(queue)
              .filter(({ isNew }) => isNew)
              .map(({ namespace, name }) => keyFor(RELOAD, namespace, name)),
        },
      ],
      interests,
      plainAnnotationNames: true,
      load: async () => (await import("./controller.ts")).reloadController,
    },
    ...ROLLING_KINDS.map(enrolment),
    {
      name: "reload-queue",
      for: { ...QUEUE, only: (lease) => lease.metadata.name === QUEUE_KEY.name },
      watches: [
        { resource: RELOAD, reads: (reload) => ticketOf(reload) && isPaused(reload), concerns: () => [QUEUE_KEY] },
      ],
      isAuxiliary: true,
      load: async () => (await import("./queue.ts")).queueController,
    },
  ],
  settings: reloadSettingsSchema,
  permissions: () => [
    { resources: [RELOAD], verbs: ["create", "delete"] },
    { resources: [RESTART], verbs: ["list", "create", "delete"] },
    { resources: [kinds.ConfigMap, kinds.Secret], verbs: ["get", "list"] },
    { resources: [kinds.Pod, kinds.Event], verbs: ["list"] },
    { resources: [CONTROLLER_REVISION], verbs: ["get"] },
    { resources: [LAYERED_CONFIG], verbs: ["get"] },
    { resources: [kinds.Secret, kinds.Lease], namespace: SYSTEM_NAMESPACE, verbs: ["create"] },
  ],
};
