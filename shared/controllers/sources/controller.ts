import { findCondition, withCondition } from "../../core/objects/conditions.ts";
import { annotationOf, type Live } from "../../core/objects/object.ts";
import { digest } from "../../core/values/json.ts";
import { shorten } from "../../core/values/text.ts";
import { after, parseTime } from "../../core/values/time.ts";
import { Throttled } from "../../sdk/answers.ts";
import type { Failure, Outcome, Pass, Subject } from "../../sdk/contract.ts";
import { defineController } from "../../sdk/controller.ts";
import { failureOf, PassFailure } from "../../sdk/failures.ts";
import type { Secrets } from "./access.ts";
import { cleanPath, filesToKeep } from "./manifest-files.ts";
import { PIN } from "./names.ts";
import { inputsOf, nextPoll } from "./polling.ts";
import { resolve, secretsOf } from "./resolve.ts";
import { type LastPoll, rangeOf, type SourceSpec, type SourceStatus, source, withPin } from "./schema.ts";
import { StoredContent } from "./stored-content.ts";
import { isStepBack, tagIn } from "./versions.ts";

/** Failures that are a definite answer from the host. They are still retried, since a fix there may send no event. */
const LASTING = ["HostNotAllowed", "Unauthorized", "NotFound", "DigestMismatch", "VerificationFailed"];

/**
 * Classifies an error. Only different content can fix a terminal failure, so the same content is not downloaded again.
 */
function judged(error: unknown): Failure {
  const failure = failureOf(error);
  const terminal = failure.terminal || failure.reason === "TooLarge";
  return { ...failure, stalled: LASTING.includes(failure.reason), terminal };
}

type Poll = {
  live: Live;
  spec: SourceSpec;
  secrets: Secrets;
  /** What the last poll with the same inputs found. The current poll updates it. */
  found: LastPoll;
};

/** Fetches and stores new content. Returns a note if the Source keeps its content although the host offers another. */
async function bringUpToDate(stored: StoredContent, poll: Poll, pass: Pass): Promise<string | undefined> {
  const { live, spec, secrets, found } = poll;
  const pin = annotationOf(live, PIN);
  const { url, path, chart }: { url?: string; path?: string; chart?: string } = spec.oci ?? spec.git ?? spec.helm ?? {};
  const semver = rangeOf(spec);
  const requestFor = (revision: string): string => digest({ url, path, revision, ...(chart && { chart }) });
  const held = stored.index && stored.index.asked === requestFor(stored.index.revision) ? stored.index : undefined;
  if (pin !== undefined && held?.pin === pin) return undefined;
  // Anyone may have written the status. So trust it to skip a signature check only for content that will not be
  // fetched.
  const isSettled = found.refused !== undefined || (found.revision === held?.revision && held?.root !== undefined);
  const known = found.revision && isSettled ? { revision: found.revision, etag: found.etag } : undefined;
  const pinned = withPin(spec, pin?.slice(pin.indexOf(" ") + 1));
  const { revision, etag, commit, files } = await resolve(pinned, live.metadata.namespace ?? "", pass, {
    secrets,
    known,
  });
  Object.assign(found, { revision, etag, refused: revision === found.revision ? found.refused : undefined });
  if (found.refused) throw new PassFailure({ ...found.refused, terminal: true });
  if (held && semver && pin === undefined && isStepBack(semver, held.revision, revision)) {
    if (held.pin !== undefined) await stored.writeIndex({ ...held, pin });
    return `the highest version now listed is ${tagIn(revision)}, and a range never moves to a lower one by itself`;
  }
  if (held?.asked === requestFor(revision) && held.root !== undefined) {
    if (held.pin !== pin) await stored.writeIndex({ ...held, pin });
    return undefined;
  }
  try {
    const origin = { revision, commit: await commit?.(), asked: requestFor(revision), pin, root: cleanPath(path) };
    await stored.replace(filesToKeep(await files(), path), origin, pass.random);
    return undefined;
  } catch (error) {
    const { terminal, reason, message } = judged(error);
    if (terminal) found.refused = { reason, message: shorten(message) };
    throw error;
  }
}

async function reconcile({ live, spec, status = {} }: Subject<SourceSpec, SourceStatus>, pass: Pass): Promise<Outcome> {
  const stored = await StoredContent.open(pass.cluster, live);
  let lastPoll: LastPoll | undefined;
  let note: string | undefined;
  try {
    const secrets = await secretsOf(spec, live.metadata.namespace ?? "", pass);
    const inputs = inputsOf(live, spec, secrets);
    const { notBefore, ...found } =
      status.lastPoll?.inputs === inputs && !pass.isRehearsal ? status.lastPoll : { inputs };
    const postponeTo = parseTime(notBefore);
    if (postponeTo && postponeTo > pass.now) return { postponeTo };
    lastPoll = found;
    note = await bringUpToDate(stored, { live, spec, secrets, found }, pass);
  } catch (error) {
    const [failure, { revision, commit }] = [judged(error), stored.index ?? {}];
    if (lastPoll && error instanceof Throttled) lastPoll.notBefore = after(pass.now, error.retryAfterMs).toISOString();
    const message = revision ? `${failure.message}. ${revision} stays in force` : failure.message;
    const wakeAt = nextPoll(live, spec, pass);
    return { status: { ...status, revision, commit, lastPoll }, failure: { ...failure, message }, wakeAt };
  }
  await stored.tidy();
  const { revision, commit } = stored.index ?? {};
  const reason = note ? "KeptHigherVersion" : "Fetched";
  const pinned = stored.index?.pin === undefined ? "" : ", pinned until the next `wakeline deploy`";
  const message = `${revision} is in force${note ? `: ${note}` : pinned}`;
  const isChanged = revision !== status.revision || reason !== findCondition(status, "Ready")?.reason;
  const conditions = withCondition(status.conditions, { type: "Ready", status: "True", reason, message }, pass.now);
  return {
    status: { revision, commit, fetchedGeneration: live.metadata.generation, lastPoll, conditions },
    events: isChanged ? [{ type: note ? "Warning" : "Normal", reason, message }] : [],
    wakeAt: nextPoll(live, spec, pass),
  };
}

export const sourceController = defineController(source, { reconcile });
