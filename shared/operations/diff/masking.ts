import { createHmac } from "node:crypto";
import { CONFIG_DIGEST } from "../../controllers/stacks/names.ts";
import { at, entries, isObject, type Json, stringify, textAt } from "../../core/values/json.ts";

const HIDDEN = "(hidden)";
const MASK = /\(hidden\)#[0-9a-f]{16}/g;
const SECRET_IN_TEXT = /\bkind["']?\s*:\s*["']?Secret\b/;

/** Removes the digests from masked values, for display after they have been compared. */
export const unmarked = (text: string): string => text.replace(MASK, HIDDEN);

/**
 * Replaces values with keyed digests, so that equal values stay equal. `key` is random, so a digest reveals nothing.
 */
export class Masker {
  constructor(private readonly key: Uint8Array) {}

  /** Masks every value, and keeps the keys and the structure. */
  all(value: Json): Json {
    if (Array.isArray(value)) return value.map((item) => this.all(item));
    if (isObject(value)) return Object.fromEntries(entries(value).map(([key, item]) => [key, this.all(item)]));
    return `${HIDDEN}#${createHmac("sha256", this.key).update(stringify(value)).digest("hex").slice(0, 16)}`;
  }

  /** Masks binary data, and Secrets wherever they appear: alone, inside a source, or as the target of an override. */
  secrets(value: Json): Json {
    if (typeof value === "string") return SECRET_IN_TEXT.test(value) ? this.all(value) : value;
    if (Array.isArray(value)) return value.map((item) => this.secrets(item));
    if (!isObject(value)) return value;
    const mayTargetSecret = isObject(at(value, "target")) && (textAt(value, "target", "kind") ?? "Secret") === "Secret";
    const hidden = [
      "binaryData",
      // Earlier releases wrote this digest of a Secret without a key. A keyed one differs in each cluster.
      CONFIG_DIGEST,
      ...(value.kind === "Secret" ? ["data", "stringData"] : []),
      ...(mayTargetSecret ? ["patch", "jsonPatch"] : []),
    ];
    return Object.fromEntries(
      entries(value).map(([key, item]) => [key, hidden.includes(key) ? this.all(item) : this.secrets(item)]),
    );
  }
}
