import { FAILSAFE_SCHEMA, Type, type TypeConstructorOptions } from "js-yaml";

// Plain scalars resolve as in go-yaml v2, which kubectl uses. Timestamps stay strings there, so they have no type here.

const TRUE = /^(y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON)$/;
const FALSE = /^(n|N|no|No|NO|false|False|FALSE|off|Off|OFF)$/;
const INTEGER = /^[-+]?(0[xX][0-9a-fA-F]+|0[oO]?[0-7]+|0[bB][01]+|0|[1-9]\d*)$/;
const FLOAT = /^[-+]?(\.\d+|\d+(\.\d*)?)([eE][-+]?\d+)?$/;
const NOT_FINITE = /^([-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$/;

const digitsOf = (text: string | null): string => (text && /^[-+\d.]/.test(text) ? text.replaceAll("_", "") : "");

function toInteger(text: string): number | bigint {
  const size = BigInt(
    digitsOf(text)
      .replace(/^[-+]/, "")
      .replace(/^0(?=\d)/, "0o"),
  );
  const value = text.startsWith("-") ? -size : size;
  return size <= Number.MAX_SAFE_INTEGER ? Number(value) : value;
}

function isFloat(text: string | null): boolean {
  const digits = digitsOf(text);
  return NOT_FINITE.test(digits) || (FLOAT.test(digits) && Number.isFinite(Number(digits)));
}

function scalar(name: string, options: TypeConstructorOptions): Type {
  return new Type(`tag:yaml.org,2002:${name}`, { kind: "scalar", represent: String, ...options });
}

export const KUBERNETES_SCHEMA = FAILSAFE_SCHEMA.extend({
  implicit: [
    scalar("null", {
      resolve: (text: string | null) => text === null || /^(~|null|Null|NULL)$/.test(text),
      construct: () => null,
      predicate: (value: unknown) => value === null,
    }),
    scalar("bool", {
      resolve: (text: string) => TRUE.test(text) || FALSE.test(text),
      construct: (text: string) => TRUE.test(text),
      predicate: (value: unknown) => typeof value === "boolean",
    }),
    scalar("int", {
      resolve: (text: string | null) => INTEGER.test(digitsOf(text)) && String(text).length <= 300,
      construct: toInteger,
      predicate: (value: unknown) => typeof value === "bigint" || Number.isSafeInteger(value),
    }),
    scalar("float", {
      resolve: isFloat,
      construct: (text: string) => Number(digitsOf(text)),
      predicate: (value: unknown) => typeof value === "number",
    }),
    scalar("merge", { resolve: (text: string | null) => text === "<<" }),
  ],
  explicit: [
    scalar("binary", { construct: (text: string | null) => Buffer.from(text ?? "", "base64").toString() }),
    scalar("timestamp", {}),
    // go-yaml ignores tags that it does not know.
    ...(["scalar", "sequence", "mapping"] as const).map((kind) => new Type("!", { kind, multi: true })),
  ],
});

/** For output. It also quotes strings that look like dates, which other parsers would turn into dates. */
export const PRINTING_SCHEMA = KUBERNETES_SCHEMA.extend({
  implicit: [scalar("timestamp", { resolve: (text: string) => /^\d{4}-\d\d?-\d\d?/.test(text) })],
});
