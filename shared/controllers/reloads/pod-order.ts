// Works out which pods were created after a write. Timestamps are whole seconds, and removing a key leaves no timestamp
// at all. But etcd numbers all writes in one order. Two "traces" record such a number from just before a pod was
// created: the event of its creation, and its ControllerRevision.

import { fieldRecordsOf } from "../../core/objects/field-sets.ts";
import { controllerOf, keyFor, type Live } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { textAt } from "../../core/values/json.ts";
import type { Reader } from "../../sdk/contract.ts";
import { unlessForbidden } from "../../sdk/failures.ts";
import { inParallel } from "../../sdk/parallel.ts";
import { CONTROLLER_REVISION } from "./names.ts";

/** How far the timestamps of a pod and of its creation event may differ. */
const EVENT_LAG_MS = 2000;

export type Traces = { events: Live[]; revisions: Live[] };

export const createdAt = ({ metadata }: Live): string => metadata.creationTimestamp ?? "";

/**
 * The name of the pod's ControllerRevision. A DaemonSet's pods have only the hash in their label, others the whole
 * name.
 */
function revisionNameOf(pod: Live): string | undefined {
  const [hash, owner] = [pod.metadata.labels?.["controller-revision-hash"], controllerOf(pod)?.name];
  return hash === undefined || hash.startsWith(`${owner}-`) ? hash : `${owner}-${hash}`;
}

/** Reads the events and revisions. Those that we may not read are left out, and so prove nothing. */
export async function readTraces(reader: Reader, namespace: string | undefined, pods: Live[]): Promise<Traces> {
  const names = [...new Set(pods.flatMap((pod) => revisionNameOf(pod) ?? []))];
  const revisions = await inParallel(names, (name) =>
    unlessForbidden(reader.get(keyFor(CONTROLLER_REVISION, namespace, name), { metadataOnly: true })),
  );
  const events = (await unlessForbidden(reader.list({ ...kinds.Event, namespace }))) ?? [];
  return {
    events: events.filter(({ reason }) => reason === "SuccessfulCreate"),
    revisions: revisions.flatMap((revision) => revision ?? []),
  };
}

/**
 * The `resourceVersion` of the pod's owner when its controller created the pod, from the event. When many pods are
 * created at once only the first few get an event, so the others use events of about the same time.
 */
function versionInEvents(pod: Live, events: Live[]): number {
  const ofOwner = events.filter((event) => textAt(event, "involvedObject", "uid") === controllerOf(pod)?.uid);
  const own = ofOwner.filter((event) => textAt(event, "message")?.split(" ").includes(pod.metadata.name));
  const isNear = (event: Live): boolean =>
    Math.abs(Date.parse(createdAt(event)) - Date.parse(createdAt(pod))) <= EVENT_LAG_MS;
  const found = own.length > 0 ? own : ofOwner.filter(isNear);
  const versions = found.map((event) => Number(textAt(event, "involvedObject", "resourceVersion")) || 0);
  return versions.length > 0 ? Math.min(...versions) : 0;
}

/**
 * The `resourceVersion` of the pod's revision, which is written before its pods. 0 if a rollback has rewritten it
 * since.
 */
function versionOfRevision(pod: Live, revisions: Live[]): number {
  const revision = revisions.find(({ metadata }) => metadata.name === revisionNameOf(pod));
  const isOlder = revision && fieldRecordsOf(revision).every(({ time }) => time <= createdAt(pod));
  return isOlder ? Number(revision.metadata.resourceVersion) || 0 : 0;
}

/** The pods that are not proven to have been created after the write with this `resourceVersion`. */
export function mayPredate(version: string, pods: Live[], { events, revisions }: Traces): Live[] {
  const isLater = (pod: Live): boolean =>
    Math.max(versionInEvents(pod, events), versionOfRevision(pod, revisions)) > Number(version);
  const [firstLater] = pods.filter(isLater).map(createdAt).sort();
  return pods.filter((pod) => !isLater(pod) && (firstLater === undefined || createdAt(pod) <= firstLater));
}
