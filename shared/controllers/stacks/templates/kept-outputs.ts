import { createCipheriv, createDecipheriv, createHash } from "node:crypto";
import { type Bundle, bundleOf, filesOfBundle } from "../../../core/objects/bundle.ts";
import { isTrue } from "../../../core/objects/conditions.ts";
import type { SourceFile } from "../../../core/objects/files.ts";
import { keyFor, type Live } from "../../../core/objects/object.ts";
import { jsonAnnotation } from "../../../core/objects/records.ts";
import { kinds } from "../../../core/objects/resources.ts";
import { stampOf } from "../../../core/objects/rollout-metadata.ts";
import { digest, type Json, stringify, textAt } from "../../../core/values/json.ts";
import { BundleStore, digestOfPart, type Shelf } from "../../../sdk/bundle-store.ts";
import type { Cluster, Random } from "../../../sdk/contract.ts";
import { RENDERED_FOR } from "../names.ts";
import {
  EMPTY_INDEX,
  hasInstalled,
  indexSchema,
  type Kept,
  type OutputIndex,
  type Standing,
  usable,
  withCurrent,
} from "./output-index.ts";
import type { Output } from "./recipe.ts";

// Stores the output of Helm and Kustomize. Each output is a bundle in the Stack's namespace, encrypted with a key
// derived from its inputs. So whoever lacks the key of a SOPS file, or the Secret with the values, cannot read the
// output either.
//
// One more Secret, the index, lists the outputs. It is written before any output is applied. So if two reconciles
// render at once, only one of them applies its random values.

const INDEX = "wakeline.dev/rendered-index";

const NONCE_BYTES = 12;
const TAG_BYTES = 16;

const keyOf = (identity: Json): Buffer =>
  createHash("sha256")
    .update(`key ${digest(identity, 64)}`)
    .digest();
const idOf = (identity: Json): string => digest(["id", identity]);

function seal(files: SourceFile[], key: Buffer, random: Random): Bundle {
  const nonce = random(NONCE_BYTES);
  const cipher = createCipheriv("aes-256-gcm", key, nonce);
  const body = [cipher.update(Buffer.concat(bundleOf(files).chunks)), cipher.final()];
  return bundleOf([
    { path: "sealed", bytes: Buffer.concat([nonce, cipher.getAuthTag(), ...body]), confidential: true },
  ]);
}

function unseal(bundle: Bundle, key: Buffer): SourceFile[] {
  const bytes = filesOfBundle(bundle)[0]?.bytes ?? new Uint8Array();
  const cipher = createDecipheriv("aes-256-gcm", key, bytes.subarray(0, NONCE_BYTES));
  cipher.setAuthTag(bytes.subarray(NONCE_BYTES, NONCE_BYTES + TAG_BYTES));
  return filesOfBundle({
    ref: bundle.ref,
    chunks: [cipher.update(bytes.subarray(NONCE_BYTES + TAG_BYTES)), cipher.final()],
  });
}

/** The stored outputs of one Stack, for one reconcile. */
export class KeptOutputs {
  private readonly index: OutputIndex;
  private readonly standing: Standing;
  private readonly used: Kept[] = [];
  private readonly fresh: Bundle[] = [];

  private constructor(
    private readonly store: BundleStore,
    private readonly shelf: Shelf,
    stack: Live,
  ) {
    this.index =
      jsonAnnotation(indexSchema, store.find(keyFor(kinds.Secret, shelf.namespace, shelf.stem)), INDEX) ?? EMPTY_INDEX;
    this.standing = {
      applied: ["applied", "appliedSecrets"].map((field) => textAt(stack, "status", field) ?? "").join(""),
      isReady: isTrue(stack.status, "Ready"),
      isRollback: stampOf(stack)?.isRollback ?? false,
    };
  }

  /** `writes` is true only when this Stack is the one being reconciled. */
  static async open(cluster: Cluster, stack: Live, writes: boolean): Promise<KeptOutputs> {
    const { namespace = "", name } = stack.metadata;
    const shelf = { namespace, stem: `${name}.rendered` };
    const store = await BundleStore.open(
      cluster,
      { [RENDERED_FOR]: name },
      { ...shelf, ownerOf: () => stack, onlyReads: !writes },
    );
    return new KeptOutputs(store, shelf, stack);
  }

  get isEmpty(): boolean {
    return this.index.current.length === 0;
  }

  hasInstalled(release: string): boolean {
    return hasInstalled(this.index, release, this.standing);
  }

  /** The stored output for these inputs. `undefined` if they must be rendered. */
  async find(identity: Json): Promise<{ kept: Kept; files: SourceFile[] } | undefined> {
    const kept = usable(this.index, idOf(identity), this.standing);
    const bundle = kept && (await this.store.read(this.shelf, kept.bundle));
    return bundle && { kept, files: unseal(bundle, keyOf(identity)) };
  }

  use(kept: Kept): void {
    this.used.push(kept);
  }

  add(identity: Json, { files, ...facts }: Output & { release?: string }, random: Random): void {
    const bundle = seal(files, keyOf(identity), random);
    this.fresh.push(bundle);
    this.use({ id: idOf(identity), bundle: bundle.ref, ...facts });
  }

  /** Stores the outputs that were used or added as the current ones, and deletes those that are no longer kept. */
  async save(): Promise<void> {
    const index = withCurrent(this.index, this.used, this.standing);
    if (digest(index) === digest(this.index)) return;
    const { shelf, store } = this;
    await store.put(this.fresh.map((bundle) => ({ shelf, bundle })));
    await store.write(keyFor(kinds.Secret, shelf.namespace, shelf.stem), {
      metadata: { annotations: { [INDEX]: stringify(index) } },
    });
    const needed = [undefined, ...[...index.current, ...index.former].map(({ bundle }) => bundle.digest)];
    await store.remove((secret) => !needed.includes(digestOfPart(secret)));
  }
}
