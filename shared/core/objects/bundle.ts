import { createHash, createHmac } from "node:crypto";
import { gunzipSync, gzipSync } from "node:zlib";
import * as z from "zod";
import { CONTENT_LIMITS } from "../values/allowance.ts";
import { InputError } from "../values/errors.ts";
import type { SourceFile } from "./files.ts";

// A bundle is a set of files, in one layer or several. A layer is a gzip stream: a line of JSON that lists the files, and then
// their bytes. It is named by a digest of that stream, and so never changes. A later layer holds only the files that have
// changed, and its list refers to the others in the layers below.

const MOST_BASES = 4;

const layerSchema = z.strictObject({
  digest: z
    .string()
    .regex(/^[0-9a-f]{20}$/, "must be 20 hex digits")
    .describe("Identifies the bundle."),
  parts: z.int().min(1).max(64).describe("How many Secrets hold it."),
});

export const bundleRefSchema = layerSchema.extend({
  bases: z
    .array(layerSchema)
    .max(MOST_BASES)
    .optional()
    .describe("The earlier bundles that hold its unchanged files, oldest first."),
});
export type BundleRef = z.infer<typeof bundleRefSchema>;

/** `chunks` are the parts of all layers, oldest first. */
export type Bundle = { ref: BundleRef; chunks: Buffer[] };

/** The API server stores 1 MiB of data in one object. */
export const PART_LIMIT_BYTES = 1_000_000;

/** Room for the list of files, beside the files themselves. */
const LISTING_LIMIT_BYTES = 8 * 2 ** 20;

/** A smaller bundle is stored as one layer, since another Secret would cost more than it saves. */
const SMALLEST_LAYERED_BYTES = 16_384;

/** All layers together may be this many times the size of the current files. The excess is files since replaced. */
const MOST_OVERHEAD = 1.5;

/** A run refers to `count` consecutive files of the layers below, starting at index `from`. */
const runSchema = z.object({ from: z.int().min(0), count: z.int().min(1) });
type Run = z.infer<typeof runSchema>;

const listedSchema = z.object({
  path: z.string(),
  size: z.int().min(0),
  confidential: z.boolean(),
  isAside: z.boolean().optional(),
});
const listingSchema = z.object({ files: z.array(z.union([listedSchema, runSchema])) });

const digestOf = (bytes: Buffer): string => createHash("sha256").update(bytes).digest("hex").slice(0, 20);

const isRun = (item: object): item is Run => "from" in item;

const sizeOf = (files: readonly SourceFile[]): number => files.reduce((sum, { bytes }) => sum + bytes.length, 0);

/** A bundle's layers, oldest first. Each can be stored and sent separately. */
export const layersOf = ({ bases = [], digest, parts }: BundleRef): BundleRef[] => [...bases, { digest, parts }];

export const digestsOf = (ref: BundleRef): string[] => layersOf(ref).map(({ digest }) => digest);

function splitLayers({ ref, chunks }: Bundle): Bundle[] {
  if (!ref.bases) return [{ ref, chunks }];
  const rest = [...chunks];
  return layersOf(ref).map((layer) => ({ ref: layer, chunks: rest.splice(0, layer.parts) }));
}

function pack(items: readonly (SourceFile | Run)[], key: string, base?: Bundle): Bundle {
  const body = Buffer.concat(items.flatMap((item) => (isRun(item) ? [] : item.bytes)));
  const listing = {
    salt: createHmac("sha256", key).update(body).digest("base64"),
    base: base?.ref.digest,
    files: items.map((item) =>
      isRun(item)
        ? item
        : { path: item.path, size: item.bytes.length, confidential: item.confidential, isAside: item.isAside },
    ),
  };
  const stream = gzipSync(Buffer.concat([Buffer.from(`${JSON.stringify(listing)}\n`), body]));
  const chunks = Array.from({ length: Math.ceil(stream.length / PART_LIMIT_BYTES) }, (_, index) =>
    stream.subarray(index * PART_LIMIT_BYTES, (index + 1) * PART_LIMIT_BYTES),
  );
  const ref = { digest: digestOf(stream), parts: chunks.length };
  return base ? { ref: { ...ref, bases: layersOf(base.ref) }, chunks: [...base.chunks, ...chunks] } : { ref, chunks };
}

/** Packs files into one layer. `key` salts the digest, so that nobody without it can test guesses at the content. */
export const bundleOf = (files: readonly SourceFile[], key = ""): Bundle => pack(files, key);

export const isIntact = (bundle: Bundle): boolean =>
  splitLayers(bundle).every(({ ref, chunks }) => digestOf(Buffer.concat(chunks)) === ref.digest);

/** `stored` has every file of every layer, also those that a later one has replaced. */
function unpack(bundle: Bundle): { files: SourceFile[]; stored: SourceFile[] } {
  let [files, stored] = [[] as SourceFile[], [] as SourceFile[]];
  try {
    for (const { chunks } of splitLayers(bundle)) {
      const maxOutputLength = CONTENT_LIMITS.bytes - sizeOf(stored) + LISTING_LIMIT_BYTES;
      const bytes = gunzipSync(Buffer.concat(chunks), { maxOutputLength });
      let offset = bytes.indexOf("\n") + 1;
      const listed = listingSchema.parse(JSON.parse(bytes.toString("utf8", 0, offset))).files;
      const items = listed.map((item) => {
        if (isRun(item)) return item;
        const { size, ...file } = item;
        offset += size;
        return { ...file, bytes: bytes.subarray(offset - size, offset) };
      });
      const below = files;
      if (items.filter(isRun).reduce((sum, { count }) => sum + count, 0) > below.length) throw new Error("too many");
      files = items.flatMap((item) => (isRun(item) ? below.slice(item.from, item.from + item.count) : item));
      stored = stored.concat(items.flatMap((item) => (isRun(item) ? [] : item)));
    }
    return { files, stored };
  } catch {
    throw new InputError(`the bundle ${bundle.ref.digest} is damaged, or unpacks to more than the limit`);
  }
}

export const filesOfBundle = (bundle: Bundle): SourceFile[] => unpack(bundle).files;

const isSameFile = (left: SourceFile, right: SourceFile | undefined): boolean =>
  left.path === right?.path &&
  left.confidential === right.confidential &&
  !left.isAside === !right.isAside &&
  Buffer.compare(left.bytes, right.bytes) === 0;

/** The files, with those that are unchanged from `below` replaced by runs that refer to them. */
function changesOver(below: readonly SourceFile[], files: readonly SourceFile[]): (SourceFile | Run)[] {
  const places = new Map(below.map(({ path }, index) => [path, index]));
  const items: (SourceFile | Run)[] = [];
  for (const file of files) {
    const [from, last] = [places.get(file.path), items.at(-1)];
    places.delete(file.path);
    if (from === undefined || !isSameFile(file, below[from])) items.push(file);
    else if (last && isRun(last) && last.from + last.count === from) last.count++;
    else items.push({ from, count: 1 });
  }
  return items;
}

const MANIFEST_OR_TEMPLATE = /\.(ya?ml|json|tpl)$/i;
const SECRET_WORDS = /secret|passw|token|credential|(api|access|private).?key|:\/\/[^\s/]+:[^\s/]+@/i;

/** A supporting file of any other kind, such as a key or an `.env`, may be the input of Kustomize's `secretGenerator`. */
const mayHoldSecret = ({ confidential, isAside, path, bytes }: SourceFile): boolean =>
  confidential ||
  (isAside && !MANIFEST_OR_TEMPLATE.test(path)) ||
  SECRET_WORDS.test(Buffer.from(bytes).toString("latin1"));

/**
 * Like `bundleOf`, but shares unchanged files with `earlier`, which must have the same `key`. A replaced file stays in
 * its old layer, and is still sent to new clusters. So if such a file may hold a secret, everything is packed afresh.
 */
export function bundleAfter(earlier: Bundle | undefined, files: readonly SourceFile[], key: string): Bundle {
  const size = sizeOf(files);
  if (!earlier || size < SMALLEST_LAYERED_BYTES) return bundleOf(files, key);
  const before = unpack(earlier);
  if (before.files.length === files.length && files.every((file, index) => isSameFile(file, before.files[index])))
    return earlier;
  const [first = earlier, ...later] = splitLayers(earlier);
  const base = later.length < MOST_BASES ? earlier : first;
  const below = base === earlier ? before : unpack(base);
  const items = changesOver(below.files, files);
  const shared = new Set(items.filter(isRun).flatMap(({ from, count }) => below.files.slice(from, from + count)));
  const replaced = below.stored.filter((file) => !shared.has(file));
  const isWorthIt = size + sizeOf(replaced) <= Math.min(MOST_OVERHEAD * size, CONTENT_LIMITS.bytes);
  return isWorthIt && !replaced.some(mayHoldSecret) ? pack(items, key, base) : bundleOf(files, key);
}

/** Padded, so that parts sort by name in the order in which they were packed. */
export const partName = (stem: string, index: number): string => `${stem}-${String(index + 1).padStart(3, "0")}`;
