import type { Sourced, SourceFile } from "../../../core/objects/files.ts";
import { describe, isKind, keyFor, type Live } from "../../../core/objects/object.ts";
import { keysOf } from "../../../core/objects/package.ts";
import { kinds } from "../../../core/objects/resources.ts";
import { substitute } from "../../../core/render/placeholders.ts";
import { sopsFormatOf } from "../../../core/sops/detect.ts";
import { InputError } from "../../../core/values/errors.ts";
import type { Pass } from "../../../sdk/contract.ts";
import type { StackSpec } from "../schema.ts";
import { kmsKeysFor } from "../settings.ts";
import type { Viewpoint } from "./choices.ts";
import type { ValuesSource } from "./schema.ts";
import { SecretTexts } from "./secret-texts.ts";

/** Reads the decryption keys and Helm values that a Stack's files need from its cluster. Each object is read once. */
export class Inputs {
  readonly secrets = new SecretTexts();
  /** The ConfigMaps and Secrets that were read. */
  readonly holders: Live[] = [];
  private readonly read = new Map<string, Promise<Live | undefined>>();

  constructor(
    private readonly namespace: string,
    private readonly decryption: StackSpec["decryption"],
    private readonly pass: Pick<Pass, "inputs" | "member" | "outside" | "now">,
  ) {}

  /** Decrypts the file if SOPS has encrypted it. Any other file is returned as it is. */
  async decrypted(file: SourceFile): Promise<SourceFile> {
    const format = sopsFormatOf(file);
    if (!format) return file;
    if (!this.decryption)
      throw new InputError(`${file.path} is encrypted with SOPS, and the Stack has no spec.decryption`);
    const { secret: name, ignoreMac } = this.decryption;
    const secret = name === undefined ? undefined : await this.get("Secret", name);
    if (name !== undefined && !secret)
      throw new InputError(`${file.path}: its key is to be in Secret ${this.namespace}/${name}, which does not exist`);
    const [{ decryptSops }, { unwrapWith }] = await Promise.all([
      import("../../../core/sops/decrypt.ts"),
      import("./keys.ts"),
    ]);
    const unwrap = unwrapWith({ ...this.pass, secret, ambient: kmsKeysFor(this.pass.member, this.namespace) });
    const { bytes, secrets } = await decryptSops(file, format, { unwrap, ignoreMac });
    this.secrets.add(secrets);
    return { ...file, bytes, confidential: true };
  }

  /**
   * Reads the key that `valuesFrom` names. An object from the `earlier` entries wins over the live object, which it is
   * about to replace. `undefined` if an optional key is missing.
   */
  async valuesIn(
    source: ValuesSource,
    earlier: readonly Sourced[],
    { variables }: Viewpoint,
  ): Promise<SourceFile | undefined> {
    const { kind, name, valuesKey: key = "values.yaml", optional } = source;
    const homes = [undefined, this.namespace, variables.get("NAMESPACE")];
    const given = earlier
      .filter(({ object }) => isKind(object, kinds[kind]))
      .map((item) => (item.isLiteral ? item : { ...item, object: substitute(item.object, variables).value }))
      .find(({ object: { metadata } }) => metadata.name === name && homes.includes(metadata.namespace));
    const holder = given?.object ?? (await this.get(kind, name));
    const bytes = holder && new Map(keysOf(holder)).get(key);
    if (!bytes && optional) return undefined;
    if (!holder) throw new InputError(`valuesFrom: ${kind} ${this.namespace}/${name} does not exist`);
    if (!bytes) throw new InputError(`valuesFrom: ${describe(holder)} has no key ${key}`);
    const confidential = kind === "Secret" || given?.confidential === true;
    return this.decrypted({ path: `${describe(holder)}, key ${key}`, bytes, confidential });
  }

  private get(kind: ValuesSource["kind"], name: string): Promise<Live | undefined> {
    const reading =
      this.read.get(`${kind}/${name}`) ??
      this.pass.inputs.get(keyFor(kinds[kind], this.namespace, name)).then((live) => {
        if (live) this.holders.push(live);
        return live;
      });
    this.read.set(`${kind}/${name}`, reading);
    return reading;
  }
}
