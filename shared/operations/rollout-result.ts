import { isUnchecked, targetOf } from "../controllers/fleet/clusters.ts";
import { storedProgress } from "../controllers/fleet/migration.ts";
import { HOLD_UNTIL, holdEnd, isOutOfTouch, sourceEntriesOf } from "../controllers/fleet/names.ts";
import { openOrders } from "../controllers/fleet/orders.ts";
import { resolveContent } from "../controllers/fleet/resolve.ts";
import { RevisionStore } from "../controllers/fleet/revisions.ts";
import type { ClusterEntry, Order, RolloutSpec } from "../controllers/fleet/schema.ts";
import { withVersions } from "../controllers/fleet/versions.ts";
import { modules, readinessOf } from "../controllers/index.ts";
import { SOURCE } from "../controllers/sources/names.ts";
import { isTrue } from "../core/objects/conditions.ts";
import { placed, placedInClusters } from "../core/objects/diagnosis.ts";
import { annotationOf, describe, type Key, keyFor, type Live, type Manifest } from "../core/objects/object.ts";
import { failed, PENDING, progressing, type Readiness, ready } from "../core/objects/readiness.ts";
import { isPaused } from "../core/objects/well-known.ts";
import { InputError } from "../core/values/errors.ts";
import { equal, numberAt, textAt } from "../core/values/json.ts";
import type { Cluster } from "../sdk/contract.ts";
import { rerunIfStale } from "../sdk/failures.ts";
import { inParallel } from "../sdk/parallel.ts";
import { isRefreshed } from "../sdk/refresh.ts";
import { entryState } from "./overview/applications.ts";
import type { RolloutReport } from "./rollout.ts";

// A source change does not raise the rollout's generation, so a final-looking status may be for an older revision.

const UNHANDLED = progressing(PENDING, "the latest change has not been handled yet");

/** The Sources that a rollout or a Stack reads. */
export function sourcesOf(subject: Manifest): Key[] {
  const names = sourceEntriesOf(subject).flatMap((entry) => textAt(entry, "source", "name") ?? []);
  return [...new Set(names)].map((name) => keyFor(SOURCE, subject.metadata.namespace, name));
}

/** Why a Source is behind its spec. `undefined` if its stored content matches the spec, even if a later poll failed. */
function lagOf(source: Live): Readiness | undefined {
  const { reason, message } = readinessOf(source);
  const isCurrent = numberAt(source, "status", "fetchedGeneration") === source.metadata.generation;
  const isBusy = !isPaused(source) && (reason === PENDING || !isRefreshed(source));
  if (isBusy) return progressing(PENDING, `waiting for ${describe(source)}`);
  return isCurrent ? undefined : failed(reason, placed(message, describe(source)));
}

/** Whether the latest revision matches the hub's current objects. Throws `InputError` if those are invalid. */
async function isLatestCurrent(hub: Cluster, { live, status }: RolloutReport, spec: RolloutSpec): Promise<boolean> {
  const { content } = await resolveContent(hub, live, spec, modules);
  const store = await RevisionStore.open(hub, live);
  return store.holds(
    status.history?.find(({ revision }) => revision === status.revision),
    content,
  );
}

/** The rollout's readiness, except that it is `progressing` until the status reflects the hub's current objects. */
export async function resultOf(hub: Cluster, report: RolloutReport, now: Date): Promise<Readiness> {
  const { live, spec, status, readiness } = report;
  if (
    readiness.state === "progressing" ||
    !spec ||
    ["NotInHub", "NoClusters", "WriteRefused"].includes(readiness.reason)
  )
    return readiness;
  const record = storedProgress(live, status);
  // The rollout's progress record shows an order a moment before its status does.
  const isBehind = record && (openOrders(live, record, now).length > 0 || !equal(record.orders, status.orders ?? []));
  if ((isBehind && !isPaused(live)) || holdEnd(annotationOf(live, HOLD_UNTIL), now)) return UNHANDLED;
  const lags = await inParallel(sourcesOf(live), (key) => hub.get(key).then((source) => source && lagOf(source)));
  const lag = lags.find(Boolean);
  if (lag) return lag;
  try {
    const isCurrent = await rerunIfStale(() => isLatestCurrent(hub, report, spec));
    return isCurrent && readiness.reason !== "InvalidInput" ? readiness : UNHANDLED;
  } catch (error) {
    if (error instanceof InputError) return failed("InvalidInput", error.message);
    throw error;
  }
}

/**
 * The result of an accepted undo. The rollout's readiness cannot be used: it is not ready after an undo, and its source
 * may be broken too.
 */
export function undoResult({ status }: RolloutReport, { to }: Pick<Order, "to">): Readiness {
  if (targetOf(status) !== to) return failed("Superseded", "a later change has taken the place of this undo");
  const lagging = (status.clusters ?? []).filter(
    (entry) =>
      entry.state !== "Left" &&
      entry.wantedRevision !== undefined &&
      (entry.state !== "Ready" || isUnchecked(entry) || entry.wantedRevision !== to),
  );
  const reason = status.phase ?? PENDING;
  if (lagging.length === 0) return ready(reason, `the fleet is back at ${withVersions(status, to)}`);
  // An unreachable cluster counts as pending until the hub reports a timeout.
  const isOpen = (entry: ClusterEntry): boolean =>
    entryState(entry) !== "failed" ||
    (isOutOfTouch(entry.state) && status.phase === "RollingBack" && !isTrue(status, "Stalled"));
  return (lagging.some(isOpen) ? progressing : failed)(
    reason,
    `${placedInClusters(lagging)}; the return to ${withVersions(status, to)} has not ended`,
  );
}
