import * as z from "zod";
import { conditionFields } from "../../core/objects/conditions.ts";
import {
  apiVersionOf,
  dnsLabelSchema,
  type Live,
  type Manifest,
  type Metadata,
  objectNameSchema,
} from "../../core/objects/object.ts";
import { type Selector, selectorSchema, selects, selectsEverything } from "../../core/objects/selector.ts";
import { SYSTEM_NAMESPACE } from "../../core/objects/well-known.ts";
import { templateLabels } from "../../core/objects/workload.ts";
import type { JsonObject, Path } from "../../core/values/json.ts";
import { cronSchema, localZoneSchema, openingSchema } from "../../core/values/schedule.ts";
import { positiveDurationSchema } from "../../core/values/time.ts";
import type { FieldError } from "../../core/values/validation.ts";
import type { Window } from "../../core/values/windows.ts";
import { type Definition, READY_COLUMNS } from "../../sdk/definition.ts";
import { MOST_WAVES, waveSchema } from "../fleet/schema.ts";
import { FLEET_RESTART, RESTART } from "./names.ts";

const narrowSelector = selectorSchema.refine(
  (selector) => !selectsEverything(selector),
  "must not be empty: it would select everything",
);
export const kindSchema = z
  .enum(["Deployment", "StatefulSet", "DaemonSet", "CloneSet"])
  .describe("The workload's kind.");
const nameSchema = objectNameSchema.describe("The workload's name.");
const timeZone = localZoneSchema.optional().describe("An IANA time zone, or Local for the cluster's own. Default UTC.");
const time = (description: string) => z.string().optional().describe(description);

const windowSchema = z.strictObject({
  start: openingSchema.describe("When the window opens, as a cron expression."),
  duration: positiveDurationSchema.describe("How long it stays open."),
  timeZone,
});

export const restartSpecSchema = z
  .strictObject({
    selector: narrowSelector.optional().describe("Picks workloads by their own labels or their pod template's."),
    workloads: z
      .array(z.strictObject({ kind: kindSchema, name: nameSchema }))
      .min(1)
      .max(1000)
      .optional()
      .describe("Picks workloads by name, in this order."),
    namespaceSelector: narrowSelector
      .optional()
      .describe(`The namespaces to act in. Only for objects in ${SYSTEM_NAMESPACE}.`),
    allNamespaces: z.boolean().optional().describe(`Act in every namespace. Only for objects in ${SYSTEM_NAMESPACE}.`),
    failureThreshold: z
      .int32()
      .min(1)
      .optional()
      .describe("How many workloads the restart may break before the whole run ends. Default: no limit."),
    maxConcurrent: z.int32().min(1).optional().describe("How many workloads may roll at once. Default 1."),
    timeout: positiveDurationSchema
      .optional()
      .describe("How long each workload is waited for, and how long it has to come back. Default 10m."),
    windows: z
      .array(windowSchema)
      .min(1)
      .max(32)
      .optional()
      .describe("A workload begins only while one of these is open."),
    ttlAfterFinished: positiveDurationSchema
      .optional()
      .describe("Deletes the Restart this long after it has finished."),
  })
  .refine(({ selector, workloads }) => (selector === undefined) !== (workloads === undefined), {
    path: ["selector"],
    message: "give either selector or workloads",
  })
  .refine(({ namespaceSelector, allNamespaces }) => !namespaceSelector || !allNamespaces, {
    path: ["allNamespaces"],
    message: "give either namespaceSelector or allNamespaces",
  });
export type RestartSpec = z.infer<typeof restartSpecSchema>;

/** The namespaces that the spec acts in, or `undefined` for its own alone. */
export const namespacesOf = ({ namespaceSelector, allNamespaces }: RestartSpec): Selector | undefined =>
  allNamespaces ? {} : namespaceSelector;

/** The fields that spread a restart across clusters. Waves have no approval, since nobody may be there to give one. */
export const spreadFields = {
  namespace: dnsLabelSchema
    .optional()
    .describe("The namespace of each cluster's Restart, unless that spans namespaces."),
  waves: z
    .array(waveSchema.omit({ approval: true }))
    .min(1)
    .max(MOST_WAVES)
    .optional()
    .describe("The waves, in order. Default: one cluster first, and then the rest."),
};

/**
 * Forbids spanning namespaces outside the system namespace. It serves every kind that has a Restart's spec at `path`.
 */
export function reachErrors(spec: RestartSpec | undefined, namespace: string | undefined, path: Path): FieldError[] {
  if (!spec || !namespacesOf(spec) || (namespace ?? SYSTEM_NAMESPACE) === SYSTEM_NAMESPACE) return [];
  return [
    {
      path: [...path, spec.allNamespaces ? "allNamespaces" : "namespaceSelector"],
      message: `Forbidden: only allowed in the namespace ${SYSTEM_NAMESPACE}`,
    },
  ];
}

export function restartObject(metadata: Metadata, spec: RestartSpec): Manifest {
  return { apiVersion: apiVersionOf(RESTART), kind: RESTART.kind, metadata, spec };
}

/** A request for a Restart in the selected clusters. `keepsWindows`: it is automatic, so the fleet's windows apply. */
export type RestartRequest = {
  name: string;
  namespace: string;
  restart: RestartSpec;
  clusterSelector: Selector;
  waves?: z.infer<typeof spreadFields.waves>;
  startingDeadline?: string;
  waitsOutFreezes?: true;
  cause: string;
  keepsWindows?: true;
};

export function fleetRestartObject(metadata: Metadata, spec: JsonObject): Manifest {
  return { apiVersion: apiVersionOf(FLEET_RESTART), kind: FLEET_RESTART.kind, metadata, spec };
}

const entrySchema = z.object({
  kind: kindSchema,
  namespace: z.string().describe("The workload's namespace."),
  name: z.string().describe("The workload's name."),
  state: z
    .enum(["Pending", "Waiting", "Starting", "Restarting", "Done", "Skipped", "Failed", "Cancelled"])
    .describe("How far it has come."),
  message: z.string().optional().describe("Why it waits, was skipped or failed."),
  startTime: time("When it began to roll. Its timeout counts from then."),
  waitingSince: time("Since when it has been waited for. Time outside a window does not count."),
  endTime: time("When it was skipped or cancelled."),
  wasBroken: z.boolean().optional().describe("Its pods were not ready before the restart."),
  isLeftOut: z.boolean().optional().describe("It was skipped, although it should have been restarted."),
  release: z.string().optional().describe("The BatchRelease that is rolling it out."),
});
export type WorkloadEntry = z.infer<typeof entrySchema>;

const restartStatusSchema = z.object({
  ...conditionFields,
  phase: z.enum(["Running", "Succeeded", "Failed"]).optional().describe("The state of the whole run."),
  progress: z.string().optional().describe("Workloads done or skipped, out of all."),
  restartedAt: time("The value that this Restart gives the pod template annotation."),
  completionTime: time("When the run ended."),
  heldBy: z.string().optional().describe("The window or suspension that it waits for, with no timeout."),
  workloads: z.array(entrySchema).optional().describe("The workloads, as selected when the run began."),
});
export type RestartStatus = z.infer<typeof restartStatusSchema>;

export const restart: Definition<RestartSpec, RestartStatus> = {
  description: "One rolling restart of a set of workloads.",
  categories: ["wakeline"],
  columns: [{ name: "Progress", type: "string", jsonPath: ".status.progress" }, ...READY_COLUMNS],
  spec: restartSpecSchema,
  status: restartStatusSchema,
  rules: (spec, { object }) => reachErrors(spec, object.metadata.namespace, ["spec"]),
};

const scheduleSpecSchema = z.strictObject({
  schedule: cronSchema.describe("When to run, as in a CronJob."),
  timeZone,
  startingDeadline: positiveDurationSchema
    .optional()
    .describe("A run missed by more than this is skipped. Default 1h."),
  suspend: z
    .boolean()
    .optional()
    .describe("Starts no runs while true, and holds one that has begun. Runs due meanwhile are not made up for."),
  historyLimit: z.int32().min(0).optional().describe("How many finished Restarts to keep. Default 3."),
  restart: restartSpecSchema.describe("The spec of each run."),
  clusterSelector: selectorSchema
    .optional()
    .describe(`Runs in these clusters, in waves. Only in ${SYSTEM_NAMESPACE} of the hub.`),
  ...spreadFields,
});
export type ScheduleSpec = z.infer<typeof scheduleSpecSchema>;

const scheduleStatusSchema = z.object({
  ...conditionFields,
  nextScheduleTime: time("When the next run is due."),
  lastScheduleTime: time("When the last run that was started was due."),
  lastMissedTime: time("When the last run that was missed was due."),
  lastRestart: z.string().optional().describe("The name of the last run."),
  lastSkipped: z.string().optional().describe("Why a window kept the latest run from starting, if one did."),
  trouble: z
    .object({
      time: z.string().describe("When that run was due."),
      reason: z.string().describe("RunFailed or RunMissed."),
      message: z.string().describe("What was not restarted, and why."),
    })
    .optional()
    .describe("The last run that failed or was missed, until a later one succeeds."),
  lastResult: z.string().optional().describe("The phase of the last run."),
});
export type ScheduleStatus = z.infer<typeof scheduleStatusSchema>;

/** A restart in several clusters must name its namespace or span namespaces, since it has no default. */
export function homeErrors({ namespace, restart }: { namespace?: string; restart: RestartSpec }): FieldError[] {
  if (namespace || namespacesOf(restart)) return reachErrors(restart, namespace, ["spec", "restart"]);
  return [
    {
      path: ["spec", "namespace"],
      message: "Required value: or give restart.namespaceSelector or restart.allNamespaces",
    },
  ];
}

function scheduleErrors(spec: ScheduleSpec, namespace: string | undefined): FieldError[] {
  const forbid = (field: string, why: string): FieldError[] => [
    { path: ["spec", field], message: `Forbidden: ${why}` },
  ];
  if (spec.clusterSelector)
    return namespace === SYSTEM_NAMESPACE
      ? homeErrors(spec)
      : forbid("clusterSelector", `only allowed in the namespace ${SYSTEM_NAMESPACE}`);
  return [
    ...(["namespace", "waves"] as const).flatMap((field) =>
      spec[field] ? forbid(field, "needs spec.clusterSelector") : [],
    ),
    ...reachErrors(spec.restart, namespace, ["spec", "restart"]),
  ];
}

export const restartSchedule: Definition<ScheduleSpec, ScheduleStatus> = {
  description: "Makes Restarts on a schedule.",
  categories: ["wakeline"],
  columns: [
    { name: "Schedule", type: "string", jsonPath: ".spec.schedule" },
    { name: "Next", type: "string", jsonPath: ".status.nextScheduleTime" },
    { name: "Last", type: "date", jsonPath: ".status.lastScheduleTime" },
    { name: "Result", type: "string", jsonPath: ".status.lastResult" },
    ...READY_COLUMNS,
  ],
  spec: scheduleSpecSchema,
  status: scheduleStatusSchema,
  rules: (spec, { object }) => scheduleErrors(spec, object.metadata.namespace),
};

/** Whether the spec picks this workload, given that it acts in its namespace. */
export function picks({ selector = {}, workloads }: RestartSpec, live: Live): boolean {
  if (workloads) return workloads.some(({ kind, name }) => kind === live.kind && name === live.metadata.name);
  return selects(selector, live.metadata.labels) || selects(selector, templateLabels(live));
}

/** A Restart's own windows, in the form of the fleet file's. */
export const ownWindows = ({ windows = [] }: Pick<RestartSpec, "windows">): Window[] =>
  windows.map(({ start, ...rest }) => ({ kind: "Allow", schedule: start, ...rest }));
