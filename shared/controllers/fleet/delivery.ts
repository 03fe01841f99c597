import { findCondition } from "../../core/objects/conditions.ts";
import { SYSTEM_NAMESPACE } from "../../core/objects/marks.ts";
import {
  describe,
  formatKey,
  isKind,
  keyFor,
  keyOf,
  type Live,
  type Manifest,
  patched,
} from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { compareText, stringify } from "../../core/values/json.ts";
import { firstFew, shorten, summarize } from "../../core/values/text.ts";
import { type Child, readChildren } from "../../sdk/children.ts";
import { type Clock, within } from "../../sdk/clock.ts";
import type { Cluster, Pass, Reader } from "../../sdk/contract.ts";
import { ApiError, accepted, failureOf, PassFailure, Unreachable } from "../../sdk/failures.ts";
import { annotate } from "../../sdk/metadata-writes.ts";
import { inParallel } from "../../sdk/parallel.ts";
import type { Carried } from "./carried.ts";
import { FLEET_ROLLOUT, isConfirmed, LEFT_BEHIND, REVISION, ROLLBACK, ROLLOUT, stampOf } from "./names.ts";
import type { Sighting } from "./progress.ts";

// Writing a revision to one member, and seeing how it stands there.

export type Delivery = {
  rollout: string;
  revision: string;
  isRollback: boolean;
  objects: Manifest[];
  /** Every kind that the rollout has ever held. */
  kinds: Carried[];
  hub: Reader;
  readinessOf: Pass["readinessOf"];
};

/** A cluster that drops packets would hold the pass, and with it the other clusters, for a whole request timeout. */
const PROBE_TIMEOUT_MS = 4000;
const MESSAGE_LIMIT = 512;
const MOST_LEFT_BEHIND = 20;

class Held extends Error {}

async function probe(cluster: Reader, clock: Pick<Clock, "after">): Promise<void> {
  const answer = cluster.get(keyFor(kinds.Namespace, undefined, SYSTEM_NAMESPACE), { metadataOnly: true });
  await within(clock, PROBE_TIMEOUT_MS, answer, () => new Unreachable(`no answer within ${PROBE_TIMEOUT_MS} ms`));
}

/** The objects that a rollout has written in a cluster, in order of kind and name. */
export async function objectsOfRollout(cluster: Reader, rollout: string, carried: Carried[]): Promise<Live[]> {
  const selector = { matchLabels: { [ROLLOUT]: rollout } };
  const lists = await inParallel(carried, ({ resource }) =>
    cluster.list({ ...resource, selector, metadataOnly: true }).catch((error) => {
      // We have no rights over a kind whose module is off in this cluster.
      if (error instanceof ApiError && error.code === 403) return [];
      throw error;
    }),
  );
  return lists.flat().sort((left, right) => compareText(describe(left), describe(right)));
}

/** Rollouts may share a Namespace. One that is gone has no claim. */
async function checkNotTaken(children: Child[], { rollout, hub }: Delivery): Promise<void> {
  for (const { live } of children) {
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

function writeAll(cluster: Cluster, children: Child[], rollout: string): Promise<Live[]> {
  return inParallel(children, async ({ object, live: read }) => {
    const live = read && (await markLeftBehind(cluster, read, false));
    // A ConfigMap or a Stack may be holding a Secret's manifest.
    const confidential = /\bSecret\b/.test(stringify(object));
    const manager = `wakeline-fleet-${rollout}`;
    const written = accepted(await cluster.write({ do: "apply", object, live, confidential, manager }));
    if (written.live && (written.result !== "paused" || cluster.wasApplied({ object, live: written.live, manager })))
      return written.live;
    throw new Held(`${describe(object)} cannot be written: it or its cluster is paused`);
  });
}

/** Why an object does not count yet, if it does not. */
function reasonToWait(
  live: Live,
  { revision, readinessOf }: Delivery,
): { message: string; paused: boolean } | undefined {
  const { state, message, reason } = readinessOf(live);
  const isReady = state === "ready";
  if (isReady && isConfirmed(live)) return undefined;
  const pause = findCondition(live.status, "Paused")?.message;
  const said = pause ?? (isReady ? message : message || reason);
  const cause = !isReady ? said : `it has not rolled out revision ${revision} yet${said ? ` (${said})` : ""}`;
  return { message: `${describe(live)}: ${cause}`, paused: pause !== undefined };
}

/** Inputs go first, so a controller that reads the revision on its own object reads that revision's inputs. */
async function deliver(cluster: Cluster, delivery: Delivery): Promise<Sighting> {
  const { rollout, revision } = delivery;
  const annotations = { [REVISION]: revision, [ROLLBACK]: delivery.isRollback ? "true" : undefined };
  const stamp = { metadata: { labels: { [ROLLOUT]: rollout }, annotations } };
  const children = await readChildren(
    cluster,
    delivery.objects.map((object) => patched(object, stamp)),
  );
  const wanted = new Set(children.map(({ object }) => formatKey(keyOf(object))));
  const present = await objectsOfRollout(cluster, rollout, delivery.kinds);
  const left = present.filter((live) => !wanted.has(formatKey(keyOf(live))));
  await checkNotTaken(children, delivery);

  const hasController = (object: Manifest): boolean =>
    delivery.kinds.some(({ resource, isInput }) => !isInput && isKind(object, resource));
  const namespaces = children.filter(({ object }) => isKind(object, kinds.Namespace));
  const subjects = children.filter(({ object }) => hasController(object));
  await writeAll(cluster, namespaces, rollout);
  await writeAll(
    cluster,
    children.filter((child) => !namespaces.includes(child) && !subjects.includes(child)),
    rollout,
  );
  await inParallel(left, (live) => markLeftBehind(cluster, live, true));
  const written = await writeAll(cluster, subjects, rollout);
  const waits = written.flatMap((live) => reasonToWait(live, delivery) ?? []);
  const leftBehind = firstFew(left.map(describe), MOST_LEFT_BEHIND);
  if (waits.length === 0) return { state: "Ready", leftBehind };
  const state = waits.some(({ paused }) => paused) ? "Paused" : "Updating";
  return { state, message: summarize(waits.map(({ message }) => message)), leftBehind };
}

function troubleOf(error: unknown): Sighting {
  if (error instanceof Unreachable) return { state: "Unreachable", message: error.message };
  if (error instanceof Held) return { state: "Paused", message: error.message };
  const { reason, message } = failureOf(error);
  // A server's passing error has until the timeout to pass.
  return { state: reason === "WriteRefused" || reason === "NotOurs" ? "Failed" : "Updating", message };
}

/** One member's trouble is its own: only a stale read or the deadline ends the pass. */
export async function visit(open: () => Cluster, delivery: Delivery, clock: Pick<Clock, "after">): Promise<Sighting> {
  const attempt = async (): Promise<Sighting> => {
    const cluster = open();
    await probe(cluster, clock);
    return deliver(cluster, delivery);
  };
  const sighting = await attempt().catch(troubleOf);
  return { ...sighting, message: sighting.message && shorten(sighting.message, MESSAGE_LIMIT) };
}
