import { FLEET_ROLLOUT } from "../../controllers/fleet/names.ts";
import { type ClusterEntry, fleetRollout, type HistoryEntry } from "../../controllers/fleet/schema.ts";
import { shortVersion, withVersions } from "../../controllers/fleet/versions.ts";
import { SOURCE } from "../../controllers/sources/names.ts";
import { holdsCopies, STACK } from "../../controllers/stacks/names.ts";
import { formatKey, idOf, isKind, keyFor, type Live } from "../../core/objects/object.ts";
import { failed, type Readiness } from "../../core/objects/readiness.ts";
import { stampOf } from "../../core/objects/rollout-metadata.ts";
import { SYSTEM_NAMESPACE } from "../../core/objects/well-known.ts";
import { compareText, type Json, listAt, textAt } from "../../core/values/json.ts";
import { firstFew, shorten } from "../../core/values/text.ts";
import type { Reader } from "../../sdk/contract.ts";
import type { Member } from "../../sdk/member.ts";
import { shownReadiness } from "../status.ts";
import { fromTo, type Running, runningByStack } from "./running-versions.ts";

// Which version of each application runs where. An application is the Stacks of one namespace and name, or a rollout
// that carries no Stack.

export type Deployed = Readiness & {
  cluster: string;
  /** The rollout's revision, or for a Stack of the cluster's own, a digest of what it has applied. */
  revision?: string;
  images?: string[];
  /** The version of its Sources, or else of its images. While pods are being replaced, it shows the old and the new. */
  version?: string;
  /** Some of its pods still have an earlier template. */
  isMixed?: true;
  /** The cluster has no such Stack, so this entry comes from the rollout's status. */
  isMissing?: true;
};

export type Application = { namespace?: string; name: string; rollout?: string; clusters: Deployed[] };

export type RolloutSummary = Readiness & {
  name: string;
  revision?: string;
  stacks: { namespace: string; name: string; sources: string[] }[];
  entries: ClusterEntry[];
  history?: HistoryEntry[];
};

/** One cluster's part of the overview. It holds none of an object's content. */
export type ClusterApplications = {
  stacks: (Omit<Application, "clusters"> & { deployed: Deployed })[];
  rollouts: RolloutSummary[];
};

export const revisionOfStack = (stack: Live): string | undefined =>
  stampOf(stack)?.revision ?? textAt(stack, "status", "applied")?.slice(0, 10);

const sourceNamesOf = (spec: Json | undefined): string[] =>
  listAt(spec, "sources").flatMap((entry) => textAt(entry, "source", "name") ?? []);

/** Formats Source revisions. A version tag is shown alone, and a branch with its commit. */
const versionOfSources = (revisions: string[]): string =>
  [...new Set(revisions)].map((revision) => shortVersion(revision).replace(/^(v?\d[^@]*)@.*/, "$1")).join(" + ");

function rolloutSummary(live: Live): RolloutSummary {
  const { revision, history, clusters = [] } = fleetRollout.status.safeParse(live.status).data ?? {};
  const stacks = listAt(live, "spec", "stacks").map((stack) => ({
    namespace: textAt(stack, "namespace") ?? "",
    name: textAt(stack, "name") ?? "",
    sources: sourceNamesOf(stack),
  }));
  const entries = clusters
    .filter(({ wave }) => wave !== undefined)
    .map(({ name, state, revision, confirmedRevision, message, driftedStacks }) => ({
      name,
      state,
      revision,
      confirmedRevision,
      message,
      driftedStacks,
    }));
  return {
    name: live.metadata.name,
    ...shownReadiness(live),
    revision: revision && withVersions({ history }, revision),
    history,
    stacks,
    entries,
  };
}

export async function readApplications(
  member: Member,
  cluster: Reader,
  subjects: Live[],
): Promise<ClusterApplications> {
  const stacks = subjects.filter((live) => isKind(live, STACK) && !holdsCopies(live));
  const running = stacks.length > 0 ? await runningByStack(cluster) : new Map<string, Running>();
  const fetched = new Map(
    subjects.filter((live) => isKind(live, SOURCE)).map((live) => [idOf(live), textAt(live, "status", "revision")]),
  );
  const isHonoured = (live: Live): boolean =>
    member.hub && isKind(live, FLEET_ROLLOUT) && live.metadata.namespace === SYSTEM_NAMESPACE;
  return {
    rollouts: subjects.filter(isHonoured).map(rolloutSummary),
    stacks: stacks.map((stack) => {
      const own = running.get(idOf(stack));
      const stamp = stampOf(stack);
      const { state, reason, message } = shownReadiness(stack);
      const revisions = sourceNamesOf(stack.spec).flatMap(
        (name) => fetched.get(formatKey(keyFor(SOURCE, stack.metadata.namespace, name))) ?? [],
      );
      const deployed = {
        cluster: member.name,
        state,
        reason,
        message: shorten(message, 512),
        revision: revisionOfStack(stack),
        images: own && firstFew(own.images),
        // Use the Source's version only if the Stack is ready. Otherwise it may not have applied that version yet.
        version: (state === "ready" && versionOfSources(revisions)) || own?.version,
        isMixed: own?.isMixed || undefined,
      };
      return {
        namespace: stack.metadata.namespace,
        name: stack.metadata.name,
        rollout: stamp?.leftBehind ? undefined : stamp?.rollout,
        deployed,
      };
    }),
  };
}

export function entryState({ state, graceUntil }: Pick<ClusterEntry, "state" | "graceUntil">): Readiness["state"] {
  if (state === "Ready") return "ready";
  if (graceUntil) return "progressing";
  return ["Failed", "Unreachable", "Refused", "Drifted", "Degraded"].includes(state) ? "failed" : "progressing";
}

const fromEntry = (entry: ClusterEntry): Deployed => ({
  cluster: entry.name,
  state: entryState(entry),
  reason: entry.state,
  message: entry.message ?? "",
  revision: entry.revision,
  isMissing: true,
});

/** Adds what the rollout knows: the clusters where its Stack has not arrived, or was deleted or edited. */
function withRollout(
  application: Application,
  { entries, history, stacks }: RolloutSummary,
  readable: ReadonlySet<string>,
): Deployed[] {
  const found = new Map(application.clusters.map((deployed) => [deployed.cluster, deployed]));
  for (const entry of entries.filter(({ name }) => readable.has(name))) {
    const deployed = found.get(entry.name);
    const isEdited = entry.driftedStacks?.includes(applicationName(application));
    if (deployed && isEdited) found.set(entry.name, { ...deployed, ...failed("Drifted", entry.message ?? "") });
    // Skip a cluster that is Ready without this Stack. Its revision does not include the Stack.
    else if (!deployed && (application.namespace === undefined || entry.state !== "Ready"))
      found.set(entry.name, fromEntry(entry));
  }
  const names = stacks.find(
    ({ namespace, name }) => namespace === application.namespace && name === application.name,
  )?.sources;
  const versionAt = (revision: string | undefined): string => {
    const { sources = [] } = history?.find((entry) => entry.revision === revision) ?? {};
    return versionOfSources(
      sources.filter(({ name }) => names?.includes(name) ?? true).map((source) => source.revision),
    );
  };
  const confirmed = new Map(entries.map((entry) => [entry.name, entry.confirmedRevision]));
  return [...found.values()].map((here) => {
    const version = versionAt(here.revision);
    const earlier = here.state === "ready" ? "" : versionAt(confirmed.get(here.cluster));
    // After an undo, the last ready revision is the current one, so use the images to tell the pods apart.
    const isUntold = here.isMixed && (earlier === "" || earlier === version);
    return {
      ...here,
      version: version && !isUntold ? fromTo(earlier ? [earlier] : [], version) : here.version,
      revision: here.revision && withVersions({ history }, here.revision),
    };
  });
}

const URGENCY = { failed: 0, progressing: 1, ready: 2 };

export const byUrgency = (left: Pick<Readiness, "state">, right: Pick<Readiness, "state">): number =>
  URGENCY[left.state] - URGENCY[right.state];

const urgencyOf = ({ clusters }: Application): number =>
  clusters.reduce((least, { state }) => Math.min(least, URGENCY[state]), URGENCY.ready);

export const applicationName = ({ namespace, name }: Pick<Application, "namespace" | "name">): string =>
  namespace ? `${namespace}/${name}` : name;

/**
 * Merges the readable clusters' parts by application, failures first. `unseen` were last seen in unreadable clusters.
 */
export function applicationsOf(
  parts: ReadonlyMap<string, ClusterApplications>,
  unseen: Omit<Application, "clusters">[] = [],
): Application[] {
  const rows = new Map<string, Application>();
  const rowOf = (application: Omit<Application, "clusters">): Application => {
    const row = rows.get(applicationName(application)) ?? { ...application, clusters: [] };
    row.rollout ??= application.rollout;
    rows.set(applicationName(application), row);
    return row;
  };
  for (const { stacks } of parts.values())
    for (const { deployed, ...application } of stacks) rowOf(application).clusters.push(deployed);
  for (const { namespace, name, rollout } of unseen) rowOf({ namespace, name, rollout });
  const readable = new Set(parts.keys());
  for (const rollout of [...parts.values()].flatMap(({ rollouts }) => rollouts)) {
    for (const { namespace, name } of rollout.stacks) rowOf({ namespace, name, rollout: rollout.name });
    const carried = [...rows.values()].filter((row) => row.rollout === rollout.name);
    for (const row of carried.length > 0 ? carried : [rowOf({ name: rollout.name, rollout: rollout.name })])
      row.clusters = withRollout(row, rollout, readable);
  }
  return [...rows.values()].sort(
    (left, right) => urgencyOf(left) - urgencyOf(right) || compareText(applicationName(left), applicationName(right)),
  );
}
