// One reconcile for a controller that is a pure function from an object and its children to the desired state.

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

/** The shortest requeue delay. It is also the delay before an output that may be unstable is checked again. */
const LEAST_WAKE_MS = 1000;

const outputOf = ({ children, status }: Answer): JsonObject => ({
  status,
  ...Object.fromEntries(children.map((child) => [idOf(child), child])),
});

/**
 * The output, with each Secret replaced by its `resourceVersion`. The output's digest is stored on the subject, and
 * must not let a reader test guesses at a Secret's values.
 */
function withoutSecrets(answer: Answer, children: Live[]): JsonObject {
  const versions = new Map(children.map((live) => [idOf(live), live.metadata.resourceVersion]));
  const secrets = answer.children.filter((child) => isKind(child, kinds.Secret)).map(idOf);
  return { ...outputOf(answer), ...Object.fromEntries(secrets.map((id) => [id, versions.get(id) ?? null])) };
}

/** Calls the function again as the next reconcile would, and names the first field whose value would differ. */
function nextDifference(answer: Answer, askAgain: () => Answer): string | undefined {
  try {
    const [change] = changedFields(outputOf(answer), outputOf(askAgain()));
    return change && [change.path[0], formatPath(change.path.slice(1, 8))].filter(Boolean).join(": ");
  } catch {
    // The next reconcile will hit this failure itself, and report it.
    return "it fails when it is asked again";
  }
}

/**
 * When to requeue. A time in the past is dropped, since this reconcile has covered it. An earlier stored time is kept,
 * so that asking for "a minute from now" does not make every reconcile write.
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
  // On failure, the engine sets Ready. Setting it here first would move its transition time on every reconcile.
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
  // Detach kept children before anything that can fail, since the parent may be deleted at any time.
  const owned = await detachKept(cluster, await listChildren(cluster, family), family);
  const former = await listFormerChildren(cluster, family);
  const formerChildren = await detachKept(cluster, former.children, family);
  if (churn.isHolding()) return { ...churn.brake(), parent };

  // Pass a copy. The function may mutate its arguments, and the originals supply the writes' preconditions.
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
  // The list misses a child that has lost a label or its owner reference. Call the function again with such children,
  // or it might, for example, generate a new password.
  const strays = (await readMissing(answer)).filter((live) => mayWrite(live, family));
  if (strays.length > 0) {
    answer = decide({ ...seen, children: [...owned, ...strays] });
    await readMissing(answer);
  }

  // The API server's errors quote values, and any child may hold a value from a Secret that the function saw.
  const confidential = [parent, ...Object.values(inputs), ...answer.children].some(
    (object) => object && isKind(object, kinds.Secret),
  );
  const wanted = answer.children.map((object): Child => {
    const live = known.get(idOf(object));
    return { object: withKeeping(object, live, family), live, confidential };
  });
  const wantedIds = new Set(answer.children.map(idOf));
  const unwanted = [...owned, ...formerChildren].filter((live) => !wantedIds.has(idOf(live)) && !isKept(live));
  // Record the kinds first, so that no child is ever created with an unrecorded kind.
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
