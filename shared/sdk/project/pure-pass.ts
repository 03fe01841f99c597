// A pass of a controller that is a pure function from an object and its children to what is wanted.

import type * as z from "zod";
import { ownAnnotation } from "../../core/objects/bookkeeping.ts";
import { conditionsOf, withCondition } from "../../core/objects/conditions.ts";
import { isKept } from "../../core/objects/kept.ts";
import { annotationOf, idOf, isKind, type Key, type Live, refOf } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { WAKE_AT } from "../../core/objects/well-known.ts";
import { changedFields } from "../../core/values/field-changes.ts";
import { digest, formatPath, type JsonObject, objectAt } from "../../core/values/json.ts";
import { summarize } from "../../core/values/text.ts";
import { after, earliest, parseTime } from "../../core/values/time.ts";
import { type Child, readAll } from "../children.ts";
import type { Outcome, Pass } from "../contract.ts";
import { annotate } from "../metadata-writes.ts";
import { inParallel } from "../parallel.ts";
import { type Answer, ask } from "./answer.ts";
import { leavingAutoscaled } from "./autoscaled.ts";
import { Churn } from "./churn.ts";
import { type Converged, converge } from "./converge.ts";
import { type Family, listChildren, mayWrite, selectorOf } from "./family.ts";
import { formerFailure, kindsAnnotation, listFormerChildren } from "./former-kinds.ts";
import { detachKept, withKeeping } from "./keeping.ts";

/** What a function's result may depend on, beside the subject's spec and metadata. */
export type Seen = { status: JsonObject; children: Live[]; inputs: Record<string, Live | undefined>; now: Date };

export type PureTask = {
  family: Family;
  inputs: Record<string, (Key & { version: string }) | undefined>;
  statusSchema: z.ZodType<JsonObject>;
  decide: (seen: Seen) => unknown;
};

/** Also how soon an output that may be unstable is asked for again. */
const LEAST_WAKE_MS = 1000;

const outputOf = ({ children, status }: Answer): JsonObject => ({
  status,
  ...Object.fromEntries(children.map((child) => [idOf(child), child])),
});

/** The digest of an output is stored on the subject, where it must not let a reader test guesses. A Secret's version will do. */
function withoutSecrets(answer: Answer, children: Live[]): JsonObject {
  const versions = new Map(children.map((live) => [idOf(live), live.metadata.resourceVersion]));
  const secrets = answer.children.filter((child) => isKind(child, kinds.Secret)).map(idOf);
  return { ...outputOf(answer), ...Object.fromEntries(secrets.map((id) => [id, versions.get(id) ?? null])) };
}

/** The first field in which the function would answer differently a moment after its answer was put in force. */
function nextDifference(answer: Answer, askAgain: () => Answer): string | undefined {
  try {
    const [change] = changedFields(outputOf(answer), outputOf(askAgain()));
    return change && [change.path[0], formatPath(change.path.slice(1, 8))].filter(Boolean).join(": ");
  } catch {
    // Another pass then meets this failure itself, and reports it.
    return "it fails when it is asked again";
  }
}

/**
 * A time that has come is dealt with by this pass. An earlier time that is stored stands, so that "a minute from now"
 * does not make each pass a write.
 */
function wakeTime(asked: Date | undefined, stored: Date | undefined, now: Date): Date | undefined {
  if (!asked || asked <= now) return undefined;
  const soonest = after(now, LEAST_WAKE_MS);
  const time = asked < soonest ? soonest : asked;
  return stored && stored > now && stored < time ? stored : time;
}

function statusOf(parent: Live, answer: Answer, { awaited }: Converged, hasFailed: boolean, now: Date): JsonObject {
  const causes = [...(answer.waitingFor ? [`waiting for ${answer.waitingFor}`] : []), ...awaited];
  const words =
    causes.length > 0
      ? ({ status: "False", reason: "Progressing", message: summarize(causes) } as const)
      : ({ status: "True", reason: "Ready", message: "all that is wanted is in place and ready" } as const);
  const before = conditionsOf(parent.status);
  // The engine words a failure. To set Ready here first would move its transition time on every pass.
  return { ...answer.status, conditions: hasFailed ? before : withCondition(before, { type: "Ready", ...words }, now) };
}

export async function purePass(task: PureTask, pass: Pass): Promise<Outcome & { parent: Live }> {
  const { family, statusSchema } = task;
  const { parent, controller } = family;
  const { cluster, now } = pass;
  const read = await inParallel(
    Object.entries(task.inputs),
    async ([name, ref]) => [name, ref && (await pass.inputs.get(ref))] as const,
  );
  const inputs = Object.fromEntries(read);
  const churn = new Churn(
    parent,
    controller,
    read.map(([, input]) => input?.metadata.resourceVersion ?? null),
    now,
  );
  // This comes before all that can fail, since the parent may be deleted at any time.
  const owned = await detachKept(cluster, await listChildren(cluster, family), family);
  const former = await listFormerChildren(cluster, family);
  const formerChildren = await detachKept(cluster, former.children, family);
  if (churn.isHolding()) return { ...churn.brake(), parent };

  // A copy, since a function that changes its arguments must not change what the writes are fenced by.
  const decide = (seen: Seen): Answer => ask(() => task.decide(structuredClone(seen)), family, statusSchema);
  const seen = { status: objectAt(parent, "status"), children: owned, inputs, now };
  const known = new Map(owned.map((live) => [idOf(live), live]));
  const readMissing = async ({ children }: Answer): Promise<Live[]> => {
    const found = await readAll(cluster, children.filter((child) => !known.has(idOf(child))).map(refOf), {
      selector: selectorOf(family),
    });
    for (const [id, live] of found) known.set(id, live);
    return [...found.values()];
  };
  let answer = decide(seen);
  // A child that has lost a mark is in no list. The function must see it, or it might make a new password, say.
  const strays = (await readMissing(answer)).filter((live) => mayWrite(live, family));
  if (strays.length > 0) {
    answer = decide({ ...seen, children: [...owned, ...strays] });
    await readMissing(answer);
  }

  // The API server quotes what it refuses, and any child may hold a value of a Secret that the function saw.
  const confidential = [parent, ...Object.values(inputs), ...answer.children].some(
    (object) => object && isKind(object, kinds.Secret),
  );
  const wanted = answer.children.map((object): Child => {
    const live = known.get(idOf(object));
    return { object: withKeeping(object, live, family), live, confidential };
  });
  const wantedIds = new Set(answer.children.map(idOf));
  const unwanted = [...owned, ...formerChildren].filter((live) => !wantedIds.has(idOf(live)) && !isKept(live));
  // A kind is recorded before its first child is made.
  const recorded = await annotate(cluster, parent, kindsAnnotation(family, [...answer.children, ...unwanted], former));
  const converged = await converge(await leavingAutoscaled(cluster, wanted, unwanted), unwanted, family, pass);
  const { children, unfinished, isPruned } = converged;
  const latest = isPruned
    ? await annotate(cluster, recorded, kindsAnnotation(family, answer.children, former))
    : recorded;

  const stored = churn.last ? undefined : parseTime(annotationOf(parent, ownAnnotation(WAKE_AT, controller)));
  const output = digest(withoutSecrets(answer, children));
  const next = { status: answer.status, children, inputs, now: after(now, LEAST_WAKE_MS) };
  if (churn.last?.output === output) churn.end();
  else {
    const what = nextDifference(answer, () => decide(next));
    if (churn.last || what) churn.noteChange(output, what);
  }
  const brake = churn.brake();
  const failure = brake?.failure ?? converged.failure ?? formerFailure(former);
  const recheck = churn.last && after(now, LEAST_WAKE_MS);
  return {
    parent: await churn.save(cluster, latest),
    status: statusOf(parent, answer, converged, failure !== undefined, now),
    failure,
    unfinished,
    unsettled: converged.awaited.length > 0,
    wakeAt: brake?.wakeAt ?? earliest(wakeTime(answer.wakeAt, stored, now), recheck),
  };
}
