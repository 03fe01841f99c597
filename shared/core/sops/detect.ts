import { isKind, type Manifest } from "../objects/object.ts";
import { kinds } from "../objects/resources.ts";
import { entries, isObject, type Json, objectAt, type Path } from "../values/json.ts";
import { decodeText } from "../values/yaml.ts";

// Detects SOPS encryption without a key or a parser.

export const CIPHER_PREFIX = "ENC[AES256_GCM,data:";

/** The prefix in UTF-16, which PowerShell writes. It is a Buffer because Node's search for a UTF-16 string can hang. */
const WIDE_PREFIX = Buffer.from(CIPHER_PREFIX, "utf16le");

export type SopsFormat = "yaml" | "json" | "dotenv" | "ini";

/** Patterns for each format's top-level checksum. A file that merely embeds an encrypted file does not match. */
const SIGNS: [SopsFormat, ...RegExp[]][] = [
  ["json", /^\s*\{/, /"sops"\s*:\s*\{/, /"mac"\s*:\s*"ENC\[/],
  ["yaml", /^sops:/m, /\smac: +["']?ENC\[/],
  ["dotenv", /^sops_mac=ENC\[/m],
  ["ini", /^\[sops\]/m, /^mac\s*=\s*ENC\[/m],
];

/** `undefined` unless SOPS has encrypted the file. */
export function sopsFormatOf({ path, bytes }: { path: string; bytes: Uint8Array }): SopsFormat | undefined {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  if (!buffer.includes(CIPHER_PREFIX) && !buffer.includes(WIDE_PREFIX)) return undefined;
  const text = decodeText(bytes, path);
  return SIGNS.find(([, ...signs]) => signs.every((sign) => sign.test(text)))?.[0];
}

const CIPHERTEXT = /ENC\[AES256_GCM,data:[\w+/=]*,iv:[\w+/=]+,tag:/;

/** Text that also has a checksum does not count: it is a whole embedded file, meant for someone else to decrypt. */
const holdsCiphertext = (text: string): boolean =>
  text.startsWith(CIPHER_PREFIX) || (CIPHERTEXT.test(text) && !/mac\W+ENC\[/.test(text));

/** The path of a value that is still ciphertext, for example because its file lost the `sops` block. */
export function ciphertextIn(value: Json): Path | undefined {
  if (typeof value === "string") return holdsCiphertext(value) ? [] : undefined;
  const members = Array.isArray(value) ? value.entries() : isObject(value) ? entries(value) : [];
  for (const [step, member] of members) {
    const rest = ciphertextIn(member);
    if (rest) return [step, ...rest];
  }
  return undefined;
}

/** Why the object may not be applied, if it holds ciphertext. */
export function stillEncrypted(object: Manifest): string | undefined {
  const data = isKind(object, kinds.Secret) ? entries(objectAt(object, "data")) : [];
  const isEncrypted =
    ciphertextIn(object) ||
    data.some(([, value]) => holdsCiphertext(Buffer.from(String(value), "base64").toString("latin1")));
  return isEncrypted
    ? "it holds a value that SOPS has encrypted; only a whole file, as SOPS wrote it, is decrypted, in a Stack with spec.decryption"
    : undefined;
}
