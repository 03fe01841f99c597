import * as z from "zod";
import { annotationOf, isKind, type Labels, type Manifest, patched } from "../../core/objects/object.ts";
import { jsonAnnotation } from "../../core/objects/records.ts";
import { kinds } from "../../core/objects/resources.ts";
import { updatesOnDelete, wantedReplicas } from "../../core/objects/workload.ts";
import { type Portion, portionSchema } from "../../core/values/batches.ts";
import { at, equal, type JsonObject, numberAt, objectAt } from "../../core/values/json.ts";
import { type FieldError, formatFieldError } from "../../core/values/validation.ts";
import type { Admit } from "../../sdk/contract.ts";
import {
  ABORTED_TEMPLATE,
  BATCH_GATES,
  BATCH_ON_FAILURE,
  BATCH_SOAK,
  BATCH_TIMEOUT,
  BATCHES,
  EARLIER_TEMPLATES,
  HOLD_ANNOTATIONS,
  holderOf,
  holdName,
  isBatched,
  isHeldByRelease,
  newHold,
  PARKED,
  RELEASE_CONTROL,
  RELEASE_HOLD,
  RELEASED_TEMPLATE,
  RELEASES_MANAGER,
  ROLLOUT_ID,
  STABLE_REVISION,
  TRAFFIC_ANNOTATIONS,
  templateOf,
  UNRELEASED,
} from "./names.ts";
import { invalid, readBatches, readGating, readPace } from "./pace.ts";
import { trafficErrors } from "./traffic/wishes.ts";
import {
  holdPatch,
  parkPatch,
  partitionOf,
  partitionPatch,
  rollingUpdateOf,
  savedStrategyOf,
} from "./workloads/fields.ts";

const OUR_ANNOTATIONS = [...HOLD_ANNOTATIONS, RELEASED_TEMPLATE, EARLIER_TEMPLATES, UNRELEASED];
const OUR_LABELS = [PARKED, STABLE_REVISION];

const isRecreate = (workload: Manifest): boolean => at(workload, "spec", "strategy", "type") === "Recreate";

/** The name of the strategy field that rules out batches, if the workload has such a strategy. */
export function unbatchableField(workload: Manifest): string | undefined {
  if (updatesOnDelete(workload)) return "updateStrategy";
  return isRecreate(workload) && !savedStrategyOf(workload) ? "strategy" : undefined;
}

const BATCH_ANNOTATIONS = [BATCHES, BATCH_SOAK, BATCH_TIMEOUT, BATCH_GATES, BATCH_ON_FAILURE, ...TRAFFIC_ANNOTATIONS];

/** Without this, a misspelt `batch-gates` or `batch-soak` would let a release through with nothing to hold it. */
function misspeltAnnotations({ metadata: { annotations = {} } }: Manifest): FieldError[] {
  return Object.keys(annotations)
    .filter((name) => /^wakeline\.dev\/(batch|gate|soak)[^.]*$/i.test(name) && !BATCH_ANNOTATIONS.includes(name))
    .map((name) => invalid(name, `Unsupported value: a release's annotations are ${BATCH_ANNOTATIONS.join(", ")}`));
}

export function batchedErrors(workload: Manifest): FieldError[] {
  if (!isBatched(workload)) return [];
  const field = unbatchableField(workload);
  const message =
    "Invalid value: a workload that is released in batches must use a rolling update. Give it one, or leave the label wakeline.dev/release off this workload";
  return [
    ...(readBatches(workload).errors ?? []),
    ...(readPace(workload).errors ?? []),
    ...(readGating(workload).errors ?? []),
    ...trafficErrors(workload),
    ...misspeltAnnotations(workload),
    ...(field ? [{ path: ["spec", field, "type"], message }] : []),
  ];
}

/**
 * Copies our labels and annotations from the old object, whatever the update says. `kubectl replace` drops them, and
 * `kubectl rollout undo` brings back stale ones.
 */
function withOurAnnotations(object: Manifest, old: Manifest): Manifest {
  const carried = (field: "labels" | "annotations", names: string[]): JsonObject | undefined => {
    const [before, given]: Labels[] = [old.metadata[field] ?? {}, object.metadata[field] ?? {}];
    const differing = names.filter((name) => before?.[name] !== given?.[name]);
    return differing.length > 0
      ? Object.fromEntries(differing.map((name) => [name, before?.[name] ?? null]))
      : undefined;
  };
  const aborted = annotationOf(object, ABORTED_TEMPLATE) === "" ? [] : [ABORTED_TEMPLATE];
  return patched(object, {
    metadata: {
      labels: carried("labels", OUR_LABELS),
      annotations: carried("annotations", [...OUR_ANNOTATIONS, ...aborted]),
    },
  });
}

function keptDeployment(object: Manifest, old: Manifest, isNewRevision: boolean): JsonObject {
  const saved = savedStrategyOf(old);
  if (!saved) {
    const undone = isRecreate(object) && !isRecreate(old) ? objectAt(old, "spec", "strategy") : undefined;
    return { spec: { paused: true, strategy: undone } };
  }
  const rollingUpdate = at(object, "spec", "strategy", "rollingUpdate") ? rollingUpdateOf(object) : saved.rollingUpdate;
  return parkPatch({ ...saved, rollingUpdate, ...(isNewRevision ? { paused: true, partition: 0 } : {}) });
}

/** A patch that keeps the hold during a release, so that no update lets more pods get the new template. */
function keptHold(object: Manifest, old: Manifest, isNewRevision: boolean): JsonObject {
  if (isKind(object, kinds.Deployment)) return keptDeployment(object, old, isNewRevision);
  const partition = partitionOf(old);
  return isNewRevision || partition === undefined || updatesOnDelete(object)
    ? holdPatch(object)
    : partitionPatch(object, partition);
}

/** Removes the record of the released template. The controller then accepts the current template without a release. */
function unrecorded(object: Manifest): Manifest {
  return (annotationOf(object, RELEASED_TEMPLATE) ?? annotationOf(object, UNRELEASED))
    ? patched(object, { metadata: { annotations: { [RELEASED_TEMPLATE]: null, [UNRELEASED]: null } } })
    : object;
}

/** The value of the field that a hold overwrites: `paused` on a Deployment, and otherwise the partition. */
function brakeOf(workload: Manifest): boolean | Portion | null {
  return isKind(workload, kinds.Deployment) ? at(workload, "spec", "paused") === true : (partitionOf(workload) ?? null);
}

function held(object: Manifest, old: Manifest): Manifest {
  const isNewTemplate = !equal(templateOf(object), templateOf(old));
  if (isHeldByRelease(old)) return patched(object, keptHold(object, old, isNewTemplate));
  if (!isBatched(object)) return unrecorded(object);
  const id = annotationOf(object, ROLLOUT_ID);
  const letsRestGo = annotationOf(old, UNRELEASED) !== undefined && brakeOf(object) !== brakeOf(old);
  if (!isNewTemplate && !letsRestGo && (id === undefined || id === annotationOf(old, ROLLOUT_ID))) return object;
  const hasPods = wantedReplicas(object) > 0 && (numberAt(old, "status", "replicas") ?? 0) > 0;
  if (!hasPods || unbatchableField(object)) return unrecorded(object);
  const asked = brakeOf(object) === brakeOf(old) ? undefined : brakeOf(object);
  return patched(object, { ...holdPatch(object), metadata: { annotations: newHold(old, asked) } });
}

const askedSchema = z.object({ asked: z.union([z.boolean(), portionSchema]).nullish() });

/**
 * Undoes a hold that we added earlier in this same admission request. Another webhook has changed the object since, and
 * may have made the template equal to the stored one, as GKE Autopilot does when it adjusts resources.
 */
function beforeOurHold(object: Manifest, old: Manifest): Manifest {
  if (isHeldByRelease(old) || holderOf(object) !== holdName(old)) return object;
  const { asked = brakeOf(old) } = jsonAnnotation(askedSchema, object, RELEASE_HOLD) ?? {};
  if (isKind(object, kinds.Deployment)) return patched(object, { spec: { paused: asked === true || null } });
  return patched(object, partitionPatch(object, typeof asked === "boolean" ? null : asked));
}

/**
 * Puts back the update's `rollingUpdate`, which an earlier call in this same admission request moved into the
 * annotation. Otherwise this call would replace it with the stored one.
 */
function beforeOurParking(object: Manifest, old: Manifest): Manifest {
  const [saved, stored] = [savedStrategyOf(object), savedStrategyOf(old)];
  const isSameRelease = annotationOf(object, RELEASE_CONTROL) === annotationOf(old, RELEASE_CONTROL);
  if (!saved || !stored || !isSameRelease || !isRecreate(object) || equal(saved.rollingUpdate, stored.rollingUpdate))
    return object;
  return patched(object, { spec: { strategy: { rollingUpdate: saved.rollingUpdate } } });
}

/**
 * The admission webhook for workloads. It "holds" a labelled workload's new template: it pauses or partitions the
 * workload, so that no pod is updated until a release allows it. It also keeps an existing hold through other writers'
 * updates. It reads nothing from the cluster.
 */
export const admitWorkload: Admit = async ({ object, oldObject, manager }) => {
  if (manager === RELEASES_MANAGER) return {};
  const asked = oldObject ? beforeOurParking(beforeOurHold(object, oldObject), oldObject) : object;
  const next = oldObject ? held(withOurAnnotations(asked, oldObject), oldObject) : object;
  // An error that the stored object already has must not block an unrelated update.
  const stored = oldObject ? batchedErrors(oldObject).map(formatFieldError) : [];
  const errors = batchedErrors(next).filter((error) => !stored.includes(formatFieldError(error)));
  return errors.length > 0 ? { errors } : { object: next };
};
