import { type Bundle, type BundleRef, isIntact, layersOf, partName } from "../core/objects/bundle.ts";
import {
  controllerReference,
  describe,
  formatKey,
  isControlledBy,
  type Key,
  keyFor,
  type Labels,
  type Live,
  patched,
} from "../core/objects/object.ts";
import { kinds } from "../core/objects/resources.ts";
import { selects } from "../core/objects/selector.ts";
import { groupBy } from "../core/values/groups.ts";
import { type JsonObject, textAt } from "../core/values/json.ts";
import { applyChild } from "./children.ts";
import type { Cluster, Reader } from "./contract.ts";
import { accepted, Interrupt, PassFailure, StaleRead } from "./failures.ts";
import { deleteSet } from "./object-set.ts";
import { inParallel } from "./parallel.ts";

// Stores bundles, which are packed sets of files, in a cluster. Each layer of a bundle is split into parts, and each
// part is an immutable Secret named `<stem>-<digest>-<part>`.

/** A shelf is a place to store bundles: a namespace, and a `stem` that is the prefix of the Secrets' names. */
export type Shelf = { namespace: string; stem: string };

/**
 * The shelf that a store manages. `ownerOf` gives the owner of the Secret with that name, if it has one. The garbage
 * collector deletes the Secret with its owner.
 */
type Home = Shelf & { ownerOf: (name: string) => Live | undefined; onlyReads?: boolean };

const CHUNK_KEY = "bundle";

/** The shelf for the bundles that a subject's `spec.sources` pins by digest. */
export const pinnedShelf = ({ name, namespace = "" }: { name?: string; namespace?: string }): Shelf => ({
  namespace,
  stem: `${name}.bundle`,
});

export function partKeys({ namespace, stem }: Shelf, ref: BundleRef): Key[] {
  return layersOf(ref).flatMap(({ digest, parts }) =>
    Array.from({ length: parts }, (_, index) => keyFor(kinds.Secret, namespace, partName(`${stem}-${digest}`, index))),
  );
}

/** Reads a bundle's Secrets. Returns `undefined` if any is missing. */
export async function readParts(reader: Reader, keys: Key[]): Promise<Live[] | undefined> {
  const parts = await inParallel(keys, (key) => reader.get(key), 4);
  return parts.every((part) => part !== undefined) ? parts : undefined;
}

/** Assembles a bundle from its Secrets. Returns `undefined` if their content does not match `ref`. */
export function bundleIn(parts: Live[] | undefined, ref: BundleRef): Bundle | undefined {
  const bundle = parts && {
    ref,
    chunks: parts.map((part) => Buffer.from(textAt(part, "data", CHUNK_KEY) ?? "", "base64")),
  };
  return bundle && isIntact(bundle) ? bundle : undefined;
}

/** Reads and writes the bundles whose Secrets have a given set of labels. */
export class BundleStore {
  private constructor(
    private readonly cluster: Cluster,
    private readonly labels: Labels,
    private readonly home: Home | undefined,
    /** The metadata of the store's Secrets: those listed by `open`, updated by each later write. */
    public secrets: Live[],
  ) {}

  /**
   * Lists the Secrets that have `labels`. With a `home`, it keeps only those on that shelf, and points their owner
   * references at what `ownerOf` returns. This repairs them after a restore from a backup, which gives each owner a new
   * uid.
   */
  static async open(cluster: Cluster, labels: Labels, home?: Home): Promise<BundleStore> {
    const query = {
      ...kinds.Secret,
      namespace: home?.namespace,
      selector: { matchLabels: labels },
      metadataOnly: true,
    };
    const found = await cluster.list(query);
    if (!home) return new BundleStore(cluster, labels, home, found);
    const own = await inParallel(
      found.filter(({ metadata }) => metadata.name.startsWith(home.stem)),
      async (live) => {
        const owner = home.ownerOf(live.metadata.name);
        if (home.onlyReads) return live;
        if (owner ? isControlledBy(live, owner) : !live.metadata.ownerReferences?.length) return live;
        const patch = { metadata: { ownerReferences: owner ? [controllerReference(owner)] : null } };
        return accepted(await cluster.write({ do: "patch", live, patch })).live ?? live;
      },
    );
    return new BundleStore(cluster, labels, home, own);
  }

  find(key: Key): Live | undefined {
    return this.secrets.find(({ metadata }) => metadata.name === key.name && metadata.namespace === key.namespace);
  }

  has(shelf: Shelf, ref: BundleRef): boolean {
    return partKeys(shelf, ref).every((key) => this.find(key));
  }

  async read(shelf: Shelf, ref: BundleRef): Promise<Bundle | undefined> {
    return this.has(shelf, ref) ? bundleIn(await readParts(this.cluster, partKeys(shelf, ref)), ref) : undefined;
  }

  /** Stores all of the bundles or none. If the cluster refuses a part, the parts that this call created are deleted. */
  async put(bundles: readonly { shelf: Shelf; bundle: Bundle }[]): Promise<void> {
    const before = new Set(this.secrets);
    const parts = bundles.flatMap(({ shelf, bundle }) =>
      partKeys(shelf, bundle.ref).map((key, index) => ({ key, chunk: bundle.chunks[index] })),
    );
    const missing = groupBy(parts, ({ key }) => formatKey(key)).filter(([{ key }]) => !this.find(key));
    try {
      await inParallel(missing, ([{ key, chunk }]) =>
        this.write(key, { immutable: true, data: { [CHUNK_KEY]: chunk?.toString("base64") } }),
      );
    } catch (error) {
      if (!(error instanceof Interrupt)) await this.remove((secret) => !before.has(secret));
      throw error;
    }
  }

  /** Applies one Secret with the store's labels and owner. */
  async write(key: Key, content: JsonObject): Promise<void> {
    const { namespace, name } = key;
    const owner = this.home?.ownerOf(name);
    const metadata = { name, namespace, labels: this.labels, ownerReferences: owner && [controllerReference(owner)] };
    const object = patched({ apiVersion: "v1", kind: "Secret", metadata }, content);
    const live = this.find(key);
    const written = await applyChild(this.cluster, { object, live }).catch(async (error) => {
      const other = error instanceof StaleRead && !live && (await this.cluster.get(key, { metadataOnly: true }));
      if (!other || selects({ matchLabels: this.labels }, other.metadata.labels)) throw error;
      // Another owner has stored the same bundle on this shelf. The content is equal, so take the Secret over.
      if (content.immutable && Object.keys(this.labels).every((label) => other.metadata.labels?.[label]))
        return applyChild(this.cluster, { object, live: other });
      throw new PassFailure({ reason: "NotOurs", message: `${describe(object)} exists, and wakeline did not make it` });
    });
    if (written.result === "paused")
      throw new PassFailure({ reason: "Paused", message: `${describe(object)} cannot be written for now` });
    this.secrets = [...this.secrets.filter((other) => other !== live), written.live];
  }

  async remove(isUnneeded: (secret: Live) => boolean): Promise<void> {
    const unneeded = this.secrets.filter(isUnneeded);
    await deleteSet(this.cluster, unneeded);
    this.secrets = this.secrets.filter((secret) => !unneeded.includes(secret));
  }
}

/** The digest of the layer that a Secret belongs to, taken from the Secret's name. */
export const digestOfPart = ({ metadata }: Live): string | undefined => /-([0-9a-f]+)-\d{3}$/.exec(metadata.name)?.[1];
