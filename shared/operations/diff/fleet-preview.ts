import { type Difference, OverlayStore } from "../../adapters/memory/overlay-store.ts";
import { carriedKinds } from "../../controllers/fleet/carried.ts";
import { nameRevision, readContent } from "../../controllers/fleet/content.ts";
import { CREATED_BY, PACKAGED_FOR, REVISION, ROLLBACK } from "../../controllers/fleet/names.ts";
import { leftIn, prune, readCopies, type Shipment, writeCopies } from "../../controllers/fleet/visit.ts";
import { planWaves } from "../../controllers/fleet/waves.ts";
import { RELEASE_HOLD } from "../../controllers/releases/names.ts";
import { annotationOf, formatKey, formatKind, isKind, type Live, patched } from "../../core/objects/object.ts";
import { InputError, messageOf } from "../../core/values/errors.ts";
import { groupBy } from "../../core/values/groups.ts";
import { type Json, stringify } from "../../core/values/json.ts";
import { createCluster } from "../../engine/write/executor.ts";
import type { Store } from "../../engine/write/store.ts";
import type { Reader } from "../../sdk/contract.ts";
import type { Member } from "../../sdk/member.ts";
import { inParallel } from "../../sdk/parallel.ts";
import { readinessRegistry } from "../../sdk/readiness.ts";
import { reportOf } from "../rollout.ts";
import { changesOf, type ObjectChange, secretWarnings } from "./changes.ts";
import { unmarked } from "./masking.ts";
import { answer, type PreviewOptions } from "./preview.ts";

/** Clusters in which a rollout would make the same change. */
export type ClusterGroup = { clusters: string[]; changes: ObjectChange[]; failures: string[]; warnings: string[] };

export type FleetPreviewOptions = Pick<PreviewOptions, "modules" | "fleetRevision" | "now"> & {
  members: readonly Member[];
  connect: (member: Member) => Store;
  /** Only this cluster is looked at. */
  only?: string;
};

/** Each cluster holds all of its objects in memory while it is looked at. */
const CONCURRENT_PREVIEWS = 16;

/** The API server makes these up for each object, as in the labels of a new Job. */
const UID = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g;

/** Every revision changes these marks, and a hold names a release that differs in each cluster. */
function withoutMarks({ before, after, confidential }: Difference): Difference {
  const marks = {
    metadata: { annotations: { [REVISION]: null, [ROLLBACK]: null, [CREATED_BY]: null, [RELEASE_HOLD]: null } },
  };
  return { before: before && patched(before, marks), after: after && patched(after, marks), confidential };
}

/** What the hub packs for a Stack shows as that Stack's objects. */
const isPacking = ({ after }: Difference): boolean =>
  after !== undefined && annotationOf(after, PACKAGED_FOR) !== undefined;

async function previewIn(
  member: Member,
  shipment: Shipment,
  options: FleetPreviewOptions,
): Promise<Omit<ClusterGroup, "clusters">> {
  try {
    const store = new OverlayStore(options.connect(member));
    const cluster = createCluster(store, { manager: "wakeline-cli", isRehearsal: true, clusterPaused: member.paused });
    const { written } = await writeCopies(
      cluster,
      await readCopies(cluster, shipment.objects ?? [], shipment),
      shipment,
    );
    const { failures, warnings } = await answer(written, store, { ...options, member });
    if (shipment.prunes) await prune(cluster, await leftIn(cluster, shipment), shipment);
    const differences = [...store.recorded.differences.values()]
      .filter((difference) => !isPacking(difference))
      .map(withoutMarks);
    return {
      changes: changesOf(differences),
      failures: failures.map(({ key, failure }) => `${formatKey(key)}: ${failure.reason}: ${failure.message}`),
      warnings: [...warnings, ...secretWarnings(differences)],
    };
  } catch (error) {
    return { changes: [], failures: [messageOf(error)], warnings: [] };
  }
}

/** What a rollout would change in each of its clusters, in the order of its waves. `hub` has the files laid over it. */
export async function previewRollout(live: Live, hub: Reader, options: FleetPreviewOptions): Promise<ClusterGroup[]> {
  const { spec, status, readiness } = reportOf(live);
  if (!spec) throw new InputError(`FleetRollout ${live.metadata.name}: ${readiness.message}`);
  const carried = carriedKinds(options.modules);
  const content = await readContent(hub, spec, carried);
  const objects = content.objects();
  const shipment: Shipment = {
    rollout: live.metadata.name,
    revision: nameRevision(status.revision, content),
    isRollback: false,
    objects,
    kinds: carried.filter(
      ({ resource }) =>
        status.kinds?.includes(formatKind(resource)) || objects.some((object) => isKind(object, resource)),
    ),
    prunes: spec.prune ?? false,
    repairs: false,
    hub,
    readinessOf: readinessRegistry(options.modules),
  };
  const members = planWaves(spec, options.members)
    .waves.flatMap(({ clusters }) => clusters)
    .flatMap((name) => options.members.filter((member) => member.name === name && name === (options.only ?? name)));
  const previews = await inParallel(
    members,
    async (member) => ({ name: member.name, found: await previewIn(member, shipment, options) }),
    CONCURRENT_PREVIEWS,
  );
  return groupBy(previews, ({ found }) => unmarked(stringify(found as Json)).replace(UID, "")).map((group) => ({
    clusters: group.map(({ name }) => name),
    ...group[0].found,
  }));
}
