import { BUNDLE_LIMIT_BYTES, bundleName, bundleOf, pack } from "../../core/objects/bundle.ts";
import {
  annotationOf,
  controllerReference,
  describe,
  isControlledBy,
  keyFor,
  type Live,
  type Manifest,
} from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { digest, stringify } from "../../core/values/json.ts";
import { applyChild } from "../../sdk/children.ts";
import type { Cluster } from "../../sdk/contract.ts";
import { accepted, PassFailure } from "../../sdk/failures.ts";
import {
  CONTENT_INDEX,
  CONTENT_OF,
  CONTENT_PART,
  type ContentIndex,
  contentIn,
  contentSelector,
  indexName,
} from "../../sdk/fetched-content.ts";
import { inParallel } from "../../sdk/parallel.ts";

/** The Secrets that hold what a Source has fetched. */
export class StoredContent {
  /** `undefined` unless a whole revision is stored. */
  index: ContentIndex | undefined;

  private constructor(
    private readonly cluster: Cluster,
    private readonly source: Live,
    private readonly secrets: Live[],
  ) {
    this.index = contentIn(secrets, source.metadata.name)?.index;
  }

  /** Call it before asking what is newest: a slow pass then cannot write over what a later one has fetched. */
  static async open(cluster: Cluster, source: Live): Promise<StoredContent> {
    const { namespace, name } = source.metadata;
    const found = await cluster.list({
      ...kinds.Secret,
      namespace,
      selector: contentSelector(name),
      metadataOnly: true,
    });
    const patch = { metadata: { ownerReferences: [controllerReference(source)] } };
    // A restore gives the Source a new uid.
    const secrets = await inParallel(
      found.filter(({ metadata }) => metadata.name.startsWith(indexName(name))),
      async (live) =>
        isControlledBy(live, source)
          ? live
          : (accepted(await cluster.write({ do: "patch", live, patch })).live ?? live),
    );
    return new StoredContent(cluster, source, secrets);
  }

  async replace(objects: Manifest[], origin: Omit<ContentIndex, "content" | "parts">): Promise<void> {
    const stem = indexName(this.source.metadata.name);
    const packed = pack(objects, { compress: true, aimBytes: BUNDLE_LIMIT_BYTES });
    const content = digest([packed.length, ...packed.map(({ bytes }) => bytes.toString("base64"))], 12);
    await inParallel(packed, (part, index) => {
      const metadata = this.metadata(bundleName(`${stem}-${content}`, index), { [CONTENT_PART]: content });
      return this.write(bundleOf("Secret", metadata, part));
    });
    const index = { ...origin, content, parts: packed.length };
    const metadata = this.metadata(stem, { [CONTENT_INDEX]: stringify(index) });
    await this.write({ apiVersion: "v1", kind: "Secret", metadata });
    this.index = index;
  }

  /** Deletes the parts that are not in force. */
  async tidy(): Promise<void> {
    const isOld = (secret: Live): boolean =>
      ![undefined, this.index?.content].includes(annotationOf(secret, CONTENT_PART));
    await inParallel(this.secrets.filter(isOld), async (live) =>
      accepted(await this.cluster.write({ do: "delete", live })),
    );
  }

  private metadata(name: string, annotations: Record<string, string>): Manifest["metadata"] {
    const { namespace, name: owner } = this.source.metadata;
    const ownerReferences = [controllerReference(this.source)];
    return { name, namespace, labels: { [CONTENT_OF]: owner }, annotations, ownerReferences };
  }

  private async write(object: Manifest): Promise<void> {
    const { namespace, name = "" } = object.metadata;
    const live = this.secrets.find(({ metadata }) => metadata.name === name);
    const other = !live && (await this.cluster.get(keyFor(kinds.Secret, namespace, name), { metadataOnly: true }));
    if (other && other.metadata.labels?.[CONTENT_OF] !== this.source.metadata.name)
      throw new PassFailure({ reason: "NotOurs", message: `${describe(object)} exists, and is not this Source's` });
    if ((await applyChild(this.cluster, { object, live })).result === "paused")
      throw new PassFailure({ reason: "Paused", message: `${describe(object)} cannot be written for now` });
  }
}
