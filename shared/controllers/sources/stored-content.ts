import { bundleOf } from "../../core/objects/bundle.ts";
import type { SourceFile } from "../../core/objects/files.ts";
import type { Live } from "../../core/objects/object.ts";
import { stringify } from "../../core/values/json.ts";
import { BundleStore, digestOfPart, type Shelf } from "../../sdk/bundle-store.ts";
import type { Cluster, Random } from "../../sdk/contract.ts";
import { Interrupt } from "../../sdk/failures.ts";
import {
  bundleRefOf,
  CONTENT_INDEX,
  CONTENT_OF,
  type ContentIndex,
  contentShelf,
  indexIn,
  indexKey,
} from "../../sdk/fetched-content.ts";

/** The Secrets that hold what a Source has fetched. */
export class StoredContent {
  /** `undefined` unless a whole version is stored. */
  index: ContentIndex | undefined;

  private constructor(
    private readonly store: BundleStore,
    private readonly shelf: Shelf,
  ) {
    const index = indexIn(store.find(indexKey(shelf)));
    this.index = index && store.has(shelf, bundleRefOf(index)) ? index : undefined;
  }

  /**
   * Call it before asking the host what is newest. A slow reconcile then cannot overwrite what a later one has fetched.
   */
  static async open(cluster: Cluster, owner: Live): Promise<StoredContent> {
    const { namespace = "", name } = owner.metadata;
    const shelf = contentShelf(namespace, name);
    return new StoredContent(
      await BundleStore.open(cluster, { [CONTENT_OF]: name }, { ...shelf, ownerOf: () => owner }),
      shelf,
    );
  }

  /**
   * Stores new content. Its digest is keyed if the files may hold a secret, since it appears in names, logs and events.
   */
  async replace(files: SourceFile[], origin: Omit<ContentIndex, "content" | "parts">, random: Random): Promise<void> {
    const isSecret = files.some(
      ({ bytes, confidential, isAside }) => confidential || isAside || Buffer.from(bytes).includes("Secret"),
    );
    const bundle = bundleOf(files, isSecret ? Buffer.from(random(32)).toString("base64") : "");
    await this.store.put([{ shelf: this.shelf, bundle }]);
    await this.writeIndex({ ...origin, content: bundle.ref.digest, parts: bundle.ref.parts }).catch(async (error) => {
      if (!(error instanceof Interrupt)) await this.tidy();
      throw error;
    });
  }

  async writeIndex(index: ContentIndex): Promise<void> {
    await this.store.write(indexKey(this.shelf), { metadata: { annotations: { [CONTENT_INDEX]: stringify(index) } } });
    this.index = index;
  }

  /** Deletes the Secrets that do not belong to the current content. */
  async tidy(): Promise<void> {
    await this.store.remove((secret) => ![undefined, this.index?.content].includes(digestOfPart(secret)));
  }
}
