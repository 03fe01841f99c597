import { ABORTED_TEMPLATE, keepingHold } from "../controllers/releases/hold.ts";
import { BOOKKEEPING } from "../core/objects/bookkeeping.ts";
import { APPLIED, FLEET_REVISION } from "../core/objects/marks.ts";
import { annotationOf, describe, isKind, type Live, type Manifest, patched } from "../core/objects/object.ts";
import { kinds } from "../core/objects/resources.ts";
import { restartedAtOf, restartPatch } from "../core/objects/workload.ts";
import { InputError } from "../core/values/errors.ts";
import { at, digest, entries, type Json, objectAt, without } from "../core/values/json.ts";
import { hasDrifted } from "../engine/write/drift.ts";

const SERVER_METADATA = [
  "uid",
  "resourceVersion",
  "generation",
  "creationTimestamp",
  "deletionTimestamp",
  "deletionGracePeriodSeconds",
  "managedFields",
  "selfLink",
];

/** The API server does not track who owns `stringData`, so removed keys would stay. */
function withPlainData(secret: Manifest): Manifest {
  const encoded = entries(objectAt(secret, "stringData")).map(([key, value]) => {
    // YAML has already turned 012345 or no into something else, so the text is lost.
    if (value !== null && typeof value !== "string")
      throw new InputError(`${describe(secret)}: stringData.${key}: must be a string; quote it`);
    return [key, Buffer.from(value ?? "").toString("base64")];
  });
  if (encoded.length === 0) return secret;
  return { ...secret, stringData: undefined, data: { ...objectAt(secret, "data"), ...Object.fromEntries(encoded) } };
}

/** What a manifest asks for: without status, and without what `kubectl get -o yaml` adds. */
export function intentOf(object: Manifest): Manifest {
  const annotations = without(object.metadata.annotations, ...BOOKKEEPING);
  const metadata = {
    ...without<Json | undefined>(object.metadata, ...SERVER_METADATA),
    annotations: Object.keys(annotations).length > 0 ? annotations : undefined,
  };
  const intent = { ...object, metadata, status: undefined };
  return isKind(object, kinds.Secret) ? withPlainData(intent) : intent;
}

function templateMark(object: Manifest): string | undefined {
  const template = at(object, "spec", "template");
  return template ? digest(template, 10) : undefined;
}

/** The digest of the pod template that was last applied, as its source had it: before any default or patch. */
export function appliedTemplateOf(live: Manifest): string | undefined {
  return annotationOf(live, APPLIED)?.split(".")[1];
}

/** Whether the release of the template that was last applied was aborted. */
export function isOnAbortedTemplate(live: Manifest): boolean {
  const aborted = annotationOf(live, ABORTED_TEMPLATE);
  return aborted !== undefined && aborted === appliedTemplateOf(live);
}

/** A manifest exported from a cluster holds the mark of an old restart, and going back to it would be one more. */
function keepingRestart(wanted: Manifest, live: Live): Manifest {
  const [ours, theirs] = [restartedAtOf(wanted), restartedAtOf(live)];
  if (!ours || !theirs || !(new Date(theirs) > new Date(ours))) return wanted;
  return patched(wanted, restartPatch(theirs));
}

/** What to send, and the mark that records it. An aborted template is not sent again until its source changes. */
function applicationOf(object: Manifest, live: Live | undefined): { intent: Manifest; applied: string } {
  const wanted = keepingHold(intentOf(object), live);
  const template = templateMark(wanted);
  // The digest notices fields that we no longer want, which no comparison with the live object could.
  const applied = template ? `${digest(wanted)}.${template}` : digest(wanted);
  if (!live || !template) return { intent: wanted, applied };
  if (!isOnAbortedTemplate(live) || appliedTemplateOf(live) !== template)
    return { intent: keepingRestart(wanted, live), applied };
  return {
    intent: { ...wanted, spec: { ...objectAt(wanted, "spec"), template: at(live, "spec", "template") } },
    // Not the digest of `wanted` itself, which must count as new once its template may be tried again.
    applied: `${digest([wanted, "aborted"])}.${template}`,
  };
}

/** Whether `object` is what was last applied to `live`, drift aside. Metadata is enough to tell. */
export function wasApplied(object: Manifest, live: Live): boolean {
  return annotationOf(live, APPLIED) === applicationOf(object, live).applied;
}

/** The body of an apply, or `undefined` if it would change nothing. */
export function planApply(
  object: Manifest,
  live: Live | undefined,
  manager: string,
  fleetRevision: number,
): Manifest | undefined {
  const { intent, applied } = applicationOf(object, live);
  if (live && annotationOf(live, APPLIED) === applied && !hasDrifted(intent, live, manager)) return undefined;
  // Once another template is applied, the aborted one may be tried again. An apply can empty the mark, but not remove it.
  const aborted = live && annotationOf(live, ABORTED_TEMPLATE);
  const marks = {
    [APPLIED]: applied,
    ...(fleetRevision > 0 && { [FLEET_REVISION]: String(fleetRevision) }),
    ...(aborted && !applied.endsWith(`.${aborted}`) && { [ABORTED_TEMPLATE]: "" }),
  };
  return { ...intent, metadata: { ...intent.metadata, annotations: { ...intent.metadata.annotations, ...marks } } };
}
