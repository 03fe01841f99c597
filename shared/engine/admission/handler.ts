import type { IncomingMessage, ServerResponse } from "node:http";
import { describe } from "../../core/objects/object.ts";
import { messageOf } from "../../core/values/errors.ts";
import { at, type Json, type JsonObject, parseJson, stringify, textAt } from "../../core/values/json.ts";
import { parseDurationMs } from "../../core/values/time.ts";
import { type Clock, within } from "../../sdk/clock.ts";
import type { Review, Verdict } from "../../sdk/contract.ts";
import type { Member } from "../../sdk/member.ts";
import { type Module, modulesOf, ownUserOf } from "../../sdk/module.ts";
import type { FleetSource } from "../fleet-file/source.ts";
import type { Log } from "../log.ts";
import type { Store } from "../write/store.ts";
import { type Caller, identify } from "./address.ts";
import { admit } from "./admit.ts";
import { probeWebhook } from "./probe.ts";
import { answer, readReview } from "./review.ts";

export type AdmitOptions = {
  modules: readonly Module[];
  fleet: FleetSource;
  connect: (member: Member) => Store;
  clock: Clock;
  log: Log;
};

/** The Functions Framework has read the body already, and leaves it in `rawBody`. */
type Incoming = IncomingMessage & { rawBody?: Buffer };
type Reply = { status: number; body?: JsonObject };

const MOST_BODY_BYTES = 5 * 1024 * 1024;

/** How long a review may take. The rest of the API server's timeout is for a cold start. */
export const REVIEW_BUDGET_MS = 5000;

/**
 * Reads the body, or returns `undefined` if it is too large. The excess is still read and discarded, because a client
 * whose connection is cut never sees the status code.
 */
async function readLimited(request: Incoming): Promise<Buffer | undefined> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of request.rawBody ? [request.rawBody] : request) {
    size += chunk.length;
    if (size <= MOST_BODY_BYTES) chunks.push(chunk);
  }
  return size > MOST_BODY_BYTES ? undefined : Buffer.concat(chunks);
}

function budgetMs(query: string): number {
  const callerWaitsMs = parseDurationMs(new URLSearchParams(query).get("timeout") ?? "");
  return Math.min(REVIEW_BUDGET_MS, 0.8 * (callerWaitsMs || Number.POSITIVE_INFINITY));
}

/** The handler for all webhooks. It refuses only what a module finds invalid, and allows the request on any error. */
export function createAdmitHandler(
  options: AdmitOptions,
): (request: Incoming, response: ServerResponse) => Promise<void> {
  const { clock, log } = options;

  async function judge(review: Review, { member, hook }: Caller): Promise<Verdict> {
    const reads = options.connect(member);
    if (hook === probeWebhook.name) return (await probeWebhook.load())(review, { reads, member, settings: {} });
    // Keep only the webhook that was called. The API server calls each of a module's webhooks separately.
    const modules = modulesOf(member, options.modules).map((module) => ({
      ...module,
      webhooks: module.webhooks?.filter(({ name }) => name === hook),
    }));
    const owner = modules.find(({ webhooks }) => webhooks?.length);
    const user = owner && ownUserOf(owner, member, "admit");
    return admit(review, { member, modules, reads: user ? reads.actingAs(user) : reads, isLive: true });
  }

  async function decide(request: Json | undefined, caller: Caller, limitMs: number): Promise<JsonObject> {
    const started = clock.now().getTime();
    const review = readReview(request);
    let error = review ? undefined : "not an AdmissionReview of a creation or an update";
    // The cause goes only to the log. Whoever creates a pod should not learn how we connect to the cluster.
    let verdict: Verdict = { warnings: ["wakeline could not review this request, so it is admitted unchanged"] };
    try {
      const late = (): Error => new Error(`no verdict within ${limitMs} ms`);
      if (review) verdict = await within(clock, limitMs, judge(review, caller), late);
    } catch (cause) {
      error = messageOf(cause);
    }
    const { outcome, body } = answer(textAt(request, "uid") ?? "", review, verdict);
    log(error ? "WARNING" : "INFO", "reviewed", {
      cluster: caller.member.name,
      object: review && describe(review.object),
      operation: review?.operation,
      dryRun: review?.dryRun || undefined,
      outcome,
      error,
      durationMs: clock.now().getTime() - started,
    });
    return body;
  }

  async function respond(request: Incoming): Promise<Reply> {
    const [path = "", query = ""] = (request.url ?? "").split("?");
    const caller = identify(path, options.fleet().members);
    if (!caller) return { status: 404 };
    if (request.method !== "POST") return { status: 405 };
    const body = await readLimited(request);
    if (!body) return { status: 413 };
    const review = at(parseJson(body.toString()), "request");
    return { status: 200, body: await decide(review, caller, budgetMs(query)) };
  }

  return async (request, response) => {
    const { status, body } = await respond(request).catch((error): Reply => {
      log("ERROR", "review failed", { error: messageOf(error) });
      return { status: 503 };
    });
    response.writeHead(status, body ? { "content-type": "application/json" } : {}).end(body && stringify(body));
  };
}
