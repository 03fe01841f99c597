import type { BundleRef } from "../../../core/objects/bundle.ts";
import { derivedName } from "../../../core/objects/names.ts";
import { annotationOf, apiVersionOf, formatKey, idOf, keyFor, type Live } from "../../../core/objects/object.ts";
import { kinds } from "../../../core/objects/resources.ts";
import { hasLabel, type Selector } from "../../../core/objects/selector.ts";
import { digest, type JsonObject, listAt, stringify } from "../../../core/values/json.ts";
import { parseTime } from "../../../core/values/time.ts";
import { BundleStore, digestOfPart } from "../../../sdk/bundle-store.ts";
import type { Cluster, Pass } from "../../../sdk/contract.ts";
import { accepted, failureOf, PassFailure, rerunIfStale, StaleRead, unlessForbidden } from "../../../sdk/failures.ts";
import type { Member } from "../../../sdk/member.ts";
import { annotate } from "../../../sdk/metadata-writes.ts";
import { allOf, inParallel } from "../../../sdk/parallel.ts";
import type { ClusterReport } from "../clusters.ts";
import { lostRevision } from "../names.ts";
import { entryOf, postEntry } from "./entry.ts";
import {
  ASSIGNMENT,
  ASSIGNMENT_LABEL,
  lastHeard,
  leaseKey,
  MAILBOX_OF,
  mailboxOf,
  OFFERED_AT,
  silenceOf,
} from "./names.ts";
import { type Answer, type AssignmentSpec, answerOf, specOf } from "./schema.ts";
import type { Parcel, Task } from "./task.ts";

// The hub's side of a mailbox, the namespace on the hub that a member which dials out reads. The hub puts a task there
// as an Assignment, and reads what the member has answered so far. An `Asker` is the rollout or restart that the task
// is for. A `Letter` is the task with everything else that goes into the Assignment.

export type Asker = AssignmentSpec["for"];

export type Letter = Pick<AssignmentSpec, "for" | "attempt" | "refresh" | "recheck" | "latest"> &
  Omit<Parcel, "work"> & { task: Task };

export type PostedReport = ClusterReport & Pick<Answer["report"], "shortfall" | "hasRestarted">;

const nameOf = ({ kind, name }: Asker): string => derivedName(name, kind === "FleetRollout" ? "rollout" : "restart");

/** Opens the bundles of one Assignment, in a mailbox or in the member. `shelf` is their namespace and name prefix. */
export async function bundlesOf(
  cluster: Cluster,
  namespace: string,
  name: string,
): Promise<{ store: BundleStore; shelf: { namespace: string; stem: string } }> {
  const shelf = { namespace, stem: name };
  return {
    shelf,
    store: await BundleStore.open(cluster, { [ASSIGNMENT_LABEL]: name }, { ...shelf, ownerOf: () => undefined }),
  };
}

export const keepOnly = (store: BundleStore, refs: readonly BundleRef[]): Promise<void> =>
  store.remove((secret) => !refs.some((ref) => ref.digest === digestOfPart(secret)));

/**
 * Builds the Assignment's spec. It keeps an earlier refresh or recheck request for the same attempt, because only one
 * reconcile makes the request and the member may not have seen it yet.
 */
function specFor({ bundle: _, task, ...letter }: Letter, before: AssignmentSpec | undefined): AssignmentSpec {
  const same = before?.attempt === letter.attempt ? before : undefined;
  const requests = { refresh: letter.refresh ?? same?.refresh, recheck: letter.recheck ?? same?.recheck };
  const rest = { ...letter, ...requests, task: stringify(task) };
  return { ...rest, id: digest(rest) };
}

/**
 * Turns the member's answer into a report. An answer to an earlier spec may still be valid, because the member keeps it
 * up to date until it takes the next spec.
 */
function reportFrom(answer: Answer | undefined, spec: AssignmentSpec, { revision, gates }: Task): PostedReport {
  const isOutdated =
    answer?.attempt !== spec.attempt ||
    (answer.report.state === "Failed" && answer.refresh !== spec.refresh) ||
    (answer.report.state === "Ready" && gates !== undefined && answer.id !== spec.id && !answer.report.gates);
  if (!answer || isOutdated) return { state: "Updating", message: "it has yet to answer in its mailbox" };
  const { report } = answer;
  return {
    ...report,
    // With no message, a cluster that is being updated would be visited again at once.
    message: report.message || (report.state === "Updating" ? "it is at work" : undefined),
    revision: report.revision === revision ? revision : undefined,
    readySince: parseTime(report.readySince),
    isAwaited: answer.recheck !== spec.recheck || undefined,
  };
}

/** Puts the `missing` bundles in the mailbox, and deletes the rest. Keeping a copy for 500 members would fill etcd. */
async function stock(hub: Cluster, namespace: string, letter: Letter, missing: BundleRef[]): Promise<void> {
  const { store, shelf } = await bundlesOf(hub, namespace, nameOf(letter.for));
  const absent = await inParallel(
    missing.filter((ref) => !store.has(shelf, ref)),
    async (ref) => {
      const bundle = await letter.bundle?.(ref);
      if (bundle) return { shelf, bundle };
      throw new PassFailure({ reason: "RevisionLost", message: lostRevision(letter.task.revision), stalled: true });
    },
  );
  await store.put(absent);
  await keepOnly(store, missing);
}

type Found = { lease: Live | undefined; live: Live | undefined };

/** After this many mailboxes, a reconcile reads the rest with two lists. All mailboxes share the hub's rate limit. */
const MOST_SINGLE_READS = 32;

const reads = new WeakMap<Pass, { count: number; all?: Promise<Map<string, Live>> }>();

/** Reads a member's Lease and Assignment. The lists can be shared, since `name` is the same throughout a reconcile. */
async function readMailbox(cluster: string, name: string, pass: Pass, isRepeat: boolean): Promise<Found> {
  const { cluster: hub } = pass;
  const keys = [leaseKey(cluster), keyFor(ASSIGNMENT, mailboxOf(cluster), name)];
  const sofar = reads.get(pass) ?? { count: 0 };
  reads.set(pass, sofar);
  const listAll = async (): Promise<Map<string, Live>> => {
    const lists = await allOf([
      hub.list({ ...kinds.Lease, selector: hasLabel(MAILBOX_OF) }),
      hub.list({ ...ASSIGNMENT, selector: { matchLabels: { [ASSIGNMENT_LABEL]: name } } }),
    ]);
    return new Map(lists.flat().map((live) => [idOf(live), live]));
  };
  const usesLists = !isRepeat && ++sofar.count > MOST_SINGLE_READS;
  if (usesLists) sofar.all ??= listAll();
  const all = usesLists ? await sofar.all : undefined;
  const [lease, live] = await inParallel(keys, async (key) => (all ? all.get(formatKey(key)) : hub.get(key)));
  return { lease, live };
}

async function exchange(member: Member, letter: Letter, pass: Pass, isRepeat: boolean): Promise<PostedReport> {
  const { cluster: hub, fleet } = pass;
  const [namespace, name] = [mailboxOf(member.name), nameOf(letter.for)];
  const { lease, live } = await readMailbox(member.name, name, pass, isRepeat);
  if (lease) await postEntry(hub, lease, entryOf(member, fleet.revisionOf(member), fleet.settings));
  const closeOffer = async (): Promise<void> => {
    if (!live || annotationOf(live, OFFERED_AT) === undefined) return;
    if (specOf(live)?.bundles.length) await stock(hub, namespace, letter, []);
    await annotate(hub, live, { [OFFERED_AT]: null });
  };
  const silence = silenceOf(member.name, lease, pass.now);
  // Offer nothing to a member that is silent or paused. What it should run is decided when it is back.
  if (silence || member.paused) {
    await closeOffer();
    return silence
      ? { state: "Unreachable", message: silence }
      : { state: "Paused", message: "it is paused in the fleet file" };
  }

  const [spec, answer] = [specFor(letter, specOf(live)), answerOf(live)];
  const held = listAt(live, "status", "holds");
  const missing = spec.bundles.filter((ref) => !held.includes(ref.digest));
  if (specOf(live)?.id === spec.id && answer?.id === spec.id && missing.length === 0) await closeOffer();
  else {
    if (missing.length > 0) await stock(hub, namespace, letter, missing);
    const annotations = { [OFFERED_AT]: lastHeard(lease)?.toISOString() ?? "" };
    const metadata = { name, namespace, labels: { [MAILBOX_OF]: member.name, [ASSIGNMENT_LABEL]: name }, annotations };
    const object = { apiVersion: apiVersionOf(ASSIGNMENT), kind: ASSIGNMENT.kind, metadata, spec };
    const patch = { metadata: { annotations }, spec: wholeSpec(spec) };
    const { result } = accepted(await hub.write(live ? { do: "patch", live, patch } : { do: "create", object }));
    if (result === "paused") return { state: "Paused", message: `its Assignment ${namespace}/${name} is paused` };
  }
  return reportFrom(answer, spec, letter.task);
}

/** The spec as a merge patch that also removes any optional field of the previous spec. */
export const wholeSpec = ({ refresh, recheck, latest, isWithdrawn, ...spec }: AssignmentSpec): JsonObject => ({
  ...spec,
  refresh: refresh ?? null,
  recheck: recheck ?? null,
  latest: latest ?? null,
  isWithdrawn: isWithdrawn ?? null,
});

/**
 * Posts a letter to a member and returns its report. Errors become reports, so that one member cannot fail the whole
 * reconcile, even if it writes to its mailbox so often that all of the hub's writes conflict.
 */
export function post(member: Member, letter: () => Promise<Letter>, pass: Pass): Promise<PostedReport> {
  let tries = 0;
  return rerunIfStale(async () => exchange(member, await letter(), pass, tries++ > 0), 3).catch(
    (error): PostedReport => {
      if (error instanceof StaleRead) return { state: "Unreachable", message: "its mailbox keeps changing" };
      const { reason, message } = failureOf(error);
      if (reason === "RevisionLost") return { state: "Failed", message };
      return { state: "Unreachable", message: `its mailbox cannot be used: ${message}` };
    },
  );
}

/** Treats Forbidden as empty. A hub that has not joined since its upgrade cannot list Assignments, and has none. */
const listPosted = async (hub: Cluster, selector: Selector): Promise<Live[]> =>
  (await unlessForbidden(hub.list({ ...ASSIGNMENT, selector }))) ?? [];

/** The rollouts and restarts that have an Assignment in some mailbox. */
export async function askers(hub: Cluster): Promise<Asker[]> {
  const all = (await listPosted(hub, hasLabel(MAILBOX_OF))).flatMap((live) => specOf(live)?.for ?? []);
  return [...new Map(all.map((asker) => [nameOf(asker), asker])).values()];
}

/**
 * Deletes the asker's Assignments from the mailboxes of `clusters`, by default all. Members keep what was delivered.
 */
export async function withdraw(hub: Cluster, asker: Asker, clusters?: readonly string[]): Promise<void> {
  await inParallel(await listPosted(hub, { matchLabels: { [ASSIGNMENT_LABEL]: nameOf(asker) } }), async (listed) => {
    const { namespace = "", name, labels } = listed.metadata;
    const spec = specOf(listed);
    if (!spec || clusters?.includes(labels?.[MAILBOX_OF] ?? "") === false) return;
    if (spec.bundles.length > 0) await keepOnly((await bundlesOf(hub, namespace, name)).store, []);
    await rerunIfStale(async () => {
      const live: Live | undefined = await hub.get(keyFor(ASSIGNMENT, namespace, name), { metadataOnly: true });
      if (live) accepted(await hub.write({ do: "delete", live }));
    }).catch((error) => {
      // A member that keeps writing its status must not hold up the deletion of a rollout.
      if (!(error instanceof StaleRead)) throw error;
    });
  });
}
