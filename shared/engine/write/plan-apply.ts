import { ownMark } from "../../core/objects/bookkeeping.ts";
import { APPLIED, FLEET_REVISION } from "../../core/objects/marks.ts";
import { annotationOf, type Live, type Manifest } from "../../core/objects/object.ts";
import { at, digest, type Json, textAt } from "../../core/values/json.ts";
import { intentOf, templateMark } from "../../sdk/applied.ts";
import type { Draft, Hooks } from "../../sdk/module.ts";
import { hasDrifted } from "./drift.ts";

/** Who applies. */
export type Applier = {
  manager: string;
  /** Its digest is never stored under the plain name. */
  hasOwnMark?: boolean;
  hooks?: readonly Hooks[];
  fleetRevision?: number;
};

const MANAGER_PREFIX = "wakeline-";

/** Two managers that kept their digests under one name would overwrite each other's, and never come to rest. */
function markName(live: Live | undefined, { manager, hasOwnMark }: Applier): string {
  const own = ownMark(APPLIED, manager.replace(MANAGER_PREFIX, ""));
  const holdsPlainMark = (record: Json): boolean =>
    at(record, "fieldsV1", "f:metadata", "f:annotations", `f:${APPLIED}`) !== undefined;
  const holders = (live?.metadata.managedFields ?? [])
    .filter(holdsPlainMark)
    .map((record) => textAt(record, "manager") ?? "");
  const isTaken = !holders.includes(manager) && holders.some((name) => name.startsWith(MANAGER_PREFIX));
  return hasOwnMark || isTaken || (live && annotationOf(live, own)) ? own : APPLIED;
}

/** What to send, and the digest that records it. The digest notices a field that is no longer wanted. */
function draftOf(
  object: Manifest,
  live: Live | undefined,
  { hooks = [] }: Applier,
): { body: Manifest; applied: string } {
  const intent = intentOf(object);
  let draft: Draft = { object: intent, recorded: intent };
  if (live) for (const { beforeApply } of hooks) draft = beforeApply?.(draft, live) ?? draft;
  const whole = digest(draft.variant ? [draft.recorded, draft.variant] : draft.recorded);
  const template = templateMark(draft.recorded);
  return { body: draft.object, applied: template ? `${whole}.${template}` : whole };
}

export function wasApplied(object: Manifest, live: Live, applier: Applier): boolean {
  return annotationOf(live, markName(live, applier)) === draftOf(object, live, applier).applied;
}

/** The body of an apply, or `undefined` if it would change nothing. */
export function planApply(object: Manifest, live: Live | undefined, applier: Applier): Manifest | undefined {
  const { manager, fleetRevision = 0 } = applier;
  const { body, applied } = draftOf(object, live, applier);
  const mark = markName(live, applier);
  if (live && annotationOf(live, mark) === applied && !hasDrifted(body, live, manager)) return undefined;
  const marks = { [mark]: applied, ...(fleetRevision > 0 && { [FLEET_REVISION]: String(fleetRevision) }) };
  return { ...body, metadata: { ...body.metadata, annotations: { ...body.metadata.annotations, ...marks } } };
}
