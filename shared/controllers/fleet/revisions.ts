import { BUNDLE_LIMIT_BYTES, bundleName, bundleOf, pack, unpack } from "../../core/objects/bundle.ts";
import { SYSTEM_NAMESPACE } from "../../core/objects/marks.ts";
import {
  annotationOf,
  byName,
  controllerReference,
  describe,
  formatKey,
  isKind,
  keyOf,
  type Live,
  type Manifest,
  patched,
  refOf,
} from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { Allowance } from "../../core/values/allowance.ts";
import { InputError } from "../../core/values/errors.ts";
import { digest, textAt } from "../../core/values/json.ts";
import { summarize } from "../../core/values/text.ts";
import { intentOf } from "../../sdk/applied.ts";
import { applyChild } from "../../sdk/children.ts";
import type { Cluster, Reader } from "../../sdk/contract.ts";
import { accepted, PassFailure } from "../../sdk/failures.ts";
import { inParallel } from "../../sdk/parallel.ts";
import { fetchSources, openSources } from "../../sdk/sources.ts";
import { RESTART } from "../restarts/names.ts";
import type { Carried } from "./carried.ts";
import type { RolloutSpec } from "./schema.ts";

// A rollback must not edit the spec, which GitOps would revert. So revisions are kept in Secrets of their own.

const REVISION_OF = "wakeline.dev/revision-of";
const STORED_REVISION = "wakeline.dev/stored-revision";
const PART_COUNT = "wakeline.dev/part-count";

/** The objects of the spec's sources, once they are known to be fit for a rollout. */
export async function readObjects(reader: Reader, spec: RolloutSpec, carried: Carried[]): Promise<Manifest[]> {
  const fetched = await fetchSources(reader, spec.sources, SYSTEM_NAMESPACE);
  const places = new Map(fetched.flatMap(({ bundles }) => bundles).map((live) => [formatKey(keyOf(live)), "a source"]));
  const problems: string[] = [];
  const objects = openSources(fetched, new Allowance()).map(({ object: given, locate }) => {
    const resource = carried.find((kind) => isKind(given, kind.resource))?.resource;
    const object = intentOf(resource?.namespaced === false ? patched(given, { metadata: { namespace: null } }) : given);
    const id = formatKey(keyOf(object));
    const refuse = (cause: string): void => void problems.push(`${locate()}: ${describe(object)}: ${cause}`);
    if (!resource) refuse("a rollout holds Namespaces, ConfigMaps, Secrets and the modules' kinds; put it in a Stack");
    else if (!object.metadata.name) refuse("metadata.name is required");
    else if (resource.namespaced && !object.metadata.namespace) refuse("metadata.namespace is required");
    else if (isKind(object, RESTART) && textAt(object, "spec", "ttlAfterFinished"))
      refuse("spec.ttlAfterFinished is not allowed in a rollout, which would create the Restart again");
    else if (places.has(id)) refuse(`it is ${places.get(id)} already`);
    places.set(id, "in the rollout");
    return object;
  });
  if (problems.length > 0) throw new InputError(summarize(problems));
  return objects;
}

/** `<number>-<digest>`. The number keeps an approval or an abort from acting on the same content a second time. */
export function nameRevision(previous: string | undefined, spec: RolloutSpec, objects: Manifest[]): string {
  const content = digest([{ ...spec, sources: undefined }, objects], 10);
  return previous?.endsWith(`-${content}`) ? previous : `${(Number.parseInt(previous ?? "", 10) || 0) + 1}-${content}`;
}

/** The revisions that a rollout has stored in the hub. */
export class RevisionStore {
  private constructor(
    private readonly hub: Cluster,
    private readonly rollout: Live,
    private readonly secrets: Live[],
  ) {}

  static async open(hub: Cluster, rollout: Live): Promise<RevisionStore> {
    const selector = { matchLabels: { [REVISION_OF]: rollout.metadata.name } };
    const secrets = await hub.list({ ...kinds.Secret, namespace: SYSTEM_NAMESPACE, selector, metadataOnly: true });
    secrets.sort(byName);
    return new RevisionStore(hub, rollout, secrets);
  }

  async save(revision: string, objects: Manifest[]): Promise<void> {
    if (this.partsOf(revision)) return;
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
  }

  async load(revision: string): Promise<Manifest[]> {
    const parts = await inParallel(this.partsOf(revision) ?? [], (part) => this.hub.get(refOf(part)));
    const found = parts.filter((part) => part !== undefined);
    if (found.length > 0 && found.length === parts.length)
      return found.flatMap((bundle) => unpack(bundle)).map(({ object }) => object);
    const message = `cannot return to revision ${revision}: its Secrets in ${SYSTEM_NAMESPACE} are gone; edit the rollout`;
    throw new PassFailure({ reason: "RevisionLost", message });
  }

  async keepOnly(revisions: (string | undefined)[]): Promise<void> {
    const old = this.secrets.filter(
      (secret) => this.isOurs(secret) && !revisions.includes(annotationOf(secret, STORED_REVISION)),
    );
    await inParallel(old, async (live) => accepted(await this.hub.write({ do: "delete", live })));
  }

  /** One left by an earlier rollout of the same name is about to be collected. */
  private isOurs(secret: Live): boolean {
    return secret.metadata.ownerReferences?.some(({ uid }) => uid === this.rollout.metadata.uid) ?? false;
  }

  /** `undefined` unless every part is there. */
  private partsOf(revision: string): Live[] | undefined {
    const parts = this.secrets.filter(
      (secret) => this.isOurs(secret) && annotationOf(secret, STORED_REVISION) === revision,
    );
    return parts[0] && annotationOf(parts[0], PART_COUNT) === String(parts.length) ? parts : undefined;
  }
}
