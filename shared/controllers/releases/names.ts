import * as z from "zod";
import { mergePatch } from "../../core/merge/merge-patch.ts";
import { ownAnnotation } from "../../core/objects/bookkeeping.ts";
import { annotationOf, blockingReference, type Live, type Manifest } from "../../core/objects/object.ts";
import { jsonAnnotation } from "../../core/objects/records.ts";
import { namespacedResource } from "../../core/objects/resources.ts";
import { RECORD } from "../../core/objects/well-known.ts";
import { digest, type Json, type JsonObject, objectAt, stringify } from "../../core/values/json.ts";

// Names that are stored in users' clusters: never rename one.

export const RELEASES_MODULE = "releases";
export const BATCH_RELEASE = namespacedResource("rollouts.kruise.io/v1beta1", "BatchRelease");

/** The webhook and the policy allow this field manager's writes, since those are what advance and lift a hold. */
export const RELEASES_MANAGER = "wakeline-releases";

/** A label on a workload that is released in batches, and on the releases that are created for it. */
export const RELEASE_LABEL = "wakeline.dev/release";
export const BATCHED = { [RELEASE_LABEL]: "batched" };
export const BATCHES = "wakeline.dev/batches";
export const BATCH_TIMEOUT = "wakeline.dev/batch-timeout";

/** On a labelled workload: a digest of the template that it had when its last release ended, or when first seen. */
export const RELEASED_TEMPLATE = "wakeline.dev/released-template";

/** On a labelled workload whose release was deleted: some pods lack its template, and must still get it in batches. */
export const UNRELEASED = "wakeline.dev/unreleased";

/** An annotation on a release. The value "true" aborts it. */
export const ABORT = "wakeline.dev/abort";
export const ROLLING_STYLE = "rollouts.kruise.io/rolling-style";
export const ROLLBACK_IN_BATCH = "rollouts.kruise.io/rollback-in-batch";
export const RELEASE_FINALIZER = "rollouts.kruise.io/batch-release-finalizer";

/** Labels on pods. The rollout id is also an annotation of the workload. */
export const ROLLOUT_ID = "rollouts.kruise.io/rollout-id";
export const BATCH_ID = "rollouts.kruise.io/rollout-batch-id";
export const NO_NEED_UPDATE = "rollouts.kruise.io/no-need-update";
export const TEMPLATE_HASH = "pod-template-hash";

/**
 * Two labels and two annotations on a parked Deployment: one that is paused so that a release can size its ReplicaSets.
 */
export const PARKED = "rollouts.kruise.io/controlled-by-advanced-deployment-controller";
export const STABLE_REVISION = "rollouts.kruise.io/stable-revision";
export const SAVED_STRATEGY = "rollouts.kruise.io/deployment-strategy";
export const EXTRA_STATUS = "rollouts.kruise.io/deployment-extra-status";

/** On a workload that a BatchRelease has claimed. */
export const RELEASE_CONTROL = "batchrelease.rollouts.kruise.io/control-info";

/** On a workload whose new template was held at admission: it is paused or partitioned until a release moves it on. */
export const RELEASE_HOLD = "rollouts.kruise.io/in-progressing";

/**
 * On a workload whose release was aborted: a digest of the template that had been applied, as its source has it.
 * Emptying it lets that template be applied again.
 */
export const ABORTED_TEMPLATE = "wakeline.dev/aborted-template";

/** On a labelled workload: how long each batch must stay ready. */
export const BATCH_SOAK = "wakeline.dev/batch-soak";

/** On a labelled workload: the Gates that each batch must pass, and whether a failure halts or aborts the release. */
export const BATCH_GATES = "wakeline.dev/batch-gates";
export const BATCH_ON_FAILURE = "wakeline.dev/batch-on-failure";

/**
 * On a labelled Deployment, and on its release: the routes, their share of traffic in each batch, a header that sends a
 * request to the new pods, and how long a gateway needs to pick up a change.
 */
export const BATCH_ROUTE = "wakeline.dev/batch-route";
export const BATCH_TRAFFIC = "wakeline.dev/batch-traffic";
export const BATCH_PREVIEW = "wakeline.dev/batch-preview";
export const BATCH_SETTLE = "wakeline.dev/batch-settle";
export const TRAFFIC_ANNOTATIONS = [BATCH_ROUTE, BATCH_TRAFFIC, BATCH_PREVIEW, BATCH_SETTLE];

const GATEWAY_API = "gateway.networking.k8s.io/v1";
export const ROUTE_KINDS = ["HTTPRoute", "GRPCRoute"].map((kind) => namespacedResource(GATEWAY_API, kind));
export const BACKEND_TLS_POLICY = namespacedResource(GATEWAY_API, "BackendTLSPolicy");
export const ENDPOINT_SLICE = namespacedResource("discovery.k8s.io/v1", "EndpointSlice");

/** On an EndpointSlice. */
export const SERVICE_NAME = "kubernetes.io/service-name";

/** On a route or Service whose rules or selector a release has changed for the time being. It records what to undo. */
export const LOAN = ownAnnotation(RECORD, "traffic");

/** On a Service that selects the new pods: the release that made it. */
export const CANARY_FOR = "wakeline.dev/canary-for";

/** On a release: a copy of the status fields that must survive pruning by the CRD, or a restore from backup. */
export const STATUS_COPY = ownAnnotation(RECORD, "release");

/** On a labelled workload: digests of the templates that it ran before the stable one, oldest first. */
export const EARLIER_TEMPLATES = "wakeline.dev/earlier-templates";

/** The annotations that a workload has only while it is held. */
export const HOLD_ANNOTATIONS = [RELEASE_CONTROL, RELEASE_HOLD, SAVED_STRATEGY, EXTRA_STATUS];

export const isBatched = (object: Manifest): boolean =>
  object.metadata.labels?.[RELEASE_LABEL] === BATCHED[RELEASE_LABEL];

const claimSchema = z.object({ name: z.string(), uid: z.string() });

/** The release that has claimed the workload. */
export const claimOf = (workload: Manifest): z.infer<typeof claimSchema> | undefined =>
  jsonAnnotation(claimSchema, workload, RELEASE_CONTROL);

export const claimBy = (release: Live): Record<string, string> => ({
  [RELEASE_CONTROL]: stringify(blockingReference(release)),
});

/** The name of the release for which a new template was held. */
export const holderOf = (workload: Manifest): string | undefined =>
  jsonAnnotation(z.object({ rolloutName: z.string() }), workload, RELEASE_HOLD)?.rolloutName;

/**
 * The release's name for a hold. It derives from the old `resourceVersion`, so retries of an update get the same name.
 */
export function holdName({ metadata: { name = "", uid, resourceVersion } }: Manifest): string {
  const stem = name.slice(0, 50).replace(/[^a-z0-9]+$/, "");
  return `${stem}-${digest({ uid, resourceVersion }, 8)}`;
}

/** `asked` is the `paused` or the partition that the update set, and that the hold overwrote. */
export const newHold = (workload: Manifest, asked?: Json): Record<string, string> => ({
  [RELEASE_HOLD]: stringify({ rolloutName: holdName(workload), asked }),
});

/** A pod template without the label that tells ReplicaSets apart, and without the nulls that servers write. */
export function templateOf(workload: Manifest): JsonObject {
  const template = mergePatch({}, objectAt(workload, "spec", "template"));
  return mergePatch(template, { metadata: { labels: { [TEMPLATE_HASH]: null } } });
}

export const templateDigest = (workload: Manifest): string => digest(templateOf(workload), 10);

/** On a release that has stopped without promoting: the workload's `templateDigest` at that time. */
export const STOPPED_TEMPLATE = ownAnnotation(RECORD, "stopped-template");

/** Whether the release's failure concerns the current template. It may not have seen a newer template yet. */
export function hasStoppedAt(release: Manifest, workload: Manifest): boolean {
  const present = templateDigest(workload);
  return (annotationOf(release, STOPPED_TEMPLATE) ?? present) === present;
}

export function isHeldByRelease(workload: Manifest): boolean {
  return Boolean(annotationOf(workload, RELEASE_CONTROL) || annotationOf(workload, RELEASE_HOLD));
}

/** The reason of a release that waits for a person. */
export const AWAITING_PROMOTION = "AwaitingPromotion";

/** The reason of a release whose gates have not passed yet. */
export const MEASURING = "Measuring";

/** The reasons of a release that has halted. */
export const BATCH_TIMED_OUT = "BatchTimedOut";
export const GATE_FAILED = "GateFailed";

export const releaseStatusCommand = (
  { namespace, name }: { namespace?: string; name?: string },
  cluster: string,
): string => `wakeline release status batchrelease/${name} -n ${namespace} --cluster ${cluster} --no-watch`;
