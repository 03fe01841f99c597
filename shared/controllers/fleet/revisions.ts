import { type Bundle, type BundleRef, bundleOf, digestsOf, filesOfBundle } from "../../core/objects/bundle.ts";
import { type Key, keyFor, keyOf, type Live } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { SYSTEM_NAMESPACE } from "../../core/objects/well-known.ts";
import { parseJson, stringify } from "../../core/values/json.ts";
import { BundleStore, digestOfPart, readParts, type Shelf } from "../../sdk/bundle-store.ts";
import type { Cluster, Random } from "../../sdk/contract.ts";
import { failureOf } from "../../sdk/failures.ts";
import { inParallel } from "../../sdk/parallel.ts";
import { earlierParts, revisionFromParts } from "./migration.ts";
import {
  type Content,
  contentDigest,
  holdsSecrets,
  type Packed,
  packContent,
  type Revision,
  revisionSchema,
} from "./revision.ts";
import type { HistoryEntry } from "./schema.ts";
import type { Offered } from "./steering.ts";

// Stores a rollout's revisions in Secrets on the hub, so that a rollback need not edit the spec, which GitOps would
// revert. Each revision is a bundle that names the bundles of its files.

// The label that names the rollout on its revisions' Secrets.
//
// These Secrets have no owner reference. A restored rollout has a new uid, so Kubernetes would garbage-collect them. A
// finalizer deletes them instead, but it cannot see whether the rollout was deleted with `--cascade=orphan`. So one
// empty Secret, the "witness", is owned by the rollout. An orphaning deletion removes that owner reference.

const REVISION_OF = "wakeline.dev/revision-of";

const shelfOf = ({ metadata }: Live): Shelf => ({ namespace: SYSTEM_NAMESPACE, stem: `${metadata.name}.revision` });

const witnessOf = (rollout: Live): Key => keyFor(kinds.Secret, SYSTEM_NAMESPACE, `${shelfOf(rollout).stem}-witness`);

export async function deleteRevisions(rollout: Live, hub: Cluster): Promise<void> {
  if (rollout.metadata.finalizers?.includes("orphan")) return;
  const store = await BundleStore.open(hub, { [REVISION_OF]: rollout.metadata.name });
  const witness = store.find(witnessOf(rollout));
  if (witness && !witness.metadata.ownerReferences?.length) return;
  const { namespace, stem } = shelfOf(rollout);
  await store.remove(({ metadata }) => metadata.namespace === namespace && metadata.name.startsWith(stem));
}

export function revisionIn(bundle: Bundle | undefined): Revision | undefined {
  const [file] = bundle ? filesOfBundle(bundle) : [];
  return file && revisionSchema.safeParse(parseJson(Buffer.from(file.bytes).toString())).data;
}

/** Identifies a bundle by all of its layers. The digest alone is ambiguous: the top layer has the same one. */
const idOfBundle = (ref: BundleRef): string => digestsOf(ref).join();

/** The stored revisions of one rollout. Each revision and bundle is read once, and then cached. */
export class RevisionStore {
  private readonly revisions = new Map<string, Promise<Revision | undefined>>();
  private readonly bundles = new Map<string, Promise<Bundle | undefined>>();

  private constructor(
    private readonly hub: Cluster,
    private readonly store: BundleStore,
    private readonly shelf: Shelf,
  ) {}

  static async open(hub: Cluster, owner: Live): Promise<RevisionStore> {
    const [shelf, witness] = [shelfOf(owner), witnessOf(owner)];
    const ownerOf = (name: string): Live | undefined => (name === witness.name ? owner : undefined);
    const store = await BundleStore.open(hub, { [REVISION_OF]: owner.metadata.name }, { ...shelf, ownerOf });
    // Ignore a failure to write the witness. Orders need no new storage, so a full quota must not stop them.
    if (store.secrets.length > 0 && !store.find(witness)) await store.write(witness, {}).catch(failureOf);
    return new RevisionStore(hub, store, shelf);
  }

  /** The digests of all that is stored. */
  digests(): Set<string> {
    return new Set(this.store.secrets.flatMap((secret) => digestOfPart(secret) ?? []));
  }

  /** `undefined` if its Secrets are gone. */
  revision(entry: HistoryEntry | undefined): Promise<Revision | undefined> {
    if (!entry) return Promise.resolve(undefined);
    const id = entry.bundle?.digest ?? entry.revision;
    const read = this.revisions.get(id) ?? this.read(entry);
    this.revisions.set(id, read);
    return read;
  }

  bundle(ref: BundleRef): Promise<Bundle | undefined> {
    const read = this.bundles.get(idOfBundle(ref)) ?? this.store.read(this.shelf, ref);
    this.bundles.set(idOfBundle(ref), read);
    return read;
  }

  async isWhole(entry: HistoryEntry | undefined): Promise<boolean> {
    const revision = await this.revision(entry);
    return (
      revision !== undefined && (!entry?.bundle || refsOf(revision).every((ref) => this.store.has(this.shelf, ref)))
    );
  }

  /** Whether `content` is what the revision holds. */
  async holds(entry: HistoryEntry | undefined, content: Content): Promise<boolean> {
    const revision = await this.revision(entry);
    if (revision) return revision.content === contentDigest(content, revision.key);
    return entry?.revision.endsWith(`-${contentDigest(content, "")}`) ?? false;
  }

  /**
   * Stores all of the content or none of it. It reuses the latest revision's key, so that equal files are stored once.
   */
  async save(content: Content, latest: HistoryEntry | undefined, random: Random): Promise<Offered> {
    const before = await this.revision(latest);
    const key = holdsSecrets(content) ? before?.key || Buffer.from(random(32)).toString("base64") : "";
    const earlier = latest?.bundle && before?.key === key ? await this.packed(before) : undefined;
    const { revision, bundles } = packContent(content, key, earlier);
    const bundle = bundleOf(
      [{ path: "revision.json", bytes: Buffer.from(stringify(revision)), confidential: true }],
      key,
    );
    await this.store.put([...bundles, bundle].map((one) => ({ shelf: this.shelf, bundle: one })));
    this.revisions.set(bundle.ref.digest, Promise.resolve(revision));
    this.remember(bundles);
    const mayBeSame = latest !== undefined && !before && (key !== "" || !latest.bundle);
    return { content: revision.content, bundle: bundle.ref, mayBeSame };
  }

  /** Deletes what none of the kept revisions needs. */
  async keepOnly(kept: readonly HistoryEntry[]): Promise<void> {
    const needed = await inParallel(kept, async (entry) => {
      if (!entry.bundle) return earlierParts(this.store.secrets, entry.revision)?.map(digestOfPart) ?? [];
      return [entry.bundle, ...refsOf(await this.revision(entry))].flatMap(digestsOf);
    });
    const digests = new Set(needed.flat());
    await this.store.remove((secret) => digestOfPart(secret) !== undefined && !digests.has(digestOfPart(secret)));
  }

  /** The revision together with those of its bundles that still exist. */
  private async packed(revision: Revision): Promise<Packed> {
    const bundles = await inParallel(refsOf(revision), (ref) => this.bundle(ref));
    return { revision, bundles: bundles.flatMap((bundle) => bundle ?? []) };
  }

  private remember(bundles: readonly Bundle[]): void {
    for (const bundle of bundles) this.bundles.set(idOfBundle(bundle.ref), Promise.resolve(bundle));
  }

  private async read(entry: HistoryEntry): Promise<Revision | undefined> {
    if (entry.bundle) return revisionIn(await this.bundle(entry.bundle));
    const keys = earlierParts(this.store.secrets, entry.revision)?.map(keyOf);
    const parts = keys && (await readParts(this.hub, keys));
    const packed = parts && revisionFromParts(parts);
    this.remember(packed?.bundles ?? []);
    return packed?.revision;
  }
}

export const refsOf = (revision: Revision | undefined): BundleRef[] =>
  [...(revision?.stacks ?? []).flatMap(({ sources }) => sources.map(({ bundle }) => bundle)), revision?.given].filter(
    (ref) => ref !== undefined,
  );
