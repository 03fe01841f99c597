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

/** A revision on its way to the members. */
export type Shipment = {
  rollout: string;
  revision: string;
  isRollback: boolean;
  /** `undefined` if the hub has lost it. */
  content: Revision | undefined;
  bundle: (ref: BundleRef) => Promise<Bundle | undefined>;
  /** The digests of the kept revisions' bundles. A member keeps those that it has, so that a return needs no room there. */
  kept: ReadonlySet<string>;
  prunes: boolean;
  repairs: boolean;
  /** No window holds the reloads that the revision causes. */
  skipsWindows?: boolean;
  /** Set if the rollout adopts: the other rollouts. */
  rivals?: string[];
  /** Set if a person has asked for a refresh: a Stack that has failed is then asked for one too. */
  refresh?: string;
  readinessOf: Pass["readinessOf"];
  /** The member has been ready with this revision. */
  wasConfirmed?: boolean;
  /** What someone has changed there stays so, unless the rollout repairs. */
  onlyChecks?: boolean;
  /** Its wave has not been opened, so nothing at all is written. */
  onlyReads?: boolean;
};

/** A label on a member's bundles: the rollout that wrote them. */
export const BUNDLE_OF = "wakeline.dev/bundle-of";

const MOST_LEFT_BEHIND = 20;

/** With these, the Stack of the rollout's own `sources` has written its objects. */
const HAS_WRITTEN = ["RolledOut", "Progressing", "RolloutFailed", "Paused", AWAITING_STACKS];

type StackCopy = Copy & { bundles: BundleRef[] };

/** One member, as a visit finds it and leaves it. */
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
    // If the rollout has lost its `sources`, that Stack stays for as long as it has objects to answer for.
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

  /** What someone has changed in the member. */
  drifts(): { stack: string; message: string }[] {
    return this.copies.flatMap((copy) => {
      const { live, object, bundles } = copy;
      // That one is made again without a word: it changes nothing by itself, and says how its objects stand.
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

  /** The rollout's own `sources` go first, since the other Stacks' pods may need them. A preview `waits` for nothing. */
  async write({ onlyChecks = false, waits = true }): Promise<void> {
    const { rivals, isRollback, readinessOf } = this.shipment;
    checkOwnership(this.copies, rivals);
    this.left = await inParallel(this.left, (live) => markLeftBehind(this.cluster, live));
    await this.createNamespaces();
    const own = this.copies.filter(({ object }) => holdsCopies(object));
    await this.writeAll(own, onlyChecks);
    const reasons = own.map(({ live }) => (live ? readinessOf(live).reason : PENDING));
    // A return does not wait for what has gone wrong there.
    if (waits && reasons.some((reason) => (isRollback ? reason === PENDING : !HAS_WRITTEN.includes(reason)))) return;
    await this.writeAll(
      this.copies.filter((copy) => !own.includes(copy)),
      onlyChecks,
    );
  }

  /** Call it once the member is ready with the revision. */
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

  /** A failure that a Stack shows may be from before what the hub knows of: a new revision, a person's mend, or a repair. */
  private askAgain(stack: Live, onlyChecks: boolean): Promise<Live> | Live {
    const { revision, refresh, readinessOf } = this.shipment;
    const { state, reason } = readinessOf(stack);
    if (state !== "failed" || !isRefreshed(stack)) return stack;
    const isDue = reason === "Drifted" ? !onlyChecks : stampOf(stack)?.revision !== revision;
    const request = isDue ? stack.metadata.resourceVersion : reason === "Drifted" ? undefined : refresh;
    return request === undefined ? stack : annotate(this.cluster, stack, { [REFRESH]: request });
  }
}
