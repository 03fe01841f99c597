import { findCondition } from "../../core/objects/conditions.ts";
import { SYSTEM_NAMESPACE } from "../../core/objects/marks.ts";
import { describe, formatKey, isKind, keyFor, keyOf, type Live, type Manifest } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { compareText, stringify } from "../../core/values/json.ts";
import { firstFew, summarize } from "../../core/values/text.ts";
import { readChildren } from "../../sdk/children.ts";
import { type Clock, within } from "../../sdk/clock.ts";
import type { Cluster, Pass, Reader, Written } from "../../sdk/contract.ts";
import { ApiError, accepted, failureOf, OutOfTime, PassFailure, StaleRead, Unreachable } from "../../sdk/failures.ts";
import { annotate } from "../../sdk/metadata-writes.ts";
import { inParallel } from "../../sdk/parallel.ts";
import { RESTART } from "../restarts/names.ts";
import { namesBrokenPods } from "../stacks/names.ts";
import type { Carried } from "./carried.ts";
import { additionsTo, type Copy, copyOf, driftOf, isNamespaceInPlace, managerOf, prunable } from "./copies.ts";
import { FLEET_ROLLOUT, hasFailed, isConfirmed, LEFT_BEHIND, ROLLOUT, stampOf } from "./names.ts";
import type { Sighting } from "./progress.ts";

// Writing a revision to one member, and seeing how it stands there.

/** A revision on its way to the members. */
export type Shipment = {
  rollout: string;
  revision: string;
  isRollback: boolean;
  /** `undefined` if the hub has lost them. */
  objects: Manifest[] | undefined;
  /** Every kind that the rollout has ever held. */
  kinds: Carried[];
  prunes: boolean;
  repairs: boolean;
  hub: Reader;
  readinessOf: Pass["readinessOf"];
};

/** A shipment, and what is known of the member that it is for. */
export type Errand = Shipment & {
  /** The member has been ready with this revision. */
  wasConfirmed?: boolean;
  /** Nothing is written, unless the copy has drifted and the rollout repairs. */
  onlyChecks?: boolean;
};

/** A cluster that drops packets would hold the pass, and with it the other clusters, for a whole request timeout. */
const PROBE_TIMEOUT_MS = 4000;
const MOST_LEFT_BEHIND = 20;

/** A pause or the brake on repairs keeps an object from being written. */
class Held extends Error {
  constructor(
    readonly state: "Paused" | "Drifted",
    message: string,
  ) {
    super(message);
  }
}

async function probe(cluster: Reader, clock: Pick<Clock, "after">): Promise<void> {
  const answer = cluster.get(keyFor(kinds.Namespace, undefined, SYSTEM_NAMESPACE), { metadataOnly: true });
  await within(clock, PROBE_TIMEOUT_MS, answer, () => new Unreachable(`no answer within ${PROBE_TIMEOUT_MS} ms`));
}

/** The objects that a rollout has written in a cluster, in order of kind and name. */
export async function objectsOfRollout(
  cluster: Reader,
  rollout: string,
  carried: Carried[],
  { withStatus = false } = {},
): Promise<Live[]> {
  const selector = { matchLabels: { [ROLLOUT]: rollout } };
  const lists = await inParallel(carried, ({ resource, isInput }) =>
    cluster.list({ ...resource, selector, metadataOnly: isInput || !withStatus }).catch((error) => {
      // We have no rights over a kind whose module is off in this cluster.
      if (error instanceof ApiError && error.code === 403) return [];
      throw error;
    }),
  );
  return lists.flat().sort((left, right) => compareText(describe(left), describe(right)));
}

const hasController = (object: Manifest, { kinds: carried }: Shipment): boolean =>
  carried.some(({ resource, isInput }) => !isInput && isKind(object, resource));

/** Rollouts may share a Namespace. One that is gone has no claim. */
async function checkNotTaken(copies: Copy[], { rollout, hub }: Shipment): Promise<void> {
  for (const { live } of copies) {
    const stamp = live && !isKind(live, kinds.Namespace) ? stampOf(live) : undefined;
    if (!live || !stamp || stamp.rollout === rollout || stamp.leftBehind) continue;
    if (await hub.get(keyFor(FLEET_ROLLOUT, SYSTEM_NAMESPACE, stamp.rollout), { metadataOnly: true }))
      throw new PassFailure({
        reason: "NotOurs",
        message: `${describe(live)} belongs to FleetRollout ${stamp.rollout}`,
      });
  }
}

const markLeftBehind = (cluster: Cluster, live: Live, isLeft: boolean): Promise<Live> =>
  annotate(cluster, live, { [LEFT_BEHIND]: isLeft ? "true" : null });

async function write(cluster: Cluster, copy: Copy, { rollout, revision, wasConfirmed }: Errand): Promise<Live> {
  const { object } = copy;
  if (copy.live && wasConfirmed && !driftOf(copy, cluster, rollout)) return copy.live;
  if (copy.live?.metadata.deletionTimestamp) throw new Error(`${describe(object)} is being deleted`);
  if (copy.live && isNamespaceInPlace(copy, { rollout, revision })) return copy.live;
  const liveAfter = (written: Written): Live | undefined => {
    if (written.result === "paused" && written.isBraked)
      throw new Held("Drifted", `${describe(object)} keeps being changed, so its repairs are slowed down`);
    return accepted(written).live;
  };
  // A ConfigMap or a Stack may be holding a Secret's manifest.
  const common = { confidential: /\bSecret\b/.test(stringify(object)), manager: managerOf(rollout) };
  let live = copy.live && (await markLeftBehind(cluster, copy.live, false));
  // What an earlier revision set is for the apply to remove, in the same write as the rest of the change.
  const applied = await cluster.write({ do: "apply", object, live, ...common });
  live = liveAfter(applied);
  if (!live || (applied.result === "paused" && !cluster.wasApplied({ object, live, manager: common.manager })))
    throw new Held("Paused", `${describe(object)} cannot be written: it or its cluster is paused`);
  const patch = additionsTo({ ...copy, live }, rollout);
  if (!patch) return live;
  return liveAfter(await cluster.write({ do: "patch", live, patch, repairs: "its content", ...common })) ?? live;
}

type Wait = { message: string; state: "Failed" | "Paused" | "Updating"; isAtWork: boolean };

/** Why an object does not count yet, if it does not. */
function reasonToWait(live: Live, { revision, readinessOf }: Shipment): Wait | undefined {
  const { state, message, reason } = readinessOf(live);
  const isReady = state === "ready";
  if (isReady && isConfirmed(live)) return undefined;
  const pause = findCondition(live.status, "Paused")?.message;
  const said = pause ?? (isReady ? message : message || reason);
  const isKnownFailure = state === "failed" && hasFailed(live);
  const isCurrent = state === "progressing" || isKnownFailure;
  const cause = isCurrent ? said : `it has not rolled out revision ${revision} yet${said ? ` (${said})` : ""}`;
  const waits = pause !== undefined ? "Paused" : isKnownFailure ? "Failed" : "Updating";
  const isAtWork = state !== "failed" && !namesBrokenPods(said);
  return { message: `${describe(live)}: ${cause}`, state: waits, isAtWork };
}

function standingOf(objects: Live[], errand: Errand): Sighting {
  const waits = objects.flatMap((live) => (hasController(live, errand) && reasonToWait(live, errand)) || []);
  const worst = (["Failed", "Paused", "Updating"] as const).find((state) => waits.some((wait) => wait.state === state));
  if (!worst) return { state: "Ready" };
  const ordered = [...waits.filter(({ state }) => state === worst), ...waits.filter(({ state }) => state !== worst)];
  const message = summarize(ordered.map((wait) => wait.message));
  if (!errand.onlyChecks) return { state: worst, message };
  return { state: "Degraded", message, isAtWork: waits.every(({ isAtWork }) => isAtWork) };
}

/** The objects of the rollout that are in the member, and not in the revision. */
export async function leftIn(cluster: Reader, shipment: Shipment): Promise<Live[]> {
  const wanted = new Set(shipment.objects?.map((object) => formatKey(keyOf(object))));
  const present = await objectsOfRollout(cluster, shipment.rollout, shipment.kinds);
  return present.filter((live) => !wanted.has(formatKey(keyOf(live))) && !live.metadata.deletionTimestamp);
}

/** Readers go before what they read. Returns what stays. */
export async function prune(cluster: Cluster, left: Live[], shipment: Shipment): Promise<Live[]> {
  const gone = new Set<Live>();
  for (const isReader of [true, false]) {
    const due = prunable(left, shipment.rollout).filter((live) => hasController(live, shipment) === isReader);
    await inParallel(due, async (live) => {
      if (accepted(await cluster.write({ do: "delete", live })).result !== "paused") gone.add(live);
    });
  }
  return left.filter((live) => !gone.has(live));
}

export async function readCopies(cluster: Reader, objects: Manifest[], errand: Errand): Promise<Copy[]> {
  const children = await readChildren(cluster, objects, { selector: { matchLabels: { [ROLLOUT]: errand.rollout } } });
  return children.flatMap(({ object, live }) => {
    // A Restart has done its work by then, and would do it again.
    if (errand.wasConfirmed && !live && isKind(object, RESTART)) return [];
    // A rollback does not touch a member that never left the revision.
    const isRollback = errand.wasConfirmed && live ? (stampOf(live)?.isRollback ?? false) : errand.isRollback;
    const isProjectKind = errand.kinds.some(({ resource, isFromProject }) => isFromProject && isKind(object, resource));
    return [{ ...copyOf(object, live, { ...errand, isRollback }), isProjectKind }];
  });
}

/** Inputs go first, so a controller that reads the revision on its own object reads that revision's inputs. */
export async function writeCopies(
  cluster: Cluster,
  copies: Copy[],
  errand: Errand,
): Promise<{ written: Live[]; left: Live[] }> {
  const found = await leftIn(cluster, errand);
  await checkNotTaken(copies, errand);
  const stepOf = ({ object }: Copy): string =>
    isKind(object, kinds.Namespace) ? "namespaces" : hasController(object, errand) ? "readers" : "inputs";
  const writeAll = (step: string): Promise<Live[]> =>
    inParallel(
      copies.filter((copy) => stepOf(copy) === step),
      (copy) => write(cluster, copy, errand),
    );
  const inputs = [...(await writeAll("namespaces")), ...(await writeAll("inputs"))];
  const left = await inParallel(found, (live) => markLeftBehind(cluster, live, true));
  return { written: [...inputs, ...(await writeAll("readers"))], left };
}

/** Without the revision's objects, their marks in the member still say whether it has that revision. */
async function lookForMarks(cluster: Reader, errand: Errand): Promise<Sighting> {
  const present = await objectsOfRollout(cluster, errand.rollout, errand.kinds, { withStatus: true });
  const current = present.filter((live) => !stampOf(live)?.leftBehind && !isKind(live, kinds.Namespace));
  if (current.length > 0 && current.every((live) => stampOf(live)?.revision === errand.revision))
    return standingOf(current, errand);
  const message = `cannot return to revision ${errand.revision}: its Secrets in ${SYSTEM_NAMESPACE} are gone; edit the rollout`;
  return { state: errand.onlyChecks ? "Drifted" : "Failed", message };
}

async function deliver(cluster: Cluster, copies: Copy[], errand: Errand): Promise<Sighting> {
  const { written, left } = await writeCopies(cluster, copies, errand);
  const standing = standingOf(written, errand);
  const staying = errand.prunes && standing.state === "Ready" ? await prune(cluster, left, errand) : left;
  return { ...standing, leftBehind: firstFew(staying.map(describe), MOST_LEFT_BEHIND) };
}

async function check(cluster: Cluster, copies: Copy[], errand: Errand): Promise<Sighting> {
  const drifts = copies.flatMap((copy) => driftOf(copy, cluster, errand.rollout) ?? []);
  const lives = copies.flatMap(({ live }) => live ?? []);
  if (drifts.length === 0) return standingOf(lives, errand);
  const drifted = { state: "Drifted", message: summarize(drifts) } as const;
  if (!errand.repairs) return drifted;
  const repaired = await deliver(cluster, copies, { ...errand, onlyChecks: false }).catch(troubleOf);
  if (repaired.state !== "Failed" && repaired.state !== "Paused") return repaired;
  return { ...drifted, message: `${drifted.message}; the repair is held up: ${repaired.message}` };
}

export function troubleOf(error: unknown): Sighting {
  if (error instanceof Unreachable) return { state: "Unreachable", message: error.message };
  if (error instanceof Held) return { state: error.state, message: error.message };
  // With no message it is looked at again in the next pass.
  if (error instanceof OutOfTime) return { state: "Updating" };
  const { reason, message } = failureOf(error);
  if (reason === "WriteRefused" || reason === "NotOurs") return { state: "Failed", message };
  // A server's passing error, such as a starting webhook's, has until the timeout to pass.
  return { state: "Updating", message, isRetried: true };
}

/** One member's trouble is its own: only reads that keep going stale end the pass. */
export async function visit(open: () => Cluster, errand: Errand, clock: Pick<Clock, "after">): Promise<Sighting> {
  const attempt = async (): Promise<Sighting> => {
    const cluster = open();
    await probe(cluster, clock);
    if (!errand.objects) return lookForMarks(cluster, errand);
    return (errand.onlyChecks ? check : deliver)(cluster, await readCopies(cluster, errand.objects, errand), errand);
  };
  const again = (error: unknown): Promise<Sighting> => (error instanceof StaleRead ? attempt() : Promise.reject(error));
  return attempt()
    .catch(again)
    .catch((error) => {
      const trouble = troubleOf(error);
      // A member that could not be checked is asked again later. It must not count as one that is being written.
      return errand.onlyChecks ? { ...trouble, state: "Unreachable" } : trouble;
    });
}
