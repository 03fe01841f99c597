import { isObject, type Json } from "../../../core/values/json.ts";

/** Shorter values are not tracked, because they occur in nearly every text. */
const SHORTEST = 4;
/** Only this many words of a long value are searched for in escaped forms. */
const MOST_WORDS = 50;

/** What YAML, JSON or a URL may make of the characters between two words, by quoting, escaping or folding. */
const GAP = String.raw`(?:\\u[\da-fA-F]{4}|\\[nrt]|%[\dA-F]{2}|[^A-Za-z\d])+`;

function spellingsOf(text: string): RegExp | undefined {
  const words = (text.match(/[A-Za-z\d]{1,200}/g) ?? []).slice(0, MOST_WORDS);
  return words.length > 1 && words.join("").length >= SHORTEST ? new RegExp(words.join(GAP), "g") : undefined;
}

/** The secret values that went into a rendering. A chart may put one anywhere, as it is, escaped, or in base64. */
export class SecretTexts {
  private readonly texts = new Map<string, RegExp | undefined>();

  add(value: Json | undefined): void {
    if (Array.isArray(value) || isObject(value))
      return void Object.values(value).forEach((item) => void this.add(item));
    if (value === undefined || value === null || typeof value === "boolean") return;
    const text = String(value);
    const escaped = [Buffer.from(text).toString("base64"), JSON.stringify(text).slice(1, -1)];
    // A template prints a large number in exponent form, so match its digits in that form too.
    if (typeof value === "number" && Math.abs(value) >= 1e6) escaped.push(value.toExponential().replace(/e.*/, ""));
    for (const form of [...escaped, ...text.split("\n")].map((one) => one.trim()))
      if (form.length >= SHORTEST && !this.texts.has(form)) this.texts.set(form, undefined);
    if (text.trim().length >= SHORTEST) this.texts.set(text.trim(), spellingsOf(text));
  }

  areIn(text: string): boolean {
    return [...this.texts].some(
      ([secret, spellings]) => text.includes(secret) || (spellings !== undefined && text.search(spellings) >= 0),
    );
  }

  hiddenIn(text: string): string {
    const longestFirst = [...this.texts].sort(([left], [right]) => right.length - left.length);
    return longestFirst.reduce(
      (rest, [secret, spellings]) => rest.replaceAll(secret, "***").replaceAll(spellings ?? secret, "***"),
      text,
    );
  }
}
