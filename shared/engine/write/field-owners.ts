// Decides which fields an apply takes over from other managers, so that it can remove them.

import { applyOver } from "../../core/merge/apply.ts";
import {
  difference,
  type FieldRecord,
  type FieldSet,
  fieldRecordsOf,
  fieldSteps,
  ownedPart,
  setAt,
  unionOf,
} from "../../core/objects/field-sets.ts";
import { isKind, type Live, type Manifest } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { DEPLOYMENT_REVISION, LAST_APPLIED, RESTART_ANNOTATIONS } from "../../core/objects/well-known.ts";
import { at, equal, type Json, type JsonObject, objectAt, without } from "../../core/values/json.ts";

/**
 * The field managers of tools that deploy whole objects. `kubectl edit`, `patch`, `scale` and `rollout` do not match.
 */
const DEPLOY_TOOLS =
  /^(kubectl(-(client-side-apply|create|replace|last-applied))?|helm|terraform-provider-helm.*|argocd-(application-)?controller|(kustomize|helm)-controller)$/;

const annotation = (name: string): string[] => fieldSteps("metadata", "annotations", name);

/**
 * A manager that owns one of these annotations is a deploy tool too. Its name is not enough to tell: Helm uses the name
 * of its binary, such as `helm3`, and other tools embed Helm.
 */
const TOOL_FIELDS = ["meta.helm.sh/release-name", LAST_APPLIED].map(annotation);

function isDeployTool({ manager, fields, stored }: FieldRecord): boolean {
  if (stored.subresource) return false;
  const leftItsField = TOOL_FIELDS.some((steps) => at(fields, ...steps) !== undefined);
  return DEPLOY_TOOLS.test(manager) || (leftItsField && !/^(kubectl-|wakeline|before-first-apply$)/.test(manager));
}

/**
 * Maps ownership of `stringData` to `data`. A server-side apply records the first, but the server stores the second.
 */
function asStored(fields: FieldSet, live: Live): FieldSet {
  const keys = isKind(live, kinds.Secret) ? fields["f:stringData"] : undefined;
  return keys ? unionOf([without(fields, "f:stringData"), { "f:data": keys }]) : fields;
}

/**
 * Fields that are never taken over. Manifests lack them, so the apply would remove them. That would restart the
 * pods, orphan the object or skip its clean-up.
 */
const NEVER_TAKEN = unionOf(
  [
    fieldSteps("status"),
    fieldSteps("metadata", "finalizers"),
    fieldSteps("metadata", "ownerReferences"),
    annotation(DEPLOYMENT_REVISION),
    ...RESTART_ANNOTATIONS.map((key) => [...fieldSteps("spec", "template"), ...annotation(key)]),
  ].map(setAt),
);

/** The server fills in parts of these specs when it creates the object, and then refuses any change. */
const FIXED_SPECS = [kinds.Job, kinds.Pod, kinds.PersistentVolumeClaim, kinds.PersistentVolume];

/** The field manager for objects that server-side apply cannot handle, and that are created or patched instead. */
export const mergeManager = (manager: string): string => `${manager}.merge`;

export const isAppliedBy = (record: FieldRecord, manager: string): boolean =>
  record.manager === manager && record.isApply;

export const isOurRecord = (record: FieldRecord, manager: string): boolean =>
  isAppliedBy(record, manager) || record.manager === mergeManager(manager);

export type Ownership = {
  /** The fields that the manager owns after the takeover. */
  ours: FieldSet;
  theirs: FieldSet;
  /** The fields to remove entirely, including any server defaults inside them. */
  obstacles: FieldSet;
  /** The `managedFields` that express this ownership. `undefined` if the stored ones already do. */
  records: Json[] | undefined;
};

export type Taking = { manager: string; fromTools: boolean; obstacles: FieldSet };

export function ownershipOf(live: Live, { manager, fromTools, obstacles }: Taking): Ownership {
  const stored = fieldRecordsOf(live);
  const spared = FIXED_SPECS.some((type) => isKind(live, type)) ? { ...NEVER_TAKEN, "f:spec": {} } : NEVER_TAKEN;
  const shares = stored.map((record) => {
    if (isOurRecord(record, manager)) return { record, taken: record.fields, left: {} };
    const taken = fromTools && isDeployTool(record) ? difference(record.fields, spared, { whole: true }) : {};
    return { record, taken, left: difference(difference(record.fields, taken), obstacles, { whole: true }) };
  });
  const applied = stored.find((record) => isAppliedBy(record, manager));
  // Take over only the obstacles that we do not own yet. The apply removes our own like any other unwanted field.
  const unowned = difference(obstacles, applied?.fields ?? {});
  const ours = unionOf([...shares.map(({ taken }) => asStored(taken, live)), unowned]);
  const theirs = unionOf(shares.map(({ left }) => left));
  const others = shares.filter(({ record }) => record !== applied);
  const isSame = Object.keys(unowned).length === 0 && others.every(({ record, left }) => equal(record.fields, left));
  if (isSame || stored.length === 0) return { ours, theirs, obstacles, records: undefined };
  const identity = { manager, operation: "Apply", apiVersion: live.apiVersion, fieldsType: "FieldsV1" };
  const kept = others.filter(({ left }) => Object.keys(left).length > 0);
  const records = [
    { ...identity, ...applied?.stored, fieldsV1: ours },
    ...kept.map(({ record, left }) => ({ ...record.stored, fieldsV1: left })),
  ];
  return { ours, theirs, obstacles, records };
}

/** Computes locally what applying `body` would make of `live`, for when server-side apply cannot be used. */
export function mergedWith(live: Live, body: Manifest, { ours, theirs, obstacles }: Ownership): JsonObject {
  const alone = unionOf([difference(difference(ours, theirs), obstacles, { whole: true }), obstacles]);
  return applyOver(live, Object.keys(alone).length > 0 ? objectAt(ownedPart(live, alone)) : {}, body);
}
