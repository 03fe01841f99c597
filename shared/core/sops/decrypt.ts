import { isUtf8 } from "node:buffer";
import { createDecipheriv, createHash } from "node:crypto";
import * as z from "zod";
import { InputError } from "../values/errors.ts";
import { textAt } from "../values/json.ts";
import { parse } from "../values/validation.ts";
import { decodeText } from "../values/yaml.ts";
import { CIPHER_PREFIX, type SopsFormat } from "./detect.ts";
import { openSopsFile, type Plain, type SopsDocument } from "./documents.ts";

// Decrypts SOPS files. SOPS encrypts each value with the file's data key, and binds it to its path in the document. A
// checksum (the MAC) covers all the values.

const LIMIT_BYTES = 4 * 2 ** 20;
const MOST_RECIPIENTS = 100;

const recipients = <T extends z.ZodType>(item: T) => z.array(item).max(MOST_RECIPIENTS).default([]);

const groupSchema = z.object({
  age: recipients(z.object({ recipient: z.string().max(4096), enc: z.string().max(16_384) })),
  gcp_kms: recipients(z.object({ resource_id: z.string().max(512), enc: z.string().max(16_384) })),
});

/** The data key, encrypted once for each recipient. */
export type WrappedKeys = z.infer<typeof groupSchema>;

const metadataSchema = groupSchema.extend({
  key_groups: z.array(groupSchema).max(1, "a key that is split among several groups is not supported").default([]),
  lastmodified: z.string(),
  mac: z.string(),
  mac_only_encrypted: z.union([z.boolean(), z.stringbool()]).optional(),
});

const CIPHERTEXT = /^ENC\[AES256_GCM,data:([^,]*),iv:([^,]+),tag:([^,]+),type:(\w+)\]$/;

/** Decrypts one value. Returns `undefined` if it was changed or moved. */
function open(text: string, key: Uint8Array, boundTo: string): { bytes: Buffer; type: string } | undefined {
  const [, data = "", iv = "", tag = "", type = ""] = CIPHERTEXT.exec(text) ?? [];
  try {
    const cipher = createDecipheriv("aes-256-gcm", key, Buffer.from(iv, "base64"), { authTagLength: 16 });
    cipher.setAAD(Buffer.from(boundTo)).setAuthTag(Buffer.from(tag, "base64"));
    return { bytes: Buffer.concat([cipher.update(data, "base64"), cipher.final()]), type };
  } catch {
    return undefined;
  }
}

function typed(bytes: Buffer, type: string): Plain {
  const text = bytes.toString();
  if (type === "int" && /^-?\d+$/.test(text)) return BigInt(text);
  if (type === "float") return Number(text);
  if (type === "bool") return text.toLowerCase() === "true";
  return isUtf8(bytes) ? text : bytes;
}

/** Formats an unencrypted value as SOPS does for the checksum. */
function checksumText(value: Plain): string {
  if (typeof value === "boolean") return value ? "True" : "False";
  if (typeof value !== "number") return String(value);
  return value.toLocaleString("en-US", { useGrouping: false, maximumSignificantDigits: 21 });
}

export type Unwrap = (keys: WrappedKeys, place: string) => Promise<Uint8Array>;

export type DecryptOptions = { unwrap: Unwrap; ignoreMac?: boolean };

/** Decrypts, in place, documents that share one checksum. Returns the values that were encrypted. */
async function decryptTogether(documents: SopsDocument[], path: string, options: DecryptOptions): Promise<string[]> {
  const [{ metadata: block, line } = { metadata: undefined, line: 1 }] = documents;
  const place = `${path}:${line}`;
  if (block === undefined && options.ignoreMac) return [];
  if (block === undefined) throw new InputError(`${place}: this document was added after SOPS encrypted the file`);
  const metadata = parse(metadataSchema, block, `${place}: sops`);
  const key = await options.unwrap(metadata.key_groups[0] ?? metadata, path);
  const checksum = createHash("sha512");
  if (metadata.mac_only_encrypted) checksum.update(createHash("sha256").update("sops").digest());
  const secrets: string[] = [];
  for (const { keys, value, line: at, set } of documents.flatMap(({ leaves }) => leaves)) {
    if (typeof value !== "string" || !value.startsWith(CIPHER_PREFIX)) {
      if (!metadata.mac_only_encrypted) checksum.update(checksumText(value));
      continue;
    }
    const opened = open(value, key, `${keys.join(":")}:`);
    if (!opened) throw new InputError(`${path}:${at}: this value was changed or moved after SOPS encrypted it`);
    set(opened.type === "comment" ? undefined : typed(opened.bytes, opened.type));
    if (opened.type === "comment") continue;
    checksum.update(opened.bytes);
    if (opened.type !== "bool") secrets.push(opened.bytes.toString());
  }
  const stated = open(metadata.mac, key, metadata.lastmodified)?.bytes.toString();
  if (options.ignoreMac || stated === checksum.digest("hex").toUpperCase()) return secrets;
  throw new InputError(`${place}: the file was changed after SOPS encrypted it (MAC mismatch); edit it with sops`);
}

/** The file as `sops decrypt` gives it, less its comments, and the values that were encrypted in it. */
export async function decryptSops(
  { path, bytes }: { path: string; bytes: Uint8Array },
  format: SopsFormat,
  options: DecryptOptions,
): Promise<{ bytes: Buffer; secrets: string[] }> {
  if (bytes.length > LIMIT_BYTES)
    throw new InputError(`${path}: an encrypted file is limited to ${LIMIT_BYTES / 2 ** 20} MiB`);
  const { documents, print } = openSopsFile(decodeText(bytes, path), path, format);
  // Group the documents by checksum, since separately encrypted files may have been concatenated.
  const runs: SopsDocument[][] = [];
  for (const document of documents) {
    const last = runs.at(-1);
    if (last && textAt(last[0]?.metadata, "mac") === textAt(document.metadata, "mac")) last.push(document);
    else runs.push([document]);
  }
  const secrets: string[][] = [];
  for (const run of runs) secrets.push(await decryptTogether(run, path, options));
  return { bytes: print(), secrets: secrets.flat() };
}
