import * as z from "zod";
import { conditionFields } from "../../core/objects/conditions.ts";
import { SYSTEM_NAMESPACE } from "../../core/objects/marks.ts";
import { apiVersionOf, type Live, type Manifest, type Metadata, objectNameSchema } from "../../core/objects/object.ts";
import { selectorSchema, selects, selectsEverything } from "../../core/objects/selector.ts";
import { templateLabels } from "../../core/objects/workload.ts";
import type { Path } from "../../core/values/json.ts";
import { cronSchema, nextOpening, openingSchema, timeZoneSchema } from "../../core/values/schedule.ts";
import { durationMs, positiveDurationSchema } from "../../core/values/time.ts";
import type { FieldError } from "../../core/values/validation.ts";
import { type Definition, READY_COLUMNS } from "../../sdk/definition.ts";
import { RESTART } from "./names.ts";

const narrowSelector = selectorSchema.refine(
  (selector) => !selectsEverything(selector),
  "must not be empty: it would select everything",
);
export const kindSchema = z
  .enum(["Deployment", "StatefulSet", "DaemonSet", "CloneSet"])
  .describe("The workload's kind.");
const nameSchema = objectNameSchema.describe("The workload's name.");
const timeZone = timeZoneSchema.optional().describe("An IANA time zone. Default UTC.");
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
    maxConcurrent: z.int32().min(1).optional().describe("How many workloads may roll at once. Default 1."),
    timeout: positiveDurationSchema.optional().describe("How long each workload has to come back. Default 10m."),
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
  });
export type RestartSpec = z.infer<typeof restartSpecSchema>;

/** For every kind that holds a Restart's spec at `path`. */
export function reachErrors(spec: RestartSpec | undefined, namespace: string | undefined, path: Path): FieldError[] {
  if (!spec?.namespaceSelector || namespace === SYSTEM_NAMESPACE) return [];
  return [
    { path: [...path, "namespaceSelector"], message: `Forbidden: only allowed in the namespace ${SYSTEM_NAMESPACE}` },
  ];
}

export function restartObject(metadata: Metadata, spec: RestartSpec): Manifest {
  return { apiVersion: apiVersionOf(RESTART), kind: RESTART.kind, metadata, spec };
}

const entrySchema = z.object({
  kind: kindSchema,
  namespace: z.string().describe("The workload's namespace."),
  name: z.string().describe("The workload's name."),
  state: z
    .enum(["Pending", "Waiting", "Starting", "Restarting", "Done", "Skipped", "Failed", "Cancelled"])
    .describe("How far it has come."),
  message: z.string().optional().describe("Why it waits, was skipped or failed."),
  startTime: time("The time from which its timeout counts."),
});
export type WorkloadEntry = z.infer<typeof entrySchema>;

const restartStatusSchema = z.object({
  ...conditionFields,
  phase: z.enum(["Running", "Succeeded", "Failed"]).optional().describe("The state of the whole run."),
  progress: z.string().optional().describe("Workloads done or skipped, out of all."),
  restartedAt: time("The value that this Restart gives the pod template annotation."),
  completionTime: time("When the run ended."),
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
  suspend: z.boolean().optional().describe("Starts no runs while true. Runs due meanwhile are not made up for."),
  historyLimit: z.int32().min(0).optional().describe("How many finished Restarts to keep. Default 3."),
  restart: restartSpecSchema.describe("The spec of each run."),
});
export type ScheduleSpec = z.infer<typeof scheduleSpecSchema>;

const scheduleStatusSchema = z.object({
  ...conditionFields,
  nextScheduleTime: time("When the next run is due."),
  lastScheduleTime: time("When the last run that was started was due."),
  lastMissedTime: time("When the last run that was skipped was due."),
  lastRestart: z.string().optional().describe("The name of the last run."),
  lastResult: z.string().optional().describe("The phase of the last run."),
});
export type ScheduleStatus = z.infer<typeof scheduleStatusSchema>;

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
  rules: (spec, { object }) => reachErrors(spec.restart, object.metadata.namespace, ["spec", "restart"]),
};

/** Whether the spec picks this workload, given that it acts in its namespace. */
export function picks({ selector = {}, workloads }: RestartSpec, live: Live): boolean {
  if (workloads) return workloads.some(({ kind, name }) => kind === live.kind && name === live.metadata.name);
  return selects(selector, live.metadata.labels) || selects(selector, templateLabels(live));
}

/** `now` if a workload may begin. */
export function openingOf({ windows }: Pick<RestartSpec, "windows">, now: Date): Date | undefined {
  if (!windows) return now;
  return nextOpening(
    windows.map(({ start, duration, timeZone = "UTC" }) => ({
      cron: start,
      timeZone,
      durationMs: durationMs(duration),
    })),
    now,
  );
}
