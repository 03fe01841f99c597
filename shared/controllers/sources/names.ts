import { wakelineResource } from "../../core/objects/resources.ts";

export const SOURCES_MODULE = "sources";
export const SOURCE = wakelineResource("Source");

/**
 * An annotation, `<time> <version>`, with a tag, digest or commit that overrides what the spec selects. It is resolved
 * once, so a tag that moves later changes nothing. `wakeline deploy` sets and removes it.
 */
export const PIN = "wakeline.dev/pin";

export const pinFor = (version: string | undefined, now: Date): string | null =>
  version === undefined ? null : `${now.toISOString()} ${version}`;

export const FETCH_LIMITS = {
  downloadBytes: 32 * 2 ** 20,
  unpackedBytes: 64 * 2 ** 20,
  /** The limit on the files that a Source takes, and on the files and folders of an archive. */
  entries: 20_000,
  /** All files of a commit, including those that are not taken. */
  listedEntries: 200_000,
  /** A larger file that is no manifest is left out: Helm refuses it in a chart, and no object could hold it. */
  otherFileBytes: 5 * 2 ** 20,
  /** The limit on a Helm repository's `index.yaml`. */
  indexBytes: 64 * 2 ** 20,
};
