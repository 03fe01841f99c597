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

// What a rollout has stored, in today's form. Every earlier form is turned into that here, and nowhere else.

/** Format 2 kept the status in charge, and this beside it for a restore. Format 1 had only the status. */
const earlierRecordSchema = recordSchema
  .pick({ revision: true, completedRevision: true, abandoned: true, opened: true })
  .extend({ history: historySchema.optional() });

const reasonIn = (abandoned: string): RolloutRecord["abandonReason"] =>
  abandoned.startsWith("it failed") ? "Failed" : abandoned.includes("undone") ? "Undone" : "Aborted";

function recordFrom(rollout: Live, status: RolloutStatus, stored: Json | undefined): RolloutRecord | undefined {
  const earlier = earlierRecordSchema.safeParse(stored).data;
  const aborted = annotationOf(rollout, "wakeline.dev/abort");
  // In a backup of format 1, an abort is all that names a revision.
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
    // Those that name the present revision are taken up once more, which changes nothing if they have acted.
    shortForms: Object.fromEntries(
      Object.entries(shortFormsOn(rollout)).filter(([, value]) => !value.startsWith(revision)),
    ),
    opened: isDone ? MOST_WAVES : opened,
    passed: isDone ? MOST_WAVES : Math.max(wave - 1, 0),
    approved: [],
  };
}

/** An entry had one `revision`: the last that was begun there, whether or not it had arrived. */
function entryFrom(entry: ClusterEntry): ClusterEntry {
  if (entry.wantedRevision !== undefined || entry.revision === undefined) return entry;
  const mayLackIt =
    ["Updating", "Unreachable", "Paused"].includes(entry.state) && entry.confirmedRevision !== entry.revision;
  const readySince = entry.state === "Ready" ? entry.since : undefined;
  return { ...entry, wantedRevision: entry.revision, revision: mayLackIt ? undefined : entry.revision, readySince };
}

/** `undefined` if the rollout has no revision yet. One that was written from an export of another starts afresh. */
export function storedProgress(rollout: Live, status: RolloutStatus): Progress | undefined {
  const json = parseJson(annotationOf(rollout, ROLLOUT_RECORD) ?? "");
  const own = textAt(json, "of") === rollout.metadata.name ? json : undefined;
  const record = recordSchema.safeParse(own).data ?? recordFrom(rollout, status, own);
  const { phase = "Progressing", soakUntil, clusters = [] } = status;
  // The record is written first, so after a crash the status may be of the revision or the waves before.
  const isOfRecord = status.revision === record?.revision && status.plan === record?.plan;
  const entries = clusters.map(entryFrom).map((entry) => (isOfRecord ? entry : { ...entry, wave: undefined }));
  return record && { ...record, phase, soakUntil, clusters: entries };
}

/**
 * The Secrets of a revision that has no bundle, if all are there. They hold the objects as they were written to members:
 * the rollout's own, and for each entry of `stacks` a Stack with packages.
 */
export function earlierParts(secrets: readonly Live[], revision: string): Live[] | undefined {
  const stored = (secret: Live): string => annotationOf(secret, "wakeline.dev/stored-revision") ?? "";
  // A retry gives the same content another number.
  const [name] = secrets
    .map(stored)
    .filter((other) => digestIn(other) === digestIn(revision))
    .sort();
  const parts = secrets.filter((secret) => stored(secret) === name).sort(byName);
  return parts[0] && annotationOf(parts[0], "wakeline.dev/part-count") === String(parts.length) ? parts : undefined;
}

/** Nothing is stored again, so a return to such a revision needs no room in the hub. */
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

/** Deletes the packages that a Stack in a member read before it was given a bundle, or was pruned. */
export async function removeEarlierPackages(cluster: Cluster, before: Live): Promise<void> {
  await inParallel(listAt(before, "spec", "sources"), async (source) => {
    const [type, field] = at(source, "secret") ? [kinds.Secret, "secret"] : [kinds.ConfigMap, "configMap"];
    const name = textAt(source, field, "name");
    const live = name && (await cluster.get(keyFor(type, before.metadata.namespace, name), { metadataOnly: true }));
    if (live && annotationOf(live, PACKAGED_FOR) === before.metadata.name)
      accepted(await cluster.write({ do: "delete", live }));
  });
}
