import { fileOf, objectsOfFiles } from "../../core/objects/files.ts";
import { annotationOf, byName, isKind, keyFor, type Live, type Manifest } from "../../core/objects/object.ts";
import { filesOfPackage } from "../../core/objects/package.ts";
import { kinds } from "../../core/objects/resources.ts";
import { PACKAGED_FOR } from "../../core/objects/rollout-metadata.ts";
import { at, digest, type Json, listAt, objectAt, parseJson, textAt, without } from "../../core/values/json.ts";
import type { Cluster } from "../../sdk/contract.ts";
import { accepted } from "../../sdk/failures.ts";
import { inParallel } from "../../sdk/parallel.ts";
import { STACK } from "../stacks/names.ts";
import type { Progress } from "./clusters.ts";
import { shortFormsOn } from "./orders.ts";
import { ROLLOUT_RECORD, type RolloutRecord, recordSchema } from "./record.ts";
import { beyondNamespaces, type Packed, packContent } from "./revision.ts";
import { type ClusterEntry, type HistoryEntry, historySchema, MOST_WAVES, type RolloutStatus } from "./schema.ts";
import { digestIn } from "./steering.ts";

// Converts what earlier releases stored for a rollout to the current format. No other file knows the old formats.

/**
 * The record of format 2, where the status was authoritative and this was for restores. Format 1 had only the status.
 */
const earlierRecordSchema = recordSchema
  .pick({ revision: true, completedRevision: true, abandoned: true, opened: true })
  .extend({ history: historySchema.optional() });

const reasonIn = (abandoned: string): RolloutRecord["abandonReason"] =>
  abandoned.startsWith("it failed") ? "Failed" : abandoned.includes("undone") ? "Undone" : "Aborted";

function recordFrom(rollout: Live, status: RolloutStatus, stored: Json | undefined): RolloutRecord | undefined {
  const earlier = earlierRecordSchema.safeParse(stored).data;
  const aborted = annotationOf(rollout, "wakeline.dev/abort");
  // A backup of format 1 has no status, so only the abort annotation can name a revision.
  const known: RolloutStatus = status.revision ? status : (earlier ?? { revision: aborted });
  const { revision, completedRevision, abandoned, wave = earlier?.opened ?? 0, phase } = known;
  if (!revision) return undefined;
  const listed = [...new Set([completedRevision ?? revision, revision])];
  const history: HistoryEntry[] =
    known.history ??
    listed.map((name) => ({ revision: name, outcome: name === completedRevision ? "Completed" : undefined }));
  const isDone = history.some((entry) => entry.revision === revision && entry.outcome === "Completed");
  const opened = phase === "AwaitingApproval" ? wave - 1 : wave;
  return {
    revision,
    completedRevision,
    abandoned,
    abandonReason: known.abandonReason ?? (abandoned === undefined ? undefined : reasonIn(abandoned)),
    history,
    orders: known.orders ?? [],
    // Order annotations that name the current revision are processed again. That is harmless if they already acted.
    shortForms: Object.fromEntries(
      Object.entries(shortFormsOn(rollout)).filter(([, value]) => !value.startsWith(revision)),
    ),
    opened: isDone ? MOST_WAVES : opened,
    passed: isDone ? MOST_WAVES : Math.max(wave - 1, 0),
    approved: [],
  };
}

/**
 * Converts an old entry. It had only `revision`: the last one started in the cluster, whether or not it had arrived.
 */
function entryFrom(entry: ClusterEntry): ClusterEntry {
  if (entry.wantedRevision !== undefined || entry.revision === undefined) return entry;
  const mayLackIt =
    ["Updating", "Unreachable", "Paused"].includes(entry.state) && entry.confirmedRevision !== entry.revision;
  const readySince = entry.state === "Ready" ? entry.since : undefined;
  return { ...entry, wantedRevision: entry.revision, revision: mayLackIt ? undefined : entry.revision, readySince };
}

/** `undefined` if the rollout has no revision yet. A record copied from a rollout of another name is ignored. */
export function storedProgress(rollout: Live, status: RolloutStatus): Progress | undefined {
  const json = parseJson(annotationOf(rollout, ROLLOUT_RECORD) ?? "");
  const own = textAt(json, "of") === rollout.metadata.name ? json : undefined;
  const record = recordSchema.safeParse(own).data ?? recordFrom(rollout, status, own);
  const { phase = "Progressing", soakUntil, clusters = [] } = status;
  // The record is written first, so after a crash the status may describe the previous revision or waves.
  const isOfRecord = status.revision === record?.revision && status.plan === record?.plan;
  const entries = clusters.map(entryFrom).map((entry) => (isOfRecord ? entry : { ...entry, wave: undefined }));
  return record && { ...record, phase, soakUntil, clusters: entries };
}

/**
 * The Secrets of a revision in the old format, which has no bundle. `undefined` if any is missing. They hold the
 * objects as they were written to members: the rollout's own, and a Stack with packages for each entry of `stacks`.
 */
export function earlierParts(secrets: readonly Live[], revision: string): Live[] | undefined {
  const stored = (secret: Live): string => annotationOf(secret, "wakeline.dev/stored-revision") ?? "";
  // A retry stores the same content under another revision number, so match on the digest.
  const [name] = secrets
    .map(stored)
    .filter((other) => digestIn(other) === digestIn(revision))
    .sort();
  const parts = secrets.filter((secret) => stored(secret) === name).sort(byName);
  return parts[0] && annotationOf(parts[0], "wakeline.dev/part-count") === String(parts.length) ? parts : undefined;
}

/** Converts an old revision in memory. Nothing is stored again, so a rollback to it needs no new storage in the hub. */
export function revisionFromParts(parts: readonly Live[]): Packed {
  const all = parts
    .flatMap((part) => objectsOfFiles(filesOfPackage(part)))
    .map((item) => ({ ...item, confidential: false }));
  const packagesOf = ({ metadata }: Manifest): Manifest[] =>
    all
      .map(({ object }) => object)
      .filter(
        (object) =>
          annotationOf(object, PACKAGED_FOR) === metadata.name && object.metadata.namespace === metadata.namespace,
      );
  const packaged = all.filter(({ object }) => isKind(object, STACK) && packagesOf(object).length > 0);
  const stacks = packaged.map(({ object }) => {
    const files = packagesOf(object).flatMap((holder) => filesOfPackage(holder));
    const { name = "", namespace = "" } = object.metadata;
    return {
      name,
      namespace,
      spec: without(objectAt(object, "spec"), "sources"),
      parts: [{ objects: objectsOfFiles(files), encrypted: [], files: () => files }],
    };
  });
  const loose = all.filter((item) => !packaged.includes(item) && annotationOf(item.object, PACKAGED_FOR) === undefined);
  const given = beyondNamespaces(loose, stacks);
  const key = digest(
    parts.map(({ data }) => data ?? null),
    64,
  );
  return packContent(
    { given: { objects: given, encrypted: [], files: () => [fileOf(given, "spec.sources")] }, stacks },
    key,
  );
}

/** Deletes the old-format packages that a member's Stack used to read, once the Stack has a bundle or is pruned. */
export async function removeEarlierPackages(cluster: Cluster, before: Live): Promise<void> {
  await inParallel(listAt(before, "spec", "sources"), async (source) => {
    const [type, field] = at(source, "secret") ? [kinds.Secret, "secret"] : [kinds.ConfigMap, "configMap"];
    const name = textAt(source, field, "name");
    const live = name && (await cluster.get(keyFor(type, before.metadata.namespace, name), { metadataOnly: true }));
    if (live && annotationOf(live, PACKAGED_FOR) === before.metadata.name)
      accepted(await cluster.write({ do: "delete", live }));
  });
}
