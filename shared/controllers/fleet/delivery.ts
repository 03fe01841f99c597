import type { Bundle, BundleRef } from "../../core/objects/bundle.ts";
import { apiVersionOf, describe, formatKey, idOf, type Key, keyOf, type Live } from "../../core/objects/object.ts";
import { PENDING } from "../../core/objects/readiness.ts";
import { rolloutSelector, stampOf } from "../../core/objects/rollout-metadata.ts";
import { at, type JsonObject, listAt, objectAt } from "../../core/values/json.ts";
import { firstFew } from "../../core/values/text.ts";
import { BundleStore, digestOfPart, pinnedShelf } from "../../sdk/bundle-store.ts";
import type { Cluster, Pass } from "../../sdk/contract.ts";
import { accepted, PassFailure } from "../../sdk/failures.ts";
import { annotate } from "../../sdk/metadata-writes.ts";
import { allOf, inParallel } from "../../sdk/parallel.ts";
import { isRefreshed, REFRESH } from "../../sdk/refresh.ts";
import { SKIPS_WINDOWS } from "../restarts/names.ts";
import { AWAITING_STACKS, holdsCopies, isPinned, pinnedDigests, STACK } from "../stacks/names.ts";
import {
  type Copy,
  checkOwnership,
  copyOf,
  driftOf,
  markLeftBehind,
  pruneCopies,
  writeCopy,
} from "../stacks/rollout/copies.ts";
import { removeEarlierPackages } from "./migration.ts";
import { lostRevision, sourcesStackOf } from "./names.ts";
import type { Revision } from "./revision.ts";

// Writing a revision to a member's API server: its bundles, and then the Stacks that pin them.

/** A shipment is a revision together with the settings for delivering it to a member. */
export type Shipment = {
  rollout: string;
  revision: string;
  isRollback: boolean;
  /** Lets the Stacks notice when new labels take their cluster out of the rollout. */
  placement?: string;
  /** `undefined` if the hub no longer has the revision's Secrets. */
  content: Revision | undefined;
  bundle: (ref: BundleRef) => Promise<Bundle | undefined>;
  /**
   * The bundle digests of all revisions in the history. Members keep these, so that a rollback needs no new storage.
   */
  kept: ReadonlySet<string>;
  prunes: boolean;
  repairs: boolean;
  /** Reloads that the revision causes do not wait for a window. */
  skipsWindows?: boolean;
  /** The names of the hub's other rollouts. Set only if this rollout adopts existing objects. */
  rivals?: string[];
  /** Set if a person has asked to refresh the rollout. The request is passed on to each Stack that has failed. */
  refresh?: string;
  readinessOf: Pass["readinessOf"];
  /** The member has been ready with this revision. */
  wasConfirmed?: boolean;
  /** Only check the member. Changes that someone made there are left alone, unless the rollout repairs drift. */
  onlyChecks?: boolean;
  /** The member's wave has not started, so nothing at all is written. */
  onlyReads?: boolean;
};

/** A label on the bundle Secrets in a member. Its value names the rollout that wrote them. */
export const BUNDLE_OF = "wakeline.dev/bundle-of";

const MOST_LEFT_BEHIND = 20;

/** The Ready reasons which show that the Stack for the rollout's own `sources` has written its objects. */
const HAS_WRITTEN = ["RolledOut", "Progressing", "RolloutFailed", "Paused", AWAITING_STACKS];

type StackCopy = Copy & { bundles: BundleRef[] };

/** Delivers one shipment to one member, and tracks the state of the member's Stacks while it does so. */
export class Delivery {
  private constructor(
    private readonly cluster: Cluster,
    private readonly shipment: Shipment,
    private readonly store: BundleStore,
    /** The Stack of the rollout's own `sources` comes first. */
    private readonly copies: StackCopy[],
    /** The Stacks that the hub wrote for earlier revisions, and that this one lacks. */
    private left: Live[],
  ) {}

  static async open(cluster: Cluster, shipment: Shipment, content: Revision): Promise<Delivery> {
    const { rollout, revision, prunes, rivals, wasConfirmed } = shipment;
    const [listed, store] = await allOf([
      cluster.list({ ...STACK, selector: rolloutSelector(rollout) }),
      BundleStore.open(cluster, { [BUNDLE_OF]: rollout }),
    ]);
    const present = new Map(listed.map((live) => [idOf(live), live]));
    const copyFor = async (
      { name, namespace }: Pick<Key, "name" | "namespace">,
      spec: JsonObject,
      pinned: Revision["stacks"][number]["sources"],
    ): Promise<StackCopy> => {
      const sources =
        pinned.length > 0 ? pinned.map(({ bundle, fields }) => ({ bundle, ...fields })) : [{ objects: [] }];
      const given = {
        apiVersion: apiVersionOf(STACK),
        kind: STACK.kind,
        metadata: { name, namespace },
        spec: { ...spec, sources },
      };
      const live = present.get(idOf(given)) ?? (await cluster.get(keyOf(given)));
      return {
        ...copyOf(given, live, { ...shipment, stackCount: content.stackCount }),
        bundles: pinned.map(({ bundle }) => bundle),
      };
    };
    const holder = present.get(formatKey(sourcesStackOf(rollout)));
    const before = objectAt(holder, "spec", "copies");
    const wasReady = holder ? before.revision === revision && before.wasReady : wasConfirmed;
    const terms = { revision, prune: prunes || undefined, rivals, wasReady: wasReady || undefined };
    // If `sources` was removed from the rollout, its Stack stays for as long as it still owns objects.
    const own =
      content.given || holder
        ? [await copyFor(sourcesStackOf(rollout), { copies: terms }, content.given ? [{ bundle: content.given }] : [])]
        : [];
    const copies = [
      ...own,
      ...(await inParallel(content.stacks, (stack) => copyFor(stack, stack.spec, stack.sources))),
    ];
    const wanted = new Set(copies.map(({ object }) => idOf(object)));
    const left = listed.filter(
      (live) => !wanted.has(idOf(live)) && (isPinned(live) || own.length === 0) && !live.metadata.deletionTimestamp,
    );
    return new Delivery(cluster, shipment, store, copies, left);
  }

  get stacks(): Live[] {
    return this.copies.flatMap(({ live }) => live ?? []);
  }

  get leftBehind(): string[] {
    const others = this.stacks.flatMap((stack) => listAt(stack, "status", "leftBehind").map(String));
    return [...firstFew(this.left.map(describe), MOST_LEFT_BEHIND), ...others];
  }

  /** Lists the Stacks that someone has changed in the member, each with a message. */
  drifts(): { stack: string; message: string }[] {
    return this.copies.flatMap((copy) => {
      const { live, object, bundles } = copy;
      // A deleted Stack for the rollout's own `sources` is not drift, and is created again silently. That changes
      // nothing by itself, and the new Stack reports any drift of its objects.
      if (!live && holdsCopies(object)) return [];
      const { reason, message } = live ? this.shipment.readinessOf(live) : { reason: "", message: "" };
      const stack = `${object.metadata.namespace}/${object.metadata.name}`;
      const pinnedThere = bundles.filter(({ digest }) => live && pinnedDigests(live).includes(digest));
      if (pinnedThere.some((bundle) => !this.store.has(pinnedShelf(object.metadata), bundle)))
        return { stack, message: `the bundle of ${describe(object)} was deleted` };
      const drift = driftOf(copy, this.cluster) ?? (reason === "Drifted" ? message : undefined);
      return drift === undefined ? [] : { stack, message: drift };
    });
  }

  /**
   * Writes the Stack for the rollout's own `sources` first, since the other Stacks' pods may need its objects. The
   * others wait until it has written them, unless `waits` is false, as in a preview.
   */
  async write({ onlyChecks = false, waits = true }): Promise<void> {
    const { rivals, isRollback, readinessOf } = this.shipment;
    checkOwnership(this.copies, rivals);
    this.left = await inParallel(this.left, (live) => markLeftBehind(this.cluster, live));
    await this.createNamespaces();
    const own = this.copies.filter(({ object }) => holdsCopies(object));
    await this.writeAll(own, onlyChecks);
    const reasons = own.map(({ live }) => (live ? readinessOf(live).reason : PENDING));
    // A rollback waits only while that Stack is pending. It does not wait for a failure there to be fixed.
    if (waits && reasons.some((reason) => (isRollback ? reason === PENDING : !HAS_WRITTEN.includes(reason)))) return;
    await this.writeAll(
      this.copies.filter((copy) => !own.includes(copy)),
      onlyChecks,
    );
  }

  /** Prunes the Stacks and bundles that are no longer needed. Call it once the member is ready with the revision. */
  async tidy(): Promise<void> {
    const { rollout, prunes, kept } = this.shipment;
    const staying = prunes ? await pruneCopies(this.cluster, this.left, rollout) : this.left;
    const pruned = this.left.filter((live) => !staying.includes(live));
    await inParallel(pruned, (live) => removeEarlierPackages(this.cluster, live));
    this.left = staying;
    const spent = this.stacks.filter(
      (stack) => holdsCopies(stack) && !isPinned(stack) && !at(stack, "status", "leftBehind"),
    );
    await pruneCopies(this.cluster, spent, rollout);
    const needed = new Set([...kept, ...[...this.stacks, ...staying].flatMap(pinnedDigests)]);
    await this.store.remove((secret) => !needed.has(digestOfPart(secret) ?? ""));
  }

  private async createNamespaces(): Promise<void> {
    const homeless = new Set(
      this.copies.flatMap(({ live, object }) => (live ? [] : (object.metadata.namespace ?? []))),
    );
    await inParallel([...homeless], async (name) => {
      const object = { apiVersion: "v1", kind: "Namespace", metadata: { name } };
      if (!(await this.cluster.get(keyOf(object), { metadataOnly: true })))
        accepted(await this.cluster.write({ do: "create", object }));
    });
  }

  private async writeAll(copies: StackCopy[], onlyChecks: boolean): Promise<void> {
    const needed = copies.flatMap(({ object, bundles }) =>
      bundles.map((ref) => ({ shelf: pinnedShelf(object.metadata), ref })),
    );
    const missing = await inParallel(needed, async ({ shelf, ref }) => {
      if (this.store.has(shelf, ref)) return [];
      const bundle = await this.shipment.bundle(ref);
      if (!bundle)
        throw new PassFailure({ reason: "RevisionLost", message: lostRevision(this.shipment.revision), stalled: true });
      return [{ shelf, bundle }];
    });
    await this.store.put(missing.flat());
    await inParallel(copies, async (copy) => {
      const before = copy.live && (await this.askAgain(copy.live, onlyChecks));
      copy.live = await writeCopy(this.cluster, { ...copy, live: before });
      if (this.shipment.skipsWindows && !onlyChecks)
        copy.live = await annotate(this.cluster, copy.live, { [SKIPS_WINDOWS]: this.shipment.revision });
      if (before && isPinned(copy.live)) await removeEarlierPackages(this.cluster, before);
    });
  }

  /**
   * Asks a failed Stack to refresh when its failure may be out of date. That is so when there is a new revision, when a
   * person has asked for a refresh, or when drift is being repaired.
   */
  private askAgain(stack: Live, onlyChecks: boolean): Promise<Live> | Live {
    const { revision, refresh, readinessOf } = this.shipment;
    const { state, reason } = readinessOf(stack);
    if (state !== "failed" || !isRefreshed(stack)) return stack;
    const isDue = reason === "Drifted" ? !onlyChecks : stampOf(stack)?.revision !== revision;
    const request = isDue ? stack.metadata.resourceVersion : reason === "Drifted" ? undefined : refresh;
    return request === undefined ? stack : annotate(this.cluster, stack, { [REFRESH]: request });
  }
}
