import { createHash } from "node:crypto";
import { objectsOfFiles, type Sourced, type SourceFile } from "../core/objects/files.ts";
import { Allowance, CONTENT_LIMITS } from "../core/values/allowance.ts";

// A cache of parsed files. Every reconcile reads its files again, and parsing them is most of its work. The cache is
// keyed by a digest of the bytes, so files that an upgrade leaves unchanged are not parsed again either. The cached
// objects are shared: never mutate them.

/** Smaller files are not cached, since parsing one takes about as long as a cache lookup. */
const SMALLEST_BYTES = 4096;

/** The cache's limit, in bytes of source text. The memory used is about five times as much. */
const MOST_BYTES = 16 * 2 ** 20;

type Parsed = { objects: Sourced[]; bytes: number; values: number };

const kept = new Map<string, Parsed>();
let keptBytes = 0;

function parse(file: SourceFile): Parsed {
  const allowance = new Allowance();
  const objects = objectsOfFiles([file], allowance);
  return {
    objects,
    bytes: CONTENT_LIMITS.bytes - allowance.bytesLeft,
    values: CONTENT_LIMITS.values - allowance.valuesLeft,
  };
}

function remembered(file: SourceFile): Parsed {
  const id = `${createHash("sha256").update(file.bytes).digest("base64")} ${file.path}`;
  const known = kept.get(id);
  const parsed = known ?? parse(file);
  // Reinsert the entry, so that the map stays ordered from least to most recently used.
  kept.delete(id);
  kept.set(id, parsed);
  keptBytes += known ? 0 : parsed.bytes;
  for (const [oldest, { bytes }] of kept) {
    if (keptBytes <= MOST_BYTES) break;
    kept.delete(oldest);
    keptBytes -= bytes;
  }
  return parsed;
}

/** `objectsOfFiles` with a cache. Files that came from a Secret are never cached. */
export function parsedFiles(files: readonly SourceFile[], allowance: Allowance): Sourced[] {
  return files.flatMap((file) => {
    if (file.confidential || file.bytes.length < SMALLEST_BYTES) return objectsOfFiles([file], allowance);
    const { objects, bytes, values } = remembered(file);
    allowance.spend({ bytes, values }, () => file.path);
    return objects;
  });
}
