import { createHash } from "node:crypto";
import { inflateSync } from "node:zlib";
import { InputError } from "../../../core/values/errors.ts";
import { FETCH_LIMITS } from "../names.ts";
import { remoteFailure } from "../remote.ts";

// Git's pack format. It is read here, and not by a library, so that what a pack may inflate to is bounded as it grows.

export type GitObject = { type: string; data: Buffer };

const TYPES: Record<number, string> = { 1: "commit", 2: "tree", 3: "blob", 4: "tag" };
/** A delta against an object that it names by its hash. We do not offer to read deltas by offset. */
const REF_DELTA = 7;
const HASH_BYTES = 20;
const MOST_OBJECTS = 100_000;

export const damaged = (): Error => remoteFailure("FetchFailed", "the Git server sent a damaged pack");

class Cursor {
  constructor(
    readonly bytes: Buffer,
    public at = 0,
  ) {}

  take(count: number): Buffer {
    if (this.at + count > this.bytes.length) throw damaged();
    this.at += count;
    return this.bytes.subarray(this.at - count, this.at);
  }

  byte = (): number => this.take(1).readUInt8();

  /** Seven bits from each byte, the lowest first, for as long as the eighth is set. */
  number(): number {
    for (let value = 0, scale = 1; scale < 2 ** 49; scale *= 128) {
      const byte = this.byte();
      value += (byte & 0x7f) * scale;
      if (byte < 0x80) return value;
    }
    throw damaged();
  }

  /** `present` has a bit for each of the number's bytes that is stored. */
  sparse(present: number, width: number): number {
    let value = 0;
    for (let index = 0; index < width; index++) if (present & (1 << index)) value += this.byte() * 256 ** index;
    return value;
  }

  inflate(size: number): Buffer {
    try {
      const options = { info: true, maxOutputLength: size + 1, chunkSize: Math.max(size + 1, 64) };
      const result = inflateSync(this.bytes.subarray(this.at), options) as unknown;
      const { buffer, engine } = result as { buffer: Buffer; engine: { bytesWritten: number } };
      this.at += engine.bytesWritten;
      return buffer;
    } catch {
      throw damaged();
    }
  }
}

function applyDelta(base: Buffer, delta: Buffer, spend: (bytes: number) => number): Buffer {
  const cursor = new Cursor(delta);
  if (cursor.number() !== base.length) throw damaged();
  const result = Buffer.alloc(spend(cursor.number()));
  for (let written = 0; cursor.at < delta.length; ) {
    const order = cursor.byte();
    const piece =
      order < 0x80
        ? cursor.take(order)
        : new Cursor(base, cursor.sparse(order, 4)).take(cursor.sparse(order >> 4, 3) || 0x10000);
    written += piece.copy(result, written);
  }
  return result;
}

/** The objects by hash. Each hash is computed here, so whatever is found under one is what it stands for. */
export function readPack(pack: Buffer): Map<string, GitObject> {
  const cursor = new Cursor(pack);
  const header = cursor.take(12);
  if (header.toString("latin1", 0, 4) !== "PACK") throw damaged();
  const count = header.readUInt32BE(8);
  if (count > MOST_OBJECTS) throw new InputError(`the commit has more than the limit of ${MOST_OBJECTS} Git objects`);
  let bytesLeft = FETCH_LIMITS.unpackedBytes;
  const spend = (bytes: number): number => {
    bytesLeft -= bytes;
    if (bytesLeft >= 0) return bytes;
    throw new InputError(`the commit unpacks to more than the limit of ${FETCH_LIMITS.unpackedBytes / 2 ** 20} MiB`);
  };

  const whole: GitObject[] = [];
  const deltas = new Map<string, Buffer[]>();
  for (let index = 0; index < count; index++) {
    const first = cursor.byte();
    const [code, size] = [(first >> 4) & 7, (first & 15) + (first < 0x80 ? 0 : 16 * cursor.number())];
    const [type, base] = [TYPES[code], code === REF_DELTA ? cursor.take(HASH_BYTES).toString("hex") : undefined];
    const data = cursor.inflate(spend(size));
    if (type) whole.push({ type, data });
    else if (!base) throw damaged();
    else if (deltas.has(base)) deltas.get(base)?.push(data);
    else deltas.set(base, [data]);
  }
  const objects = new Map<string, GitObject>();
  // The loop also meets the objects that it appends.
  for (const { type, data } of whole) {
    const hash = createHash("sha1").update(`${type} ${data.length}\0`).update(data).digest("hex");
    objects.set(hash, { type, data });
    for (const delta of deltas.get(hash) ?? []) whole.push({ type, data: applyDelta(data, delta, spend) });
    deltas.delete(hash);
  }
  return objects;
}
