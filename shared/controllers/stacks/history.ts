import * as z from "zod";
import { ownAnnotation } from "../../core/objects/bookkeeping.ts";
import { formatKey, type Key, keyOf, type Live, refOf } from "../../core/objects/object.ts";
import { jsonAnnotation } from "../../core/objects/records.ts";
import { RECORD } from "../../core/objects/well-known.ts";
import { groupBy } from "../../core/values/groups.ts";
import { digest } from "../../core/values/json.ts";
import type { Reader } from "../../sdk/contract.ts";
import { unlessForbidden } from "../../sdk/failures.ts";
import { inParallel } from "../../sdk/parallel.ts";
import { keyOfEntry } from "./inventory.ts";
import { selectorOf } from "./ownership.ts";
import { stageSchema } from "./render/hooks.ts";
import type { InventoryEntry } from "./status.ts";

// The annotation that keeps what a Stack must still know after a restore from backup, which drops the status.

export const HISTORY = ownAnnotation(RECORD, "history");

const ID_LENGTH = 8;

/** A kind that is in more namespaces than this is searched for in all namespaces. */
const MOST_NAMESPACES = 20;

/** A change is one install, upgrade, rollback or deletion. Hooks run once for each change. */
const changeSchema = z.object({
  /** The change's number. It is 0 for a change that was begun by a version of wakeline that did not number them. */
  number: z.int(),
  /** `content` and `secrets` are digests, like `applied` and `appliedSecrets` in the status. */
  content: z.string(),
  secrets: z.string().optional(),
  isRollback: z.boolean().optional(),
  /** The hooks of all stages before this one have succeeded. */
  reached: stageSchema,
  hasFailed: z.boolean().optional(),
});
export type StackChange = z.infer<typeof changeSchema>;

/**
 * A compact form of the inventory, since annotations hold 256 KiB in all: where to search, and a digest of each key.
 */
const holdingsSchema = z.object({
  places: z.array(z.object({ apiVersion: z.string(), kind: z.string(), namespaces: z.array(z.string()) })).max(500),
  ids: z.string(),
});
type Holdings = z.infer<typeof holdingsSchema>;

const historySchema = z.object({
  /** Identifies the Stack, so that a copy under another name ignores this history. */
  of: z.string(),
  /** The first install, if it has hooks of its own. */
  install: z.object({ content: z.string(), done: z.boolean() }).optional(),
  /** The latest change, if the Stack has hooks. */
  change: changeSchema.optional(),
  /** The digest of each finished run of a Job or Restart, by the object's id. A failed run's digest ends with `!`. */
  runs: z.record(z.string(), z.string()).default({}),
  holdings: holdingsSchema.optional(),
  /** Until this time, keep searching for a workload that was created for the first spec but is not in the inventory. */
  searchesUntil: z.string().optional(),
});
export type History = z.infer<typeof historySchema>;

export const shortId = (key: Key): string => digest(formatKey(key), ID_LENGTH);

export function historyOf(stack: Live): History | undefined {
  const stored = jsonAnnotation(historySchema, stack, HISTORY);
  return stored?.of === shortId(keyOf(stack)) ? stored : undefined;
}

export function holdingsOf(inventory: readonly InventoryEntry[]): Holdings {
  const places = groupBy(inventory, ({ apiVersion, kind }) => `${apiVersion} ${kind}`).map((entries) => {
    const [{ apiVersion, kind }] = entries;
    const namespaces = [...new Set(entries.flatMap(({ namespace }) => namespace ?? []))];
    return { apiVersion, kind, namespaces: namespaces.length > MOST_NAMESPACES ? [] : namespaces };
  });
  return { places, ids: inventory.map((entry) => shortId(keyOfEntry(entry))).join("") };
}

/**
 * Finds the objects that were in the inventory and still have the Stack's labels. Labels alone may have been copied.
 */
export async function findHoldings(reader: Reader, stack: Live, { places, ids }: Holdings): Promise<Live[]> {
  const listed = new Set(ids.match(new RegExp(`.{${ID_LENGTH}}`, "g")));
  const queries = places.flatMap(({ apiVersion, kind, namespaces }) => {
    const { group, version } = refOf({ apiVersion, kind, metadata: {} });
    const query = { group, version, kind, selector: selectorOf(stack), metadataOnly: true };
    return namespaces.length > 0 ? namespaces.map((namespace) => ({ ...query, namespace })) : [query];
  });
  const found = await inParallel(queries, (query) => unlessForbidden(reader.list(query)));
  return found.flatMap((objects) => objects ?? []).filter((live) => listed.has(shortId(keyOf(live))));
}
