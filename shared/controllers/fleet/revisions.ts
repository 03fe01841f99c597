import { BUNDLE_LIMIT_BYTES, bundleName, bundleOf, pack, unpack } from "../../core/objects/bundle.ts";
import { SYSTEM_NAMESPACE } from "../../core/objects/marks.ts";
import {
  annotationOf,
  byName,
  controllerReference,
  isControlledBy,
  type Live,
  type Manifest,
  refOf,
} from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { applyChild } from "../../sdk/children.ts";
import type { Cluster, Reader } from "../../sdk/contract.ts";
import { accepted } from "../../sdk/failures.ts";
import { inParallel } from "../../sdk/parallel.ts";

// A rollback must not edit the spec, which GitOps would revert. So revisions are kept in Secrets of their own.

const REVISION_OF = "wakeline.dev/revision-of";
const STORED_REVISION = "wakeline.dev/stored-revision";
const PART_COUNT = "wakeline.dev/part-count";

function listSecrets(hub: Reader, rollout: Live): Promise<Live[]> {
  const selector = { matchLabels: { [REVISION_OF]: rollout.metadata.name } };
  return hub.list({ ...kinds.Secret, namespace: SYSTEM_NAMESPACE, selector, metadataOnly: true });
}

/** `undefined` unless every part is there. */
function partsAmong(secrets: Live[], revision: string): Live[] | undefined {
  const parts = secrets.filter((secret) => annotationOf(secret, STORED_REVISION) === revision);
  return parts[0] && annotationOf(parts[0], PART_COUNT) === String(parts.length) ? parts : undefined;
}

export const isStored = async (hub: Reader, rollout: Live, revision: string): Promise<boolean> =>
  partsAmong(await listSecrets(hub, rollout), revision) !== undefined;

/** The revisions that a rollout has stored in the hub. */
export class RevisionStore {
  private constructor(
    private readonly hub: Cluster,
    private readonly rollout: Live,
    private readonly secrets: Live[],
    private readonly kept: (string | undefined)[],
  ) {}

  /** A restore gives the rollout a new uid. The Secrets of the revisions in `kept` get it too, or they would be collected. */
  static async open(hub: Cluster, rollout: Live, kept: (string | undefined)[]): Promise<RevisionStore> {
    const found = await listSecrets(hub, rollout);
    const patch = { metadata: { ownerReferences: [controllerReference(rollout)] } };
    const secrets = await inParallel(found.sort(byName), async (live) => {
      const revision = annotationOf(live, STORED_REVISION);
      const isNamedSo = live.metadata.name.startsWith(`${rollout.metadata.name}.revision-${revision}-`);
      if (isControlledBy(live, rollout) || !isNamedSo || !kept.includes(revision)) return live;
      return accepted(await hub.write({ do: "patch", live, patch })).live ?? live;
    });
    return new RevisionStore(hub, rollout, secrets, kept);
  }

  has(revision: string): boolean {
    return this.partsOf(revision) !== undefined;
  }

  async save(revision: string, objects: Manifest[]): Promise<Manifest[]> {
    const { name } = this.rollout.metadata;
    const parts = pack(objects, { compress: true, aimBytes: BUNDLE_LIMIT_BYTES });
    await inParallel(parts, (packed, index) => {
      const metadata = {
        name: bundleName(`${name}.revision-${revision}`, index),
        namespace: SYSTEM_NAMESPACE,
        labels: { [REVISION_OF]: name },
        annotations: { [STORED_REVISION]: revision, [PART_COUNT]: String(parts.length) },
        ownerReferences: [controllerReference(this.rollout)],
      };
      const live = this.secrets.find((secret) => secret.metadata.name === metadata.name);
      return applyChild(this.hub, { object: bundleOf("Secret", metadata, packed), live });
    });
    return objects;
  }

  /** `undefined` if a part is gone. */
  async load(revision: string): Promise<Manifest[] | undefined> {
    const parts = await inParallel(this.partsOf(revision) ?? [], (part) => this.hub.get(refOf(part)));
    const found = parts.filter((part) => part !== undefined);
    if (found.length === 0 || found.length < parts.length) return undefined;
    return found.flatMap((bundle) => unpack(bundle)).map(({ object }) => object);
  }

  /** Deletes the revisions that are no longer kept. */
  async tidy(): Promise<void> {
    const old = this.secrets.filter(
      (secret) => isControlledBy(secret, this.rollout) && !this.kept.includes(annotationOf(secret, STORED_REVISION)),
    );
    await inParallel(old, async (live) => accepted(await this.hub.write({ do: "delete", live })));
  }

  private partsOf(revision: string): Live[] | undefined {
    const own = this.secrets.filter((secret) => isControlledBy(secret, this.rollout));
    return partsAmong(own, revision);
  }
}
