import * as z from "zod";
import { dnsLabelSchema, type Manifest, type Metadata, refOf } from "../../core/objects/object.ts";
import { type Selector, selectorSchema, selects } from "../../core/objects/selector.ts";
import { SYSTEM_NAMESPACE } from "../../core/objects/well-known.ts";
import { InputError, messageOf } from "../../core/values/errors.ts";
import { digest } from "../../core/values/json.ts";
import { after, parseTime } from "../../core/values/time.ts";
import { formatFieldErrors, parse } from "../../core/values/validation.ts";
import { closureOf } from "../../core/values/windows.ts";
import { decodeText, parseYaml } from "../../core/values/yaml.ts";
import type { Cluster } from "../../sdk/contract.ts";
import { accepted, rerunIfStale } from "../../sdk/failures.ts";
import type { FleetSettings } from "../../sdk/fleet-settings.ts";
import { dialsOut, hasModule, type Member } from "../../sdk/member.ts";
import { CAUSE, KEEPS_WINDOWS, REQUEST_TTL, RESTARTS_MODULE, SERIES } from "./names.ts";
import { runName } from "./runs.ts";
import {
  fleetRestartObject,
  type RestartRequest,
  reachErrors,
  restartObject,
  restartSpecSchema,
  spreadFields,
} from "./schema.ts";

// Requests the same Restart in several clusters, for Cloud Scheduler or for a person.

const REQUEST_LIMIT_BYTES = 256 * 1024;
const CLOCK_SKEW_MS = 60_000;

const bodySchema = z.strictObject({
  clusterSelector: selectorSchema,
  namespace: dnsLabelSchema,
  restart: restartSpecSchema,
  waves: spreadFields.waves,
});

type Fleet = { members: readonly Member[]; settings?: FleetSettings };

export type SchedulerCall = { body: Uint8Array; jobName: string | undefined; scheduleTime: string | undefined };

export function parseSchedulerCall({ body, jobName, scheduleTime }: SchedulerCall, now: Date): RestartRequest {
  const time = parseTime(scheduleTime);
  if (!jobName) throw new InputError("the header X-CloudScheduler-JobName is missing");
  if (!time) throw new InputError("the header X-CloudScheduler-ScheduleTime is missing or not a time");
  if (body.length > REQUEST_LIMIT_BYTES) throw new InputError(`the body is limited to ${REQUEST_LIMIT_BYTES} bytes`);
  const { clusterSelector, namespace, restart, waves } = parse(
    bodySchema,
    parseYaml(decodeText(body, "body"), "body")[0],
    "body",
  );
  const errors = reachErrors(restart, namespace, ["restart"]);
  if (errors.length > 0) throw new InputError(`body: ${formatFieldErrors(errors)}`);
  // A forced run carries the time of the next scheduled run. Name it after the current time, so that the names differ.
  const isForced = time > after(now, CLOCK_SKEW_MS);
  const job = jobName.slice(jobName.lastIndexOf("/") + 1);
  const name = runName(job, isForced ? now : time);
  return { name, namespace, restart, clusterSelector, waves, cause: `Cloud Scheduler job ${job}`, keepsWindows: true };
}

export function pickClusters(members: readonly Member[], clusterSelector: Selector): Member[] {
  const picked = members.filter((member) => selects(clusterSelector, member.labels));
  if (picked.length === 0) throw new InputError("the cluster selector matches no cluster of the fleet file");
  return picked;
}

export type Requested = { cluster: string; result: "created" | "exists" | "paused" | "failed"; error?: string };

function annotationsOf({ cause, keepsWindows }: RestartRequest): Pick<Metadata, "labels" | "annotations"> {
  const annotations = { [CAUSE]: cause, ...(keepsWindows && { [KEEPS_WINDOWS]: "true" }) };
  // Automatic runs of one cause form a series, of which only the latest shows the current state.
  return { annotations, labels: keepsWindows ? { [SERIES]: digest(cause) } : undefined };
}

/**
 * The object to create, and in which cluster. A single cluster gets a Restart, unless it must wait for a window or
 * dials out. Otherwise the hub gets a FleetRestart.
 */
export function placeRequest(request: RestartRequest, fleet: Fleet, now: Date): { home: Member; object: Manifest } {
  const { name, namespace, restart, clusterSelector, waves, startingDeadline, waitsOutFreezes, keepsWindows } = request;
  const picked = pickClusters(fleet.members, clusterSelector);
  const [only] = picked as [Member];
  const hub = fleet.members.find((member) => member.hub && hasModule(member, RESTARTS_MODULE));
  const mustWait = hub && keepsWindows && closureOf([fleet.settings?.windows], only, now);
  const ttl = { ttlAfterFinished: restart.ttlAfterFinished ?? REQUEST_TTL };
  if (picked.length === 1 && !waves && !mustWait && !dialsOut(only))
    return {
      home: only,
      object: restartObject({ name, namespace, ...annotationsOf(request) }, { ...restart, ...ttl }),
    };
  if (!hub)
    throw new InputError(
      `a restart of ${picked.length === 1 && dialsOut(only) ? "a cluster that dials out goes through its mailbox" : "several clusters goes in waves"}, which needs a cluster with hub: true and the module ${RESTARTS_MODULE} in the fleet file`,
    );
  const spec = { clusterSelector, namespace, restart, waves, startingDeadline, waitsOutFreezes, ...ttl };
  return {
    home: hub,
    object: fleetRestartObject({ name, namespace: SYSTEM_NAMESPACE, ...annotationsOf(request) }, spec),
  };
}

/** Creates the object unless it exists, so that a repeated request does nothing. */
export function submit(
  home: Member,
  object: Manifest,
  open: (member: Member) => Cluster,
): Promise<Omit<Requested, "cluster">> {
  const create = async (): Promise<Requested["result"]> => {
    if (!hasModule(home, RESTARTS_MODULE)) throw new Error(`the module ${RESTARTS_MODULE} is off`);
    if (home.paused) return "paused";
    const cluster = open(home);
    if (await cluster.get(refOf(object), { metadataOnly: true })) return "exists";
    accepted(await cluster.write({ do: "create", object }));
    return "created";
  };
  return rerunIfStale(create).then(
    (result) => ({ result }),
    (error) => ({ result: "failed", error: messageOf(error) }),
  );
}
