import { FLEET_ROLLOUT } from "../controllers/fleet/names.ts";
import { modules, readinessOf } from "../controllers/index.ts";
import { BATCH_RELEASE } from "../controllers/releases/names.ts";
import { workloadRefOf } from "../controllers/releases/release.ts";
import { RELOAD, workloadKeyOf } from "../controllers/reloads/names.ts";
import { SERIES } from "../controllers/restarts/names.ts";
import { STACK } from "../controllers/stacks/names.ts";
import { readLists } from "../controllers/stacks/overflow.ts";
import { stackStatusSchema } from "../controllers/stacks/status.ts";
import { findCondition } from "../core/objects/conditions.ts";
import { controllerOf, isKind, type Live, oldestFirst } from "../core/objects/object.ts";
import { failed, progressing, type Readiness } from "../core/objects/readiness.ts";
import { stampOf } from "../core/objects/rollout-metadata.ts";
import { isPaused, PAUSED } from "../core/objects/well-known.ts";
import { messageOf } from "../core/values/errors.ts";
import { compareText, listAt, textAt } from "../core/values/json.ts";
import { HEARTBEAT_KEY, type Heartbeat, readHeartbeat } from "../engine/watch/heartbeat.ts";
import type { Cluster } from "../sdk/contract.ts";
import { ApiError, unlessForbidden, wordForTrouble } from "../sdk/failures.ts";
import type { Member } from "../sdk/member.ts";
import { kindsOf, listSubjects, modulesOf } from "../sdk/module.ts";
import { recordedFailure } from "../sdk/recorded-failures.ts";

export type Unready = {
  kind: string;
  namespace?: string;
  name: string;
  state: Readiness["state"];
  reason: string;
  message: string;
  /** The failure is out of date: a later run of the same owner exists, or the object's Stack is ready again. */
  isSuperseded?: true;
  /** Only for a Stack: whether its pods crash or cannot start, its rollout, and its releases as `namespace/name`. */
  hasBrokenPods?: true;
  rollout?: string;
  releases?: string[];
};

/** The last time that a workload was restarted for a configuration change. */
type Reloaded = { namespace?: string; workload: string; time: string; causes: string };

/** A rollout can be ready although it leaves clusters out. Its warnings say so. */
type RolloutWarning = { rollout: string; message: string };

export type ClusterStatus = {
  name: string;
  reachable: boolean;
  paused: boolean;
  error?: string;
  /** Absent if the reader has rights in one namespace only. */
  forwarder?: Heartbeat;
  /** The kinds that the reader may not list, of which nothing is known. */
  unread?: string[];
  objects: number;
  notReady: Unready[];
  /** The reloads of the last day, newest first. */
  reloaded?: Reloaded[];
  warnings?: RolloutWarning[];
};

/** The readiness to display. A pause replaces the reason, but a failed object still shows as failed. */
export function shownReadiness(live: Live): Readiness {
  const pause = isPaused(live) ? `paused by the annotation ${PAUSED}` : findCondition(live.status, "Paused")?.message;
  const { state, reason, message } = recordedFailure(live, modules) ?? readinessOf(live);
  if (pause === undefined) return { state, reason, message };
  return state === "failed" ? failed("Paused", `${pause}; ${reason}: ${message}`) : progressing("Paused", pause);
}

/** Whether an aborted release is resolved. Its Stack stays unready while the source holds the aborted template. */
function isAnsweredAbort(release: Live, objects: Live[]): boolean {
  const workload =
    isKind(release, BATCH_RELEASE) && readinessOf(release).reason === "Aborted" && workloadRefOf(release);
  if (!workload) return false;
  const holdsIt = (stack: Live): boolean =>
    readLists(stackStatusSchema.safeParse(stack.status).data ?? {}).inventory.some(
      ({ kind, namespace, name }) =>
        kind === workload.kind && name === workload.name && namespace === release.metadata.namespace,
    );
  return objects.some((live) => isKind(live, STACK) && readinessOf(live).state === "ready" && holdsIt(live));
}

function factsOfStack(stack: Live): Pick<Unready, "hasBrokenPods" | "rollout" | "releases"> {
  const { hasBrokenPods, releases } = stackStatusSchema.safeParse(stack.status).data ?? {};
  return {
    hasBrokenPods: hasBrokenPods || undefined,
    rollout: stampOf(stack)?.rollout,
    releases: releases?.map(({ namespace, name }) => `${namespace}/${name}`),
  };
}

export function unreadyAmong(objects: Live[]): Unready[] {
  const seriesOf = (live: Live): string =>
    `${live.kind} ${live.metadata.namespace} ${controllerOf(live)?.uid ?? live.metadata.labels?.[SERIES] ?? live.metadata.uid}`;
  const newest = new Map(
    objects.toSorted(oldestFirst).map((live) => [seriesOf(live), live.metadata.creationTimestamp]),
  );
  return objects.flatMap((live) => {
    const { state, reason, message } = shownReadiness(live);
    const { namespace, name, creationTimestamp } = live.metadata;
    const isSuperseded =
      newest.get(seriesOf(live)) !== creationTimestamp || isAnsweredAbort(live, objects) || undefined;
    return state === "ready"
      ? []
      : [
          {
            kind: live.kind,
            namespace,
            name,
            state,
            reason,
            message,
            isSuperseded,
            ...(isKind(live, STACK) && factsOfStack(live)),
          },
        ];
  });
}

const DAY_MS = 24 * 3_600_000;

function recentReloads(objects: Live[], now: Date): Reloaded[] | undefined {
  const reloaded = objects.flatMap((live): Reloaded[] => {
    const workload = isKind(live, RELOAD) && workloadKeyOf(live);
    const [time = "", causes = ""] = ["time", "causes"].map((field) => textAt(live, "status", "lastRestart", field));
    if (!workload || !(Date.parse(time) > now.getTime() - DAY_MS)) return [];
    return [{ namespace: workload.namespace, workload: `${workload.kind}/${workload.name}`, time, causes }];
  });
  return reloaded.length > 0 ? reloaded.sort((left, right) => compareText(right.time, left.time)) : undefined;
}

function rolloutWarnings(objects: Live[]): RolloutWarning[] | undefined {
  const warnings = objects
    .filter((live) => isKind(live, FLEET_ROLLOUT))
    .flatMap((live) =>
      listAt(live, "status", "warnings").map((message) => ({ rollout: live.metadata.name, message: String(message) })),
    );
  return warnings.length > 0 ? warnings : undefined;
}

export type Reading = { status: ClusterStatus; subjects: Live[] };

/** Every subject of a cluster. A cluster that cannot be read is a result too, with its `error`. */
export async function readCluster(
  member: Member,
  open: (member: Member) => Cluster,
  namespace?: string,
): Promise<Reading> {
  const status: ClusterStatus = { name: member.name, reachable: true, paused: member.paused, objects: 0, notReady: [] };
  try {
    const cluster = open(member);
    const controllers = modulesOf(member, modules)
      .flatMap((module) => module.controllers)
      .filter(({ isAuxiliary, for: { resource } }) => !isAuxiliary && (resource.namespaced || !namespace))
      .filter(({ for: { namespace: only = namespace } }) => !namespace || only === namespace);
    const now = new Date();
    const ifAllowed = <T>(read: Promise<T>): Promise<T | undefined> => (namespace ? unlessForbidden(read) : read);
    const [forwarder, ...lists] = await Promise.all([
      ifAllowed(cluster.get(HEARTBEAT_KEY).then((lease) => readHeartbeat(lease, now))),
      ...controllers.map((controller) => ifAllowed(listSubjects(cluster, controller, namespace))),
    ]);
    // Do not report unreadable foreign kinds, such as Kruise's workloads, whose results are in our own objects.
    const own = new Set(kindsOf(modules).map(({ resource }) => resource.kind));
    const refused = controllers.flatMap(({ recordsFailure, for: { resource } }, index) =>
      !lists[index] && (own.has(resource.kind) || recordsFailure) ? resource.kind : [],
    );
    const unread = [...new Set(refused)];
    if (unread.length > 0 && !lists.some(Boolean))
      throw new ApiError(403, `these credentials may list nothing in the namespace ${namespace}`);
    const listed = lists.flatMap((list) => list ?? []);
    const subjects = [...new Map(listed.map((live) => [live.metadata.uid, live])).values()];
    const found = {
      objects: subjects.length,
      notReady: unreadyAmong(subjects),
      reloaded: recentReloads(subjects, now),
      warnings: rolloutWarnings(subjects),
    };
    return { status: { ...status, forwarder, unread: unread.length > 0 ? unread : undefined, ...found }, subjects };
  } catch (error) {
    return { status: unreadable(status, error), subjects: [] };
  }
}

export function unreadable({ name, paused }: Pick<ClusterStatus, "name" | "paused">, error: unknown): ClusterStatus {
  return {
    name,
    paused,
    objects: 0,
    notReady: [],
    reachable: wordForTrouble(error) !== "Unreachable",
    error: messageOf(error),
  };
}

export const failuresOf = ({ notReady }: ClusterStatus): Unready[] =>
  notReady.filter(({ state, isSuperseded }) => state === "failed" && !isSuperseded);

/** Why a cluster's statuses cannot be trusted: it is unreadable, or has no forwarder to keep them current. */
export function troubleOf({ error, forwarder }: ClusterStatus): string | undefined {
  if (error !== undefined || !forwarder || forwarder.alive) return error;
  return forwarder.lastBeat
    ? `its forwarder has been silent since ${forwarder.lastBeat}`
    : "no forwarder has ever run there";
}
