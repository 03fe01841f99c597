import * as z from "zod";
import { dnsLabelSchema, type Manifest, refOf } from "../../core/objects/object.ts";
import { type Selector, selectorSchema, selects } from "../../core/objects/selector.ts";
import { InputError, messageOf } from "../../core/values/errors.ts";
import { after, parseTime } from "../../core/values/time.ts";
import { formatFieldErrors, parse } from "../../core/values/validation.ts";
import { decodeText, parseYaml } from "../../core/values/yaml.ts";
import type { Cluster } from "../../sdk/contract.ts";
import { accepted, rerunIfStale } from "../../sdk/failures.ts";
import { hasModule, type Member } from "../../sdk/member.ts";
import { CONCURRENT_CLUSTERS, inParallel } from "../../sdk/parallel.ts";
import { REQUEST_TTL, RESTARTS_MODULE } from "./names.ts";
import { runName } from "./runs.ts";
import { reachErrors, restartObject, restartSpecSchema } from "./schema.ts";

// Asking several clusters for the same Restart: from Cloud Scheduler, or by hand.

const REQUEST_LIMIT_BYTES = 256 * 1024;
const CLOCK_SKEW_MS = 60_000;

const bodySchema = z.strictObject({
  clusterSelector: selectorSchema,
  namespace: dnsLabelSchema,
  restart: restartSpecSchema,
});

export type SchedulerCall = { body: Uint8Array; jobName: string | undefined; scheduleTime: string | undefined };

export function parseSchedulerCall(
  { body, jobName, scheduleTime }: SchedulerCall,
  now: Date,
): {
  clusterSelector: Selector;
  object: Manifest;
} {
  const time = parseTime(scheduleTime);
  if (!jobName) throw new InputError("the header X-CloudScheduler-JobName is missing");
  if (!time) throw new InputError("the header X-CloudScheduler-ScheduleTime is missing or not a time");
  if (body.length > REQUEST_LIMIT_BYTES) throw new InputError(`the body is limited to ${REQUEST_LIMIT_BYTES} bytes`);
  const { clusterSelector, namespace, restart } = parse(
    bodySchema,
    parseYaml(decodeText(body, "body"), "body")[0],
    "body",
  );
  const errors = reachErrors(restart, namespace, ["restart"]);
  if (errors.length > 0) throw new InputError(`body: ${formatFieldErrors(errors)}`);
  // A forced run carries the time of the next real one, whose name it must not take.
  const isForced = time > after(now, CLOCK_SKEW_MS);
  const name = runName(jobName.slice(jobName.lastIndexOf("/") + 1), isForced ? now : time);
  return { clusterSelector, object: restartObject({ name, namespace }, { ttlAfterFinished: REQUEST_TTL, ...restart }) };
}

export function pickClusters(members: readonly Member[], clusterSelector: Selector): Member[] {
  const picked = members.filter((member) => selects(clusterSelector, member.labels));
  if (picked.length === 0) throw new InputError("the cluster selector matches no cluster of the fleet file");
  return picked;
}

export type Requested = { cluster: string; result: "created" | "exists" | "paused" | "failed"; error?: string };

/** Creates the Restart in each cluster that lacks it. No cluster waits for another. */
export function requestRestart(
  members: Member[],
  object: Manifest,
  open: (member: Member) => Cluster,
): Promise<Requested[]> {
  const create = async (member: Member): Promise<Requested["result"]> => {
    if (!hasModule(member, RESTARTS_MODULE)) throw new Error(`the module ${RESTARTS_MODULE} is off`);
    if (member.paused) return "paused";
    const cluster = open(member);
    if (await cluster.get(refOf(object), { metadataOnly: true })) return "exists";
    accepted(await cluster.write({ do: "create", object }));
    return "created";
  };
  const report = (member: Member): Promise<Requested> =>
    rerunIfStale(() => create(member)).then(
      (result) => ({ cluster: member.name, result }),
      (error) => ({ cluster: member.name, result: "failed", error: messageOf(error) }),
    );
  return inParallel(members, report, CONCURRENT_CLUSTERS);
}
