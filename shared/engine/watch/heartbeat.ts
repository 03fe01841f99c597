import { annotationOf, keyFor, type Live } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { HEARTBEAT_NAME, RESYNC_REQUESTED_AT, SYSTEM_NAMESPACE } from "../../core/objects/well-known.ts";
import { messageOf } from "../../core/values/errors.ts";
import { textAt } from "../../core/values/json.ts";
import { after, parseTime, timestamp } from "../../core/values/time.ts";
import type { Clock } from "../../sdk/clock.ts";
import type { Cluster } from "../../sdk/contract.ts";
import { accepted, rerunIfStale } from "../../sdk/failures.ts";
import { annotate } from "../../sdk/metadata-writes.ts";
import type { Log } from "../log.ts";

export const HEARTBEAT_KEY = keyFor(kinds.Lease, SYSTEM_NAMESPACE, HEARTBEAT_NAME);
export const HEARTBEAT_INTERVAL_MS = 20_000;

/** Three missed renewals. */
const LEASE_SECONDS = 60;

/** The Lease is a sign of life, not a lock: any number of forwarders may renew it. */
async function renewHeartbeat(cluster: Cluster, holder: string, now: Date): Promise<void> {
  // `renewTime` is a MicroTime, and the server refuses fewer than six fractional digits.
  const spec = {
    holderIdentity: holder,
    leaseDurationSeconds: LEASE_SECONDS,
    renewTime: now.toISOString().replace("Z", "000Z"),
  };
  const metadata = { name: HEARTBEAT_NAME, namespace: SYSTEM_NAMESPACE };
  const object = { apiVersion: "coordination.k8s.io/v1", kind: "Lease", metadata, spec };
  // A conflict need not be another forwarder's renewal. Pings, their answers and resync requests write the Lease too.
  await rerunIfStale(async () => {
    const live = await cluster.get(HEARTBEAT_KEY);
    accepted(await cluster.write(live ? { do: "patch", live, patch: { spec } } : { do: "create", object }));
  });
}

export type Beat = {
  /** The forwarder's problems. While there are any, the Lease is not renewed. */
  problems: string[];
  cluster: Cluster;
  holder: string;
  /** Must succeed before the Lease is renewed. */
  announce?: () => Promise<unknown>;
  clock: Clock;
  log: Log;
};

export async function beat({ problems, cluster, holder, announce, clock, log }: Beat): Promise<void> {
  if (problems.length > 0) return log("WARNING", "heartbeat withheld", { problems });
  try {
    await announce?.();
    await renewHeartbeat(cluster, holder, clock.now());
  } catch (error) {
    log("WARNING", "heartbeat failed", { error: messageOf(error) });
  }
}

export type Heartbeat = { alive: boolean; lastBeat?: string };

export function readHeartbeat(lease: Live | undefined, now: Date): Heartbeat {
  const renewed = parseTime(textAt(lease, "spec", "renewTime"));
  return renewed
    ? { alive: now < after(renewed, LEASE_SECONDS * 1000), lastBeat: timestamp(renewed) }
    : { alive: false };
}

/** Sends a request to the forwarder by annotating its Lease, since commands cannot call it directly. */
export async function annotateHeartbeat(cluster: Cluster, name: string, value: string): Promise<void> {
  await rerunIfStale(async () => {
    const live = await cluster.get(HEARTBEAT_KEY);
    if (!live) throw new Error("no forwarder has ever run in this cluster");
    await annotate(cluster, live, { [name]: value });
  });
}

/** Asks the cluster's forwarders to publish every key again. */
export function requestResync(cluster: Cluster, now: Date): Promise<void> {
  return annotateHeartbeat(cluster, RESYNC_REQUESTED_AT, now.toISOString());
}

/**
 * An end-to-end check. When this annotation on the Lease changes, the forwarder publishes the Lease's key. The
 * reconcile function then copies the value to `PONG`.
 */
export const PING = "wakeline.dev/ping";
export const PONG = "wakeline.dev/pong";

export async function answerPing(cluster: Cluster): Promise<void> {
  const lease = await cluster.get(HEARTBEAT_KEY);
  const ping = lease && annotationOf(lease, PING);
  if (ping) await annotateHeartbeat(cluster, PONG, ping);
}
