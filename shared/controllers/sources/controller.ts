import { withCondition } from "../../core/objects/conditions.ts";
import { digest } from "../../core/values/json.ts";
import { durationMs, nextTick } from "../../core/values/time.ts";
import type { Failure, Outcome, Pass, Subject } from "../../sdk/contract.ts";
import { defineController } from "../../sdk/controller.ts";
import { failureOf } from "../../sdk/failures.ts";
import { objectsIn } from "./manifest-files.ts";
import { resolve } from "./resolve.ts";
import { type SourceSpec, type SourceStatus, source } from "./schema.ts";
import { StoredContent } from "./stored-content.ts";

async function bringUpToDate(stored: StoredContent, spec: SourceSpec, namespace: string, pass: Pass): Promise<void> {
  const { revision, commit, files } = await resolve(spec, namespace, pass);
  const { url, path } = spec.oci ?? spec.git ?? {};
  const asked = digest({ url, path, revision });
  if (stored.index?.asked !== asked) await stored.replace(objectsIn(await files(), path), { revision, commit, asked });
  await stored.tidy();
}

/** The far end has given a clear answer. It is still asked again, since whatever mends it there may wake nothing. */
const LASTING = ["HostNotAllowed", "Unauthorized", "NotFound", "DigestMismatch", "VerificationFailed"];

function shownFailure(error: unknown, inForce: string | undefined): Failure {
  const failure = failureOf(error);
  const message = inForce ? `${failure.message}. ${inForce} stays in force` : failure.message;
  // Trying again would download it again.
  return {
    ...failure,
    message,
    stalled: LASTING.includes(failure.reason),
    terminal: failure.terminal || failure.reason === "TooLarge",
  };
}

async function reconcile({ live, spec, status = {} }: Subject<SourceSpec, SourceStatus>, pass: Pass): Promise<Outcome> {
  const stored = await StoredContent.open(pass.cluster, live);
  const failure = await bringUpToDate(stored, spec, live.metadata.namespace ?? "", pass).then(
    () => undefined,
    (error) => shownFailure(error, stored.index?.revision),
  );
  const { revision, commit } = stored.index ?? {};
  const wakeAt = spec.interval ? nextTick(pass.now, durationMs(spec.interval)) : undefined;
  if (failure) return { status: { ...status, revision, commit }, failure, wakeAt };
  const ready = { type: "Ready", status: "True", reason: "Fetched", message: `${revision} is in force` } as const;
  const conditions = withCondition(status.conditions, ready, pass.now);
  return {
    status: { revision, commit, fetchedGeneration: live.metadata.generation, conditions },
    events: revision === status.revision ? [] : [{ type: "Normal", reason: ready.reason, message: ready.message }],
    wakeAt,
  };
}

export const sourceController = defineController(source, { reconcile });
