import { BATCH_RELEASE } from "../../controllers/releases/names.ts";
import { workloadRefOf } from "../../controllers/releases/release.ts";
import { CAUSES } from "../../controllers/reloads/names.ts";
import { isFinished, RESTART, RESTART_SCHEDULE } from "../../controllers/restarts/names.ts";
import { restart } from "../../controllers/restarts/schema.ts";
import {
  annotationOf,
  type GroupKind,
  isControlledBy,
  isKind,
  type Live,
  oldestFirst,
} from "../../core/objects/object.ts";
import type { Readiness } from "../../core/objects/readiness.ts";
import { formatSelector, selectorSchema } from "../../core/objects/selector.ts";
import { at, listAt, textAt } from "../../core/values/json.ts";
import { zoneFor } from "../../core/values/schedule.ts";
import type { Cluster } from "../../sdk/contract.ts";
import type { Member } from "../../sdk/member.ts";
import { type ClusterStatus, readCluster, shownReadiness, unreadable } from "../status.ts";
import { type Application, applicationsOf, type ClusterApplications, readApplications } from "./applications.ts";

export type RestartSummary = Readiness & {
  cluster: string;
  namespace: string;
  name: string;
  progress?: string;
  /** The objects whose change caused it, if it is a reload. */
  causes?: string;
  startedAt?: string;
  finishedAt?: string;
  /** The workloads that roll, wait or have failed. */
  workloads: { name: string; state: string; message?: string }[];
};

export type ScheduleSummary = Readiness & {
  cluster: string;
  namespace: string;
  name: string;
  schedule: string;
  timeZone: string;
  /** What it restarts, as its spec says, and the workloads of its latest run. */
  targets: string[];
  next?: string;
  last?: string;
  lastResult?: string;
};

export type ReleaseSummary = Readiness & { cluster: string; namespace: string; name: string; workload: string };

export type ClusterOverview = ClusterApplications & {
  status: ClusterStatus;
  /** For an unreadable cluster, the applications that it had when it was last read. */
  lastSeen?: Omit<Application, "clusters">[];
  restarts: RestartSummary[];
  schedules: ScheduleSummary[];
  releases: ReleaseSummary[];
};

const MOST_FINISHED = 10;
const MOST_WORKLOADS = 10;
const MOST_TARGETS = 200;

function restartSummary(live: Live, about: Omit<ReleaseSummary, "workload">): RestartSummary {
  const { progress, completionTime, workloads = [] } = restart.status.safeParse(live.status).data ?? {};
  const open = workloads
    .filter(({ state }) => ["Starting", "Restarting", "Waiting", "Failed"].includes(state))
    .slice(0, MOST_WORKLOADS);
  return {
    ...about,
    progress,
    causes: annotationOf(live, CAUSES),
    startedAt: live.metadata.creationTimestamp,
    finishedAt: completionTime,
    workloads: open.map(({ kind, name, state, message }) => ({ name: `${kind}/${name}`, state, message })),
  };
}

function targetsOf(schedule: Live, runs: Live[]): string[] {
  const spec = at(schedule, "spec", "restart");
  const latest = runs.findLast((run) => isControlledBy(run, schedule));
  const workloads = [...listAt(spec, "workloads"), ...listAt(latest, "status", "workloads")];
  const selector = selectorSchema.safeParse(at(spec, "selector")).data;
  const names = workloads.map((item) => `${textAt(item, "kind")}/${textAt(item, "name")}`);
  return [...new Set([...(selector ? [formatSelector(selector)] : []), ...names])]
    .filter(Boolean)
    .slice(0, MOST_TARGETS);
}

export const emptyOverview = (status: ClusterStatus): ClusterOverview => ({
  status,
  stacks: [],
  rollouts: [],
  restarts: [],
  schedules: [],
  releases: [],
});

/** All that `status --all` and the page show of one cluster. One that cannot be read has only its `status`. */
export async function clusterOverview(
  member: Member,
  open: (member: Member) => Cluster,
  namespace?: string,
): Promise<ClusterOverview> {
  const { status, subjects } = await readCluster(member, open, namespace);
  if (status.error !== undefined) return emptyOverview(status);
  const about = (live: Live): Omit<ReleaseSummary, "workload"> => ({
    cluster: member.name,
    namespace: live.metadata.namespace ?? "",
    name: live.metadata.name,
    ...shownReadiness(live),
  });
  const ofKind = (type: GroupKind): Live[] => subjects.filter((live) => isKind(live, type)).sort(oldestFirst);
  const runs = ofKind(RESTART);
  const isCurrent = (live: Live): boolean =>
    status.notReady.some(
      (item) =>
        item.kind === live.kind &&
        !item.isSuperseded &&
        item.name === live.metadata.name &&
        item.namespace === live.metadata.namespace,
    );
  try {
    return {
      status,
      ...(await readApplications(member, open(member), subjects)),
      restarts: [...runs.filter((run) => !isFinished(run)), ...runs.filter(isFinished).slice(-MOST_FINISHED)].map(
        (live) => restartSummary(live, about(live)),
      ),
      schedules: ofKind(RESTART_SCHEDULE).map((live) => ({
        ...about(live),
        schedule: textAt(live, "spec", "schedule") ?? "",
        timeZone: zoneFor(textAt(live, "spec", "timeZone"), member) ?? "UTC",
        targets: targetsOf(live, runs),
        next: textAt(live, "status", "nextScheduleTime"),
        last: textAt(live, "status", "lastScheduleTime"),
        lastResult: textAt(live, "status", "lastResult"),
      })),
      releases: ofKind(BATCH_RELEASE)
        .filter((live) => at(live, "status", "phase") !== "Completed" || isCurrent(live))
        .map((live) => ({ ...about(live), workload: `${workloadRefOf(live)?.kind}/${workloadRefOf(live)?.name}` })),
    };
  } catch (error) {
    return emptyOverview(unreadable(status, error));
  }
}

export function applicationsAmong(overviews: readonly ClusterOverview[]): Application[] {
  const readable = overviews.filter(({ status }) => status.error === undefined);
  return applicationsOf(
    new Map(readable.map((overview) => [overview.status.name, overview])),
    overviews.flatMap(({ lastSeen = [] }) => lastSeen),
  );
}
