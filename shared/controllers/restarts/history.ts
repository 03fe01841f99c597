// The history of restarts, for auditors: what happened to each workload in each run. It is stored in ConfigMaps in the
// system namespace, a few for each day, with one key for each run.

import { gunzipSync, gzipSync } from "node:zlib";
import * as z from "zod";
import { keyFor, type Live } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { hasLabel } from "../../core/objects/selector.ts";
import { SYSTEM_NAMESPACE } from "../../core/objects/well-known.ts";
import { digest, entries, objectAt, parseJson, stringify } from "../../core/values/json.ts";
import { shorten } from "../../core/values/text.ts";
import { after, timestamp } from "../../core/values/time.ts";
import type { Pass, Reader } from "../../sdk/contract.ts";
import { accepted, failureOf, rerunIfStale } from "../../sdk/failures.ts";
import { deleteSet } from "../../sdk/object-set.ts";
import { inParallel } from "../../sdk/parallel.ts";
import { restartSettingsSchema } from "./settings.ts";

/** A label: the day, in UTC, on which the ConfigMap's runs began. */
const HISTORY_DAY = "wakeline.dev/restart-history";

const DAY_MS = 24 * 3_600_000;
const SHARDS = 4;
const SHARD_LIMIT_BYTES = 256 * 1024;
const UNPACKED_LIMIT_BYTES = 16 * 2 ** 20;

const lineSchema = z.object({
  time: z.string(),
  /** Set when the hub records a cluster that a run never reached. */
  cluster: z.string().optional(),
  namespace: z.string().optional(),
  /** Such as `Deployment/web`. Absent if the line is about a whole run. */
  workload: z.string().optional(),
  result: z.enum(["Restarted", "Failed", "Skipped", "Cancelled", "Missed"]),
  why: z.string().optional(),
});
export type Line = z.infer<typeof lineSchema>;

const runSchema = z.object({ run: z.string(), cause: z.string(), lines: z.array(lineSchema) });

/** `run` is the Restart's name, or the name that it would have had if it was never created. */
export type RunRecord = z.infer<typeof runSchema>;

const dayOf = (time: Date): string => timestamp(time).slice(0, 10);

const listShards = (reader: Reader): Promise<Live[]> =>
  reader.list({ ...kinds.ConfigMap, namespace: SYSTEM_NAMESPACE, selector: hasLabel(HISTORY_DAY), metadataOnly: true });

const isBefore = ({ metadata }: Live, time: Date): boolean => (metadata.labels?.[HISTORY_DAY] ?? "") < dayOf(time);

async function store(record: RunRecord, begun: Date, { cluster, now, settings }: Pass): Promise<void> {
  const id = digest([record.run, begun.toISOString()], 16);
  const name = `wakeline-restarts-${dayOf(begun)}-${Number.parseInt(id.slice(0, 2), 16) % SHARDS}`;
  const lines = record.lines.map((line) => ({ ...line, why: line.why && shorten(line.why, 300) }));
  const binaryData = { [id]: gzipSync(stringify({ ...record, lines })).toString("base64") };
  const live = await cluster.get(keyFor(kinds.ConfigMap, SYSTEM_NAMESPACE, name));
  if (stringify({ ...objectAt(live, "binaryData"), ...binaryData }).length * 0.75 > SHARD_LIMIT_BYTES)
    throw new Error(`the ConfigMap ${name} has reached the limit of 256 KiB`);
  if (live) return void accepted(await cluster.write({ do: "patch", live, patch: { binaryData } }));
  const oldest = after(now, -restartSettingsSchema.parse(settings).historyDays * DAY_MS);
  await deleteSet(
    cluster,
    (await listShards(cluster)).filter((shard) => isBefore(shard, oldest)),
  );
  const metadata = { name, namespace: SYSTEM_NAMESPACE, labels: { [HISTORY_DAY]: dayOf(begun) } };
  accepted(
    await cluster.write({ do: "create", object: { apiVersion: "v1", kind: "ConfigMap", metadata, binaryData } }),
  );
}

/**
 * Writes a run, replacing any earlier lines of it. A failure is returned as a message, since it must stop no restart.
 */
export async function writeHistory(record: RunRecord, begun: Date, pass: Pass): Promise<string | undefined> {
  if (pass.isRehearsal || record.lines.length === 0) return undefined;
  return rerunIfStale(() => store(record, begun, pass), 2).then(
    () => undefined,
    (error) => `it is not in the history of restarts: ${failureOf(error).message}`,
  );
}

/** The runs of one ConfigMap. A damaged entry is returned as a failed run, so that no gap goes unnoticed. */
function runsIn(shard: Live): RunRecord[] {
  return entries(objectAt(shard, "binaryData")).map(([id, packed]) => {
    try {
      const bytes = gunzipSync(Buffer.from(String(packed), "base64"), { maxOutputLength: UNPACKED_LIMIT_BYTES });
      return runSchema.parse(parseJson(bytes.toString()));
    } catch {
      const time = `${shard.metadata.labels?.[HISTORY_DAY]}T23:59:59Z`;
      const why = `the key ${id} of the ConfigMap ${shard.metadata.name} is damaged`;
      return { run: "unknown", cause: "unknown", lines: [{ time, result: "Failed", why }] };
    }
  });
}

/** Reads all stored runs. A run may end days after it began, so the caller must filter by each line's own time. */
export async function readHistory(reader: Reader): Promise<RunRecord[]> {
  const shards = await inParallel(await listShards(reader), ({ metadata }) =>
    reader.get(keyFor(kinds.ConfigMap, SYSTEM_NAMESPACE, metadata.name)),
  );
  return shards.flatMap((shard) => (shard ? runsIn(shard) : []));
}
