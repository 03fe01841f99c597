import { REPLICAS } from "../../core/objects/autoscaled.ts";
import { withoutBookkeeping } from "../../core/objects/bookkeeping.ts";
import { findCondition } from "../../core/objects/conditions.ts";
import { type FieldSet, fieldRecordsOf, fieldSteps, unionOf } from "../../core/objects/field-sets.ts";
import { annotationOf, type Key, keyFor, type Live } from "../../core/objects/object.ts";
import { clusterResource, kinds, namespacedResource, type Resource } from "../../core/objects/resources.ts";
import { rolloutSelector, stampOf } from "../../core/objects/rollout-metadata.ts";
import { hasLabel } from "../../core/objects/selector.ts";
import { APPLIED, isPaused } from "../../core/objects/well-known.ts";
import { isGenerationObserved, isRollingWorkload } from "../../core/objects/workload.ts";
import { at, digest, isObject, type Json, listAt, textAt, without } from "../../core/values/json.ts";
import type { Pass } from "../../sdk/contract.ts";
import type { Interest, Polling, Watch } from "../../sdk/module.ts";
import { isRefreshed } from "../../sdk/refresh.ts";
import { sourceInterests } from "../../sdk/source-interests.ts";
import { BATCH_RELEASE, MEASURING, STOPPED_TEMPLATE } from "../releases/names.ts";
import { RELOAD } from "../reloads/names.ts";
import { AWAITING_STACKS, dependenciesOf, holdsCopies, STACK, STACK_LABEL, STACKS_MANAGER } from "./names.ts";
import { selectorOf } from "./ownership.ts";
import { copyWatch } from "./rollout/standing.ts";

/** These kinds are secret or large, so only their metadata is watched. */
const CONTENT_UNSEEN = [kinds.Secret, kinds.ConfigMap, kinds.CustomResourceDefinition];

/** Limits `status.watched`, because each entry starts a watch and anyone who may write the status can add entries. */
const MOST_WATCHED = 200;

const FIRST_POLL_MS = 3000;
/** This many polls cover the ten minutes after which a Deployment itself reports that it is stuck. */
const MOST_POLLS = 8;
/** A new object with no status counts as ready. These polls give its controller a minute to report otherwise. */
const POLLS_WHEN_READY = 5;

/** The annotations that matter to a Stack's controller, such as a pause or a release's hold. */
const OUR_ANNOTATIONS = /^(wakeline\.dev|[a-z.]*rollouts\.kruise\.io)\//;

const ourFields = (child: Live): FieldSet =>
  unionOf(fieldRecordsOf(child).flatMap(({ manager, fields }) => (manager.startsWith(STACKS_MANAGER) ? [fields] : [])));

/**
 * The part of an object's metadata whose change wakes the Stack. Other tools' annotations are left out. An edit of an
 * annotation that we set still shows, because it removes that annotation from our managed fields.
 */
function metadataRead(child: Live): Json {
  const { annotations = {}, deletionTimestamp } = child.metadata;
  const ours = Object.entries(annotations).filter(([name]) => OUR_ANNOTATIONS.test(name));
  const digests = [annotations[APPLIED] ?? null, withoutBookkeeping(Object.fromEntries(ours))];
  const set = fieldRecordsOf(child).length > 0 ? ourFields(child) : withoutBookkeeping(annotations);
  return [digests, set, deletionTimestamp ?? null];
}

/** Detects a change of content from metadata alone: it shows in the `managedFields` entry of whoever made it. */
function unseenRead(child: Live): Json {
  const records = fieldRecordsOf(child);
  if (records.length === 0) return child.metadata.resourceVersion;
  const writers = records.filter(({ fields }) => Object.keys(fields).some((step) => step !== "f:metadata"));
  return [metadataRead(child), writers.map(({ stored }) => stored)];
}

const hasOthersSize = (child: Live): boolean =>
  fieldRecordsOf(child).length > 0 && at(ourFields(child), ...fieldSteps(...REPLICAS)) === undefined;

function contentRead(child: Live, readinessOf: Pass["readinessOf"]): Json {
  const spec = isObject(child.spec) && hasOthersSize(child) ? without(child.spec, "replicas") : child.spec;
  const { state, reason, message } = readinessOf(child);
  const health = state === "ready" ? [state] : [state, reason, message];
  return [metadataRead(child), { ...without(child, "metadata", "status"), spec }, health];
}

/**
 * Whether a workload's change is probably transient. Its generation rises when an autoscaler resizes it, and a
 * Deployment's also with any annotation. Its controller then catches up, and new pods usually start with no need for a
 * reconcile. A pod that fails without such a change counts at once.
 */
function isPassing(child: Live, wasPassing: boolean): boolean {
  return isRollingWorkload(child) && (wasPassing || !isGenerationObserved(child));
}

const isJustCreated = (child: Live): boolean =>
  isRollingWorkload(child) && child.metadata.generation === 1 && !isGenerationObserved(child);

function childWatch(resource: Resource, hasOwnCheck: boolean): Watch {
  const watch = { resource, selector: hasLabel(STACK_LABEL) };
  if (CONTENT_UNSEEN.some(({ group, plural }) => group === resource.group && plural === resource.plural)) {
    // Wake on every change of a CRD. Its readiness is in its status, and `managedFields` does not change when one
    // condition follows another within a second.
    const isCrd = resource.plural === kinds.CustomResourceDefinition.plural;
    return { ...watch, metadataOnly: true, reads: isCrd ? undefined : unseenRead };
  }
  if (!hasOwnCheck) return { ...watch, reads: contentRead, isPassing, isJustCreated };
  return {
    ...watch,
    variant: "status",
    reads: (child, readinessOf) => [contentRead(child, readinessOf), child.status ?? null],
  };
}

function childInterests(stack: Live): Interest[] {
  const rollout = holdsCopies(stack) ? stampOf(stack)?.rollout : undefined;
  const checked = listAt(stack, "spec", "healthChecks").map((check) => at(check, "kind"));
  return listAt(stack, "status", "watched")
    .slice(0, MOST_WATCHED)
    .flatMap((item): Interest[] => {
      const [apiVersion, kind, plural] = ["apiVersion", "kind", "plural"].map((field) => textAt(item, field));
      if (!apiVersion || !kind || !plural) return [];
      const resource = (at(item, "namespaced") ? namespacedResource : clusterResource)(apiVersion, kind, plural);
      const listed = listAt(item, "namespaces").map(String);
      const namespaces = listed.length > 0 ? listed : [resource.namespaced ? stack.metadata.namespace : undefined];
      const watch = rollout ? copyWatch(resource) : childWatch(resource, checked.includes(kind));
      return namespaces.map((namespace) => ({
        group: resource.group,
        kind,
        namespace,
        selector: rollout ? rolloutSelector(rollout) : selectorOf(stack),
        watch,
        isEarly: rollout ? undefined : true,
      }));
    });
}

const DEPENDENCIES: Watch = {
  resource: STACK,
  variant: "dependency",
  reads: (stack, readinessOf) => {
    const { state, reason } = readinessOf(stack);
    const revisions = [
      ...["applied", "appliedSecrets"].map((field) => at(stack, "status", field) ?? null),
      stampOf(stack)?.revision ?? null,
    ];
    return [state, reason, dependenciesOf(stack), revisions, isPaused(stack)];
  },
};

const RELEASES: Watch = {
  resource: BATCH_RELEASE,
  variant: "release",
  reads: (release, readinessOf) => {
    const { state, reason, message } = readinessOf(release);
    return [state === "failed", reason === MEASURING && message, annotationOf(release, STOPPED_TEMPLATE) ?? null];
  },
};

const RELOADS: Watch = {
  resource: RELOAD,
  variant: "awaited",
  reads: (reload, readinessOf) => [readinessOf(reload), isRefreshed(reload)],
};

/**
 * A key for any CRD of the group. A CRD is named `<plural>.<group>`, and a Stack does not know a missing kind's plural.
 */
const groupKey = (group: string): Key => keyFor(kinds.CustomResourceDefinition, undefined, `*.${group}`);

const ARRIVALS: Watch = {
  resource: kinds.CustomResourceDefinition,
  metadataOnly: true,
  concerns: ({ metadata: { name } }) => [groupKey(name.slice(name.indexOf(".") + 1))],
};

/** The Secrets and ConfigMaps from which the Stack reads decryption keys and Helm values. */
function inputInterests({ metadata: { namespace }, spec }: Live): Interest[] {
  const layers = listAt(spec, "sources").flatMap((entry) => [at(entry, "helm"), ...listAt(entry, "helm", "overrides")]);
  const named = [
    { kind: "Secret", name: at(spec, "decryption", "secret") },
    ...layers.flatMap((layer) => listAt(layer, "valuesFrom")),
  ];
  return named.flatMap((item) => {
    const name = textAt(item, "name");
    return name ? keyFor(at(item, "kind") === "Secret" ? kinds.Secret : kinds.ConfigMap, namespace, name) : [];
  });
}

export function stackInterests(stack: Live): Interest[] {
  const releases = listAt(stack, "status", "releases").map((item) =>
    keyFor(BATCH_RELEASE, textAt(item, "namespace"), textAt(item, "name") ?? ""),
  );
  const rollout = stampOf(stack)?.rollout;
  const awaitsOthers = rollout !== undefined && findCondition(stack.status, "Ready")?.reason === AWAITING_STACKS;
  return [
    ...sourceInterests(stack),
    ...inputInterests(stack),
    ...childInterests(stack),
    ...(awaitsOthers ? [{ ...STACK, selector: rolloutSelector(rollout), watch: DEPENDENCIES }] : []),
    ...dependenciesOf(stack).map((key) => ({ ...key, watch: DEPENDENCIES })),
    ...listAt(stack, "status", "reloads").map((namespace) => ({
      ...RELOAD,
      namespace: String(namespace),
      watch: RELOADS,
    })),
    ...releases.map((key) => ({ ...key, watch: RELEASES })),
    ...listAt(stack, "status", "missingGroups").map((group) => ({ ...groupKey(String(group)), watch: ARRIVALS })),
  ];
}

/**
 * Polls for what no watch shows: why a pod does not start, the sources of a dependency, and objects of a kind that the
 * forwarder may not watch.
 */
export function stackPolling({ metadata, status }: Live): Polling | undefined {
  const { reason, lastTransitionTime } = findCondition(status, "Ready") ?? {};
  const isBlind = listAt(status, "unwatched").length > 0;
  const isReady = reason === "RolledOut";
  if (
    isReady ? !isBlind : !["Progressing", "RolloutFailed", "DependencyNotReady", AWAITING_STACKS].includes(reason ?? "")
  )
    return undefined;
  const cause = digest(
    [metadata.generation, at(status, "applied"), at(status, "checked"), reason, lastTransitionTime].map(
      (part) => part ?? null,
    ),
  );
  return { cause, firstMs: FIRST_POLL_MS, mostLooks: isReady ? POLLS_WHEN_READY : isBlind ? undefined : MOST_POLLS };
}
