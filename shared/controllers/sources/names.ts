import { ownMark } from "../../core/objects/bookkeeping.ts";
import { RECORD } from "../../core/objects/marks.ts";
import { wakelineResource } from "../../core/objects/resources.ts";

export const SOURCES_MODULE = "sources";
export const SOURCE = wakelineResource("Source");

/** Any new value asks for a pass over the object, which for a Source means a look at its registry or repository. */
export const REFRESH = "wakeline.dev/refresh";

/** The value of `REFRESH` that the object's status has answered. */
export const REFRESHED = ownMark(RECORD, "refreshed");

/** What a Source may download, what that may unpack to, and how many files and folders it may have. */
export const FETCH_LIMITS = { downloadBytes: 32 * 2 ** 20, unpackedBytes: 64 * 2 ** 20, entries: 20_000 };
