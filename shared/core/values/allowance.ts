import { InputError } from "./errors.ts";
import { entries, isObject, type Json } from "./json.ts";

export const CONTENT_LIMITS = { bytes: 32 * 2 ** 20, values: 1_000_000 };

/**
 * A budget for how much one subject may unpack and render. Many subjects share an instance's memory, so the limit is
 * checked while the content grows.
 */
export class Allowance {
  private bytes = CONTENT_LIMITS.bytes;
  private values = CONTENT_LIMITS.values;

  get bytesLeft(): number {
    return this.bytes;
  }

  get valuesLeft(): number {
    return this.values;
  }

  /** Throws if the budget is exceeded. `place` is called only to build the error message. */
  spend({ bytes = 0, values = 0 }: { bytes?: number; values?: number }, place: () => string): void {
    this.bytes -= bytes;
    this.values -= values;
    if (this.bytes >= 0 && this.values >= 0) return;
    const limit = this.bytes < 0 ? `${CONTENT_LIMITS.bytes / 2 ** 20} MiB` : `${CONTENT_LIMITS.values} values`;
    throw new InputError(`${place()}: the sources unpack and render to more than the limit of ${limit} in all`);
  }

  /** Charges for one more copy of `value`. */
  spendOn(value: Json | undefined, place: () => string): void {
    this.spend({ values: 1, bytes: typeof value === "string" ? value.length : 0 }, place);
    if (Array.isArray(value)) for (const item of value) this.spendOn(item, place);
    else if (isObject(value)) {
      for (const [key, item] of entries(value)) {
        this.bytes -= key.length;
        this.spendOn(item, place);
      }
    }
  }
}
