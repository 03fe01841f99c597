import { gunzipSync } from "node:zlib";
import { unpackTar } from "modern-tar";
import { InputError, messageOf } from "../../../core/values/errors.ts";
import { shorten } from "../../../core/values/text.ts";
import { FETCH_LIMITS } from "../names.ts";
import type { Files } from "../remote.ts";

export const isGzip = (bytes: Uint8Array): boolean => bytes[0] === 0x1f && bytes[1] === 0x8b;

/** The files of an artifact's layers, within one limit for them all. Nothing touches a disk. */
export class Unpacking {
  readonly files: Files = new Map();
  private bytesLeft = FETCH_LIMITS.unpackedBytes;
  private entries = 0;

  /** Adds a file, or a folder if there is no `content`. */
  add(name: string, content?: Uint8Array): void {
    const parts = name.split(/[/\\]/);
    if (name.startsWith("/") || parts.includes(".."))
      throw new InputError(`the archive's entry ${JSON.stringify(shorten(name, 200))} has .. or an absolute path`);
    if (++this.entries > FETCH_LIMITS.entries)
      throw new InputError(`the archive has more than the limit of ${FETCH_LIMITS.entries} entries`);
    if (content) this.files.set(parts.filter((part) => part && part !== ".").join("/"), content);
  }

  async addArchive(bytes: Uint8Array): Promise<void> {
    const entries = await unpackTar(this.inflated(bytes), { strict: true }).catch((cause) => {
      throw new InputError(`the download is not a whole tar archive: ${messageOf(cause)}`, { cause });
    });
    for (const { header, data } of entries) {
      if (header.type !== "file" && header.type !== "directory") {
        const name = JSON.stringify(shorten(header.name, 200));
        throw new InputError(`the archive's entry ${name} is a ${header.type}; it may hold only files and folders`);
      }
      this.add(header.name, header.type === "file" ? (data ?? new Uint8Array()) : undefined);
    }
  }

  private inflated(bytes: Uint8Array): Uint8Array {
    try {
      const tar = isGzip(bytes) ? gunzipSync(bytes, { maxOutputLength: Math.max(this.bytesLeft, 1) }) : bytes;
      this.bytesLeft -= tar.length;
      return tar;
    } catch (cause) {
      const limit = `the archive unpacks to more than the limit of ${FETCH_LIMITS.unpackedBytes / 2 ** 20} MiB`;
      throw new InputError(cause instanceof RangeError ? limit : "the archive's gzip data is damaged", { cause });
    }
  }
}
