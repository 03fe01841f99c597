import { derivedName } from "../../core/objects/names.ts";
import { annotationOf, controllerReference, type Live, type Manifest } from "../../core/objects/object.ts";
import { at, textAt } from "../../core/values/json.ts";
import { firstFew } from "../../core/values/text.ts";
import { earliest, parseTime } from "../../core/values/time.ts";
import type { Pass, Reader } from "../../sdk/contract.ts";
import { deleteSet } from "../../sdk/object-set.ts";
import { isFinished, prunableAt, REQUEST_TTL, RESTART, SKIPS_WINDOWS } from "../restarts/names.ts";
import { restartObject } from "../restarts/schema.ts";
import { describeInput } from "./inputs.ts";
import { CAUSES, FOR_CHANGE, MADE_BY } from "./names.ts";
import type { Owed, ReloadSpec, ReloadStatus } from "./schema.ts";
import type { ReloadSettings } from "./settings.ts";

/** One of the Restarts that a Reload has made. */
export type Run = {
  live: Live;
  number: number;
  /** The `changedAt` of the pending change that it was created for. */
  change: string | undefined;
  state: "unstarted" | "rolling" | "done" | "skipped" | "failed";
  message: string;
  /** When its workload began to roll, as closely as its status says. */
  startedAt: Date | undefined;
};

function runOf(live: Live): Run {
  const entry = at(live, "status", "workloads", 0);
  const state = textAt(entry, "state") ?? "Pending";
  const ending = state === "Done" ? "done" : state === "Failed" ? "failed" : "skipped";
  return {
    live,
    number: Number(/\d+$/.exec(live.metadata.name)?.[0] ?? 0),
    change: annotationOf(live, FOR_CHANGE),
    state: isFinished(live) ? ending : ["Pending", "Waiting"].includes(state) ? "unstarted" : "rolling",
    message: textAt(entry, "message") ?? "",
    startedAt: parseTime(textAt(entry, "startTime") ?? textAt(live, "status", "completionTime")),
  };
}

/** Oldest first. */
export async function listRuns(reader: Reader, reload: Live): Promise<Run[]> {
  const { name, namespace } = reload.metadata;
  const made = await reader.list({ ...RESTART, namespace, selector: { matchLabels: { [MADE_BY]: name } } });
  return made.map(runOf).sort((left, right) => left.number - right.number);
}

/** The next Restart. Restarts are numbered, so two racing instances choose the same name, whichever change each saw. */
export function nextRestart(
  reload: Live,
  workload: ReloadSpec["workload"],
  owed: Owed,
  runs: Run[],
  { timeout, windows }: ReloadSettings,
): Manifest {
  const { name, namespace } = reload.metadata;
  const isUrgent = annotationOf(reload, SKIPS_WINDOWS) !== undefined;
  const metadata = {
    name: derivedName(name, `reload-${(runs.at(-1)?.number ?? 0) + 1}`),
    namespace,
    labels: { [MADE_BY]: name },
    annotations: {
      [FOR_CHANGE]: owed.changedAt,
      [CAUSES]: causesOf(owed),
      ...(isUrgent && { [SKIPS_WINDOWS]: "true" }),
    },
    ownerReferences: [controllerReference(reload)],
  };
  return restartObject(metadata, {
    workloads: [workload],
    timeout,
    windows: isUrgent ? undefined : windows,
    ttlAfterFinished: REQUEST_TTL,
  });
}

export const causesOf = (owed: Owed): string => firstFew(owed.inputs.map(describeInput), 5).join(", ");

export const summaryOf = ({ metadata }: Live): ReloadStatus["lastRestart"] => ({
  name: metadata.name,
  time: metadata.creationTimestamp ?? "",
  causes: metadata.annotations?.[CAUSES] ?? "",
});

/**
 * Deletes finished Restarts except the latest, and that too if it failed but the workload is now well. Returns when to
 * try again for those that are too young to delete.
 */
export async function pruneRuns(runs: Run[], isWell: boolean, { cluster, now }: Pass): Promise<Date | undefined> {
  const surplus = runs.filter(
    (run) => isFinished(run.live) && (run !== runs.at(-1) || (isWell && run.state === "failed")),
  );
  await deleteSet(
    cluster,
    surplus.map(({ live }) => live).filter((live) => prunableAt(live) <= now),
  );
  // Requeue only for failed Restarts. A successful one misleads nobody, and can wait for the next reconcile.
  const failed = surplus.filter(({ state }) => state === "failed");
  return earliest(...failed.map(({ live }) => prunableAt(live)).filter((time) => time > now));
}
