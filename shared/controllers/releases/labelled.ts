import {
  annotationOf,
  apiVersionOf,
  controllerReference,
  describe,
  isControlledBy,
  type Live,
  type Manifest,
  patched,
} from "../../core/objects/object.ts";
import { isGenerationObserved, wantedReplicas } from "../../core/objects/workload.ts";
import { at, type JsonObject, numberAt } from "../../core/values/json.ts";
import { formatFieldErrors } from "../../core/values/validation.ts";
import type { Outcome, Pass } from "../../sdk/contract.ts";
import { accepted } from "../../sdk/failures.ts";
import { deleteSet } from "../../sdk/object-set.ts";
import { batchedErrors, unbatchableField } from "./admit-workload.ts";
import {
  BATCH_RELEASE,
  BATCH_SOAK,
  BATCH_TIMEOUT,
  BATCHED,
  holderOf,
  isHeldByRelease,
  newHold,
  RELEASE_FINALIZER,
  RELEASED_TEMPLATE,
  ROLLOUT_ID,
  TRAFFIC_ANNOTATIONS,
  templateDigest,
} from "./names.ts";
import { readBatches } from "./pace.ts";
import { workloadRefOf } from "./release.ts";
import { holdPatch, rollsFreely } from "./workloads/fields.ts";
import { patchLive } from "./workloads/workload.ts";

// The controller for workloads that are labelled for batched releases. The webhook holds each new template back from
// the pods, and this controller creates a BatchRelease for that hold. From then on the release drives itself.

/** The parts of a release that are copied from the workload's annotations, as a merge patch. */
function wishesOf(workload: Live): { annotations: JsonObject; releasePlan: JsonObject } {
  const copied = (name: string): string | null => annotationOf(workload, name) ?? null;
  const batches = (readBatches(workload).value ?? []).map((canaryReplicas) => ({ canaryReplicas }));
  return {
    annotations: {
      [BATCH_SOAK]: copied(BATCH_SOAK) ?? "0s",
      [BATCH_TIMEOUT]: copied(BATCH_TIMEOUT) ?? "10m",
      ...Object.fromEntries(TRAFFIC_ANNOTATIONS.map((name) => [name, copied(name)])),
    },
    releasePlan: { batches, rolloutID: copied(ROLLOUT_ID) },
  };
}

function newRelease(workload: Live, name: string): Manifest {
  const { apiVersion, kind, metadata } = workload;
  const { annotations, releasePlan } = wishesOf(workload);
  const blank: Manifest = {
    apiVersion: apiVersionOf(BATCH_RELEASE),
    kind: BATCH_RELEASE.kind,
    metadata: {
      name,
      namespace: metadata.namespace,
      labels: BATCHED,
      finalizers: [RELEASE_FINALIZER],
      ownerReferences: [controllerReference(workload)],
    },
    spec: {
      workloadRef: { apiVersion, kind, name: metadata.name },
      // Kruise Rollouts' CRD requires `enableExtraWorkloadForCanary`.
      releasePlan: { batchPartition: 0, finalizingPolicy: "WaitResume", enableExtraWorkloadForCanary: false },
    },
  };
  return patched(blank, { metadata: { annotations }, spec: { releasePlan } });
}

function isRestored(release: Live, workload: Live, name: string): boolean {
  const ref = workloadRefOf(release);
  return release.metadata.name === name && ref?.kind === workload.kind && ref.name === workload.metadata.name;
}

async function ensureRelease(workload: Live, name: string, { cluster }: Pass): Promise<Outcome> {
  const errors = batchedErrors(workload);
  if (errors.length > 0) {
    const failure = { reason: "InvalidSpec", message: `the new template stays held: ${formatFieldErrors(errors)}` };
    return { failure };
  }
  const query = { ...BATCH_RELEASE, namespace: workload.metadata.namespace, selector: { matchLabels: BATCHED } };
  // After a restore from backup the owner's uid is different, so a release is also matched by name.
  const ours = (await cluster.list(query)).filter(
    (release) => isControlledBy(release, workload) || isRestored(release, workload, name),
  );
  const current = ours.find(({ metadata }) => metadata.name === name);
  const isCompleted = (release: Live): boolean => at(release, "status", "phase") === "Completed";
  await deleteSet(cluster, ours.filter(isCompleted));
  if (!current) {
    accepted(await cluster.write({ do: "create", object: newRelease(workload, name) }));
    return {
      events: [{ type: "Normal", reason: "ReleaseCreated", message: `BatchRelease ${name} releases the new template` }],
    };
  }
  const { annotations, releasePlan } = wishesOf(workload);
  if (!isCompleted(current)) await patchLive(cluster, current, { metadata: { annotations }, spec: { releasePlan } });
  return {};
}

/** Detects a template that changed without being held, which happens while the webhook is down. */
async function checkTemplate(workload: Live, { cluster }: Pass): Promise<Outcome> {
  const [released, present] = [annotationOf(workload, RELEASED_TEMPLATE), templateDigest(workload)];
  const isObserved = isGenerationObserved(workload);
  if (released === present || (released === undefined && !isObserved)) return {};
  const count = (field: string): number => numberAt(workload, "status", field) ?? 0;
  const canHold = wantedReplicas(workload) > 0 && !unbatchableField(workload);
  const hasOldPods = !isObserved || count("updatedReplicas") < count("replicas");
  // If no released template is recorded, leave alone a workload that its owner has paused or partitioned.
  const holdsLate = canHold && hasOldPods && (released !== undefined || rollsFreely(workload));
  const annotations = { [RELEASED_TEMPLATE]: present, ...(holdsLate ? newHold(workload) : {}) };
  await patchLive(cluster, workload, { ...(holdsLate ? holdPatch(workload) : {}), metadata: { annotations } });
  if (!holdsLate && (released === undefined || !canHold)) return {};
  const outcome = holdsLate ? "the pods that are left go in batches" : "every pod has it already";
  const message = `the new template of ${describe(workload)} was not held at admission; ${outcome}`;
  return { events: [{ type: "Warning", reason: "HoldMissed", message }], warnings: [message], again: holdsLate };
}

export async function labelledController(workload: Live, pass: Pass): Promise<Outcome> {
  if (workload.metadata.deletionTimestamp) return {};
  const holder = holderOf(workload);
  if (holder) return ensureRelease(workload, holder, pass);
  return isHeldByRelease(workload) ? {} : checkTemplate(workload, pass);
}
