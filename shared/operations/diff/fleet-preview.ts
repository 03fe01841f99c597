import { type Difference, OverlayStore } from "../../adapters/memory/overlay-store.ts";
import { BUNDLE_OF, Delivery, type Shipment } from "../../controllers/fleet/delivery.ts";
import { resolveContent, rivalsOf } from "../../controllers/fleet/resolve.ts";
import { packContent, type Revision } from "../../controllers/fleet/revision.ts";
import { RevisionStore } from "../../controllers/fleet/revisions.ts";
import { nextRevision } from "../../controllers/fleet/steering.ts";
import { withVersions } from "../../controllers/fleet/versions.ts";
import { planWaves } from "../../controllers/fleet/waves.ts";
import { holdsCopies, isKeptOutput, isPinned, STACK } from "../../controllers/stacks/names.ts";
import { placementOf } from "../../controllers/stacks/rollout/placement.ts";
import type { BundleRef } from "../../core/objects/bundle.ts";
import { annotationOf, formatKey, idOf, isKind, type Live, patched } from "../../core/objects/object.ts";
import {
  CREATED_BY,
  PACKAGED_FOR,
  PLACEMENT,
  REVISION,
  ROLLBACK,
  STACK_COUNT,
} from "../../core/objects/rollout-metadata.ts";
import { selectorSchema, selects } from "../../core/objects/selector.ts";
import { InputError, messageOf } from "../../core/values/errors.ts";
import { groupBy } from "../../core/values/groups.ts";
import { at, type Json, listAt, stringify, textAt } from "../../core/values/json.ts";
import { timestamp } from "../../core/values/time.ts";
import { createCluster } from "../../engine/write/executor.ts";
import type { Store } from "../../engine/write/store.ts";
import { dialsOut, type Member } from "../../sdk/member.ts";
import { inParallel } from "../../sdk/parallel.ts";
import { readinessRegistry } from "../../sdk/readiness.ts";
import { REFRESH } from "../../sdk/refresh.ts";
import { reportOf } from "../rollout.ts";
import { changesOf, type ObjectChange, secretWarnings } from "./changes.ts";
import { withConsumers } from "./consumers.ts";
import { lastChecks } from "./last-checks.ts";
import { unmarked } from "./masking.ts";
import { answer, type PreviewOptions } from "./preview.ts";

/** Clusters in which a rollout would make the same change. */
export type ClusterGroup = {
  clusters: string[];
  changes: ObjectChange[];
  failures: string[];
  warnings: string[];
  /** The clusters dial out, so they could not be read or compared. */
  isUnseen?: true;
};

export type RolloutPreview = { groups: ClusterGroup[]; warnings: string[] };

export type FleetPreviewOptions = Pick<PreviewOptions, "modules" | "fleetRevision" | "now" | "outside" | "renderer"> & {
  members: readonly Member[];
  connect: (member: Member) => Store;
  /** Preview only this cluster. */
  only?: string;
  /** There is no fleet file, so `members` may lack clusters that the rollout selects. */
  isPartial?: boolean;
};

/** Limited, because each preview holds all of a cluster's objects in memory. */
const CONCURRENT_PREVIEWS = 16;

/** Uids are ignored when clusters are grouped. The API server generates them, for example in a new Job's labels. */
const UID = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g;

/** Hides the rollout's own annotations, which change with every revision. */
function withoutRolloutMetadata({ before, after, ...rest }: Difference): Difference {
  const names = [REVISION, ROLLBACK, CREATED_BY, STACK_COUNT, PLACEMENT, REFRESH];
  const annotations = Object.fromEntries(names.map((name) => [name, null]));
  // Hide a pinned bundle too, since its changes show in the Stack's objects.
  const plain = (live: Live): Live =>
    patched(live, { metadata: { annotations }, spec: isPinned(live) ? { sources: null } : undefined });
  return { before: before && plain(before), after: after && plain(after), ...rest };
}

function isPacking({ before, after }: Difference): boolean {
  const object = after ?? before;
  return (
    !object ||
    holdsCopies(object) ||
    isKeptOutput(object) ||
    Boolean(object.metadata.labels?.[BUNDLE_OF] ?? annotationOf(object, PACKAGED_FOR))
  );
}

/** Runs the finalizers of the pruned Stacks, since those may delete their objects. */
async function finalizeDeleted(store: OverlayStore, options: Parameters<typeof answer>[2]): Promise<void> {
  const deleted = [...store.recorded.differences.values()].flatMap(({ before, after }) =>
    before && !after && isKind(before, STACK) ? before : [],
  );
  for (const stack of deleted) {
    const going = await store.put(stack, patched(stack, { metadata: { deletionTimestamp: timestamp(options.now) } }));
    await answer([going as Live], store, options, (key) => formatKey(key) === idOf(stack));
    await store.put(stack, undefined);
  }
}

async function previewIn(
  member: Member,
  shipment: Shipment & { content: Revision },
  options: FleetPreviewOptions,
): Promise<Omit<ClusterGroup, "clusters">> {
  if (dialsOut(member)) return { changes: [], failures: [], warnings: [], isUnseen: true };
  try {
    const store = new OverlayStore(options.connect(member));
    const cluster = createCluster(store, { manager: "wakeline-cli", isRehearsal: true, clusterPaused: member.paused });
    const delivery = await Delivery.open(cluster, shipment, shipment.content);
    await delivery.write({ waits: false });
    const { failures, warnings } = await answer(delivery.stacks, store, { ...options, member });
    await delivery.tidy();
    await finalizeDeleted(store, { ...options, member });
    const checked = await lastChecks(store, { ...options, member });
    const differences = [...store.recorded.differences.values()]
      .filter((difference) => !isPacking(difference))
      .map(withoutRolloutMetadata);
    return {
      changes: await withConsumers(changesOf(differences), { differences, member }, store),
      failures: [...failures, ...checked.failures].map(
        ({ key, failure }) => `${formatKey(key)}: ${failure.reason}: ${failure.message}`,
      ),
      warnings: [...warnings, ...checked.warnings, ...secretWarnings(differences)],
    };
  } catch (error) {
    return { changes: [], failures: [messageOf(error)], warnings: [] };
  }
}

/** Names each override whose `clusterSelector` picks no cluster, which is most often a misspelt label. */
function idleOverrides(rollout: Live, members: readonly Member[]): string[] {
  return listAt(rollout, "spec", "stacks").flatMap((stack) =>
    [stack, ...listAt(stack, "sources").flatMap((entry) => [at(entry, "helm"), at(entry, "kustomize")])]
      .flatMap((holder) => listAt(holder, "overrides"))
      .flatMap((override) => selectorSchema.safeParse(at(override, "clusterSelector")).data ?? [])
      .filter((selector) => !members.some(({ labels }) => selects(selector, labels)))
      .map((selector) => `an override of Stack ${textAt(stack, "name")} selects no cluster: ${stringify(selector)}`),
  );
}

/** What a rollout would change in each of its clusters, in wave order. `hub` must already include the new files. */
export async function previewRollout(live: Live, hub: Store, options: FleetPreviewOptions): Promise<RolloutPreview> {
  const { spec, status, readiness } = reportOf(live);
  if (!spec) throw new InputError(`FleetRollout ${live.metadata.name}: ${readiness.message}`);
  const { content } = await resolveContent(hub, live, spec, options.modules);
  const stored = await RevisionStore.open(createCluster(hub, { manager: "wakeline-cli", ignorePause: true }), live);
  const isSame = await stored.holds(
    status.history?.find(({ revision }) => revision === status.revision),
    content,
  );
  const { revision, bundles } = packContent(content, "");
  const shipment = {
    rollout: live.metadata.name,
    revision: nextRevision(status.revision, revision.content),
    isRollback: false,
    content: revision,
    bundle: async (ref: BundleRef) => bundles.find((bundle) => bundle.ref.digest === ref.digest),
    kept: new Set<string>(),
    prunes: spec.prune ?? false,
    repairs: false,
    rivals: spec.adopt ? await rivalsOf(live.metadata.name, hub) : undefined,
    readinessOf: readinessRegistry(options.modules),
  };
  const givenUp =
    isSame && status.abandoned
      ? [
          `this is revision ${withVersions(status, status.revision)}, which was given up (${status.abandoned}) and stays out; only \`wakeline rollout retry\` would make these changes`,
        ]
      : [];
  const plan = planWaves(spec, options.members);
  const members = plan.waves
    .flatMap(({ clusters }) => clusters)
    .flatMap((name) => options.members.filter((member) => member.name === name && name === (options.only ?? name)));
  const previews = await inParallel(
    members,
    async (member) => ({
      name: member.name,
      found: await previewIn(member, { ...shipment, placement: placementOf(member.labels, spec) }, options),
    }),
    CONCURRENT_PREVIEWS,
  );
  const groups = groupBy(previews, ({ found }) => unmarked(stringify(found as Json)).replace(UID, "")).map((group) => ({
    clusters: group.map(({ name }) => name),
    ...group[0].found,
  }));
  const idle = options.isPartial ? [] : [...plan.warnings, ...idleOverrides(live, options.members)];
  return { groups, warnings: [...idle, ...givenUp] };
}
