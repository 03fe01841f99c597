import { FLEET_ROLLOUT } from "../controllers/fleet/names.ts";
import type { ClusterEntry } from "../controllers/fleet/schema.ts";
import { BATCH_RELEASE } from "../controllers/releases/names.ts";
import { workloadRefOf } from "../controllers/releases/release.ts";
import { fleetRestart } from "../controllers/restarts/fleet/schema.ts";
import { FLEET_RESTART, RESTART } from "../controllers/restarts/names.ts";
import { restart } from "../controllers/restarts/schema.ts";
import { Workloads } from "../controllers/restarts/workloads.ts";
import { dependenciesOf, STACK } from "../controllers/stacks/names.ts";
import { findCondition } from "../core/objects/conditions.ts";
import { idOf, isKind, type Key, keyFor, type Live, refOf } from "../core/objects/object.ts";
import { kinds } from "../core/objects/resources.ts";
import { rolloutSelector, stampOf } from "../core/objects/rollout-metadata.ts";
import { SYSTEM_NAMESPACE } from "../core/objects/well-known.ts";
import { isPodOf, isRollingWorkload } from "../core/objects/workload.ts";
import { listAt, textAt } from "../core/values/json.ts";
import { shellWord } from "../core/values/text.ts";
import { HEARTBEAT_KEY, readHeartbeat } from "../engine/watch/heartbeat.ts";
import type { Cluster } from "../sdk/contract.ts";
import { unlessForbidden } from "../sdk/failures.ts";
import type { Member } from "../sdk/member.ts";
import { inParallel } from "../sdk/parallel.ts";
import { byUrgency, entryState } from "./overview/applications.ts";
import { podNode, stackTree, type TreeNode, troubleFirst } from "./overview/stack-tree.ts";
import { reportOf } from "./rollout.ts";
import { sourcesOf } from "./rollout-result.ts";
import { shownReadiness, troubleOf, unreadable } from "./status.ts";

// Traces an unready object to its cause: rollout, cluster, Stack, object, pod. It never parses a message to do so.

/** One step in the chain of causes. `cluster` is where the object is. */
export type Link = Pick<TreeNode, "kind" | "namespace" | "name" | "state" | "reason" | "message"> & { cluster: string };

/** The last link is the cause. `command` shows more about it, or fixes it. */
export type Explanation = { chain: Link[]; command?: string; warnings?: string[] };

export type Reach = { members: readonly Member[]; open: (member: Member) => Cluster };

const CLUSTER = "Cluster";

const linkOf = (
  { kind, namespace, name, state, reason, message }: Omit<Link, "cluster">,
  { name: cluster }: Member,
): Link => ({
  cluster,
  kind,
  namespace,
  name,
  state,
  reason,
  message,
});

const linkTo = (live: Live, member: Member): Link =>
  linkOf({ kind: live.kind, ...live.metadata, ...shownReadiness(live) }, member);

const worstOf = (objects: Live[]): Live | undefined =>
  objects
    .map((live) => ({ live, ...shownReadiness(live) }))
    .filter(({ state }) => state !== "ready")
    .sort(byUrgency)[0]?.live;

class Search {
  /** Guards against cycles, since Stacks may depend on each other. */
  private readonly seen = new Set<string>();

  constructor(private readonly reach: Reach) {}

  async from(live: Live | undefined, member: Member): Promise<Link[]> {
    if (!live || this.seen.has(`${member.name} ${idOf(live)}`)) return [];
    this.seen.add(`${member.name} ${idOf(live)}`);
    const link = linkTo(live, member);
    return link.state === "ready" ? [link] : [link, ...(await this.below(live, member))];
  }

  /** Checks the cluster itself. If it is unreachable or has no forwarder, none of its statuses is current. */
  async troubleIn(member: Member): Promise<Link[]> {
    const status = await (async () => {
      const forwarder = await unlessForbidden(
        this.reach
          .open(member)
          .get(HEARTBEAT_KEY)
          .then((lease) => readHeartbeat(lease, new Date())),
      );
      return { name: member.name, reachable: true, paused: member.paused, objects: 0, notReady: [], forwarder };
    })().catch((error) => unreadable(member, error));
    const message = troubleOf(status);
    const reason = status.forwarder ? "Silent" : status.reachable ? "Unreadable" : "Unreachable";
    return message ? [linkOf({ kind: CLUSTER, name: member.name, state: "failed", reason, message }, member)] : [];
  }

  private async below(live: Live, member: Member): Promise<Link[]> {
    const cluster = this.reach.open(member);
    const { namespace } = live.metadata;
    if (isKind(live, FLEET_ROLLOUT)) return this.belowRollout(live, member);
    if (isKind(live, FLEET_RESTART)) return this.belowFleetRestart(live, member);
    if (isKind(live, RESTART)) return this.belowRestart(live, member);
    if (isKind(live, STACK)) return this.belowStack(live, member);
    if (isKind(live, BATCH_RELEASE)) {
      const ref = workloadRefOf(live);
      const workload =
        ref && (await unlessForbidden(cluster.get(refOf({ ...ref, metadata: { name: ref.name, namespace } }))));
      const pod = workload ? await this.failingPodOf(workload, member) : [];
      return workload && pod.length > 0 ? [linkTo(workload, member), ...pod] : [];
    }
    return isRollingWorkload(live) || isKind(live, kinds.Job) ? this.failingPodOf(live, member) : [];
  }

  private async failingPodOf(workload: Live, member: Member): Promise<Link[]> {
    const pods = await unlessForbidden(
      this.reach.open(member).list({ ...kinds.Pod, namespace: workload.metadata.namespace }),
    );
    const [pod] = troubleFirst((pods ?? []).filter((one) => isPodOf(workload, one)).map(podNode));
    return pod && pod.state !== "ready" ? [linkOf({ ...pod, namespace: workload.metadata.namespace }, member)] : [];
  }

  private async worstAmong(keys: Key[], member: Member): Promise<Link[]> {
    const found = await inParallel(keys, (key) => unlessForbidden(this.reach.open(member).get(key)));
    return this.from(worstOf(found.filter((live) => live !== undefined)), member);
  }

  private async belowRollout(rollout: Live, hub: Member): Promise<Link[]> {
    const entries = (reportOf(rollout).status.clusters ?? []).filter(
      ({ state }) => !["Ready", "Pending", "Left"].includes(state),
    );
    const [entry] = entries.toSorted((left, right) =>
      byUrgency({ state: entryState(left) }, { state: entryState(right) }),
    );
    return entry ? this.inCluster(entry, rollout, hub) : this.worstAmong(sourcesOf(rollout), hub);
  }

  private async inCluster(entry: ClusterEntry, rollout: Live, hub: Member): Promise<Link[]> {
    const { name, state: reason, message = "" } = entry;
    const member = this.reach.members.find((one) => one.name === name);
    const link = linkOf({ kind: CLUSTER, name, state: entryState(entry), reason, message }, member ?? hub);
    if (!member) return [link];
    const trouble = await this.troubleIn(member);
    if (trouble.length > 0) return trouble;
    const stacks = await unlessForbidden(
      this.reach.open(member).list({ ...STACK, selector: rolloutSelector(rollout.metadata.name) }),
    );
    return [link, ...(await this.from(worstOf((stacks ?? []).filter((stack) => !stampOf(stack)?.leftBehind)), member))];
  }

  private async belowFleetRestart(run: Live, hub: Member): Promise<Link[]> {
    const { outcomes = [], clusters = [] } = fleetRestart.status.safeParse(run.status).data ?? {};
    const [entry] = [
      ...["Failed", "Incomplete", "Missed"].flatMap((state) =>
        outcomes.filter(({ result }) => result === state).map((outcome) => ({ ...outcome, state })),
      ),
      ...clusters.filter(({ state }) => !["Ready", "Pending", "Left"].includes(state)),
    ];
    if (!entry) return [];
    const { name, state: reason, message = "" } = entry;
    const member = this.reach.members.find((one) => one.name === name);
    const state = reason === "Updating" || reason === "Measuring" ? "progressing" : "failed";
    const link = linkOf({ kind: CLUSTER, name, state, reason, message }, member ?? hub);
    if (!member) return [link];
    const trouble = await this.troubleIn(member);
    const key = keyFor(RESTART, textAt(run, "spec", "namespace") ?? SYSTEM_NAMESPACE, run.metadata.name);
    return trouble.length > 0 ? trouble : [link, ...(await this.worstAmong([key], member))];
  }

  private async belowRestart(run: Live, member: Member): Promise<Link[]> {
    const { workloads = [] } = restart.status.safeParse(run.status).data ?? {};
    const entry = workloads.find(({ state }) => state === "Failed");
    const workload = entry && (await unlessForbidden(new Workloads(this.reach.open(member), [entry]).get(entry)));
    const pod = workload ? await this.failingPodOf(workload, member) : [];
    return workload && pod.length > 0 ? [linkTo(workload, member), ...pod] : [];
  }

  private async belowStack(stack: Live, member: Member): Promise<Link[]> {
    const { reason } = findCondition(stack.status, "Ready") ?? {};
    if (reason === "DependencyNotReady") return this.worstAmong(dependenciesOf(stack), member);
    // With any other reason, the Stack has not reached its objects yet. An unhealthy object is then not the cause.
    if (reason !== "Progressing" && reason !== "RolloutFailed") return this.worstAmong(sourcesOf(stack), member);
    const cluster = this.reach.open(member);
    const unwell =
      (await stackTree(member, cluster, refOf(stack)))?.objects.filter(
        ({ state }) => state === "failed" || state === "progressing",
      ) ?? [];
    const object = unwell.find(({ children }) => children?.[0]?.state === "failed") ?? unwell[0];
    if (!object) return [];
    const { namespace, release, children: [pod] = [] } = object;
    const held = release ? await unlessForbidden(cluster.get(keyFor(BATCH_RELEASE, namespace, release))) : undefined;
    const isHeld = held !== undefined && pod?.state !== "failed";
    return [
      linkOf(object, member),
      ...(isHeld
        ? [linkTo(held, member)]
        : pod && pod.state !== "ready"
          ? [linkOf({ ...pod, namespace }, member)]
          : []),
    ];
  }
}

const PULL_OR_PLACE = /Image|Pull|Schedul|Config|Creating|Pending/;

function commandFor({ kind, name, namespace, cluster, reason }: Link, { members }: Reach): string {
  const context = members.find((member) => member.name === cluster)?.connection?.context ?? cluster;
  const where = namespace ? ["-n", namespace] : [];
  const kubectl = (...words: string[]): string[] => ["kubectl", ...words, ...where, "--context", context];
  const ours = (...words: string[]): string[] => ["wakeline", ...words, ...where, "--cluster", cluster];
  const commands: Record<string, string[]> = {
    [CLUSTER]: ["wakeline", "doctor", "--cluster", name],
    FleetRollout: ["wakeline", "rollout", reason === "RolledBack" ? "history" : "status", name],
    Source: ours("refresh", name),
    BatchRelease: ours("release", "status", `batchrelease/${name}`, "--no-watch"),
    Pod: PULL_OR_PLACE.test(reason) ? kubectl("describe", `pod/${name}`) : kubectl("logs", name, "--all-containers"),
  };
  const words = Object.hasOwn(commands, kind) ? commands[kind] : undefined;
  return (words ?? kubectl("describe", `${kind.toLowerCase()}/${name}`)).map(shellWord).join(" ");
}

export async function explain(live: Live, member: Member, reach: Reach): Promise<Explanation> {
  const search = new Search(reach);
  const trouble = await search.troubleIn(member);
  const isStale = trouble.length > 0;
  const first = linkTo(live, member);
  const chain = isStale
    ? [{ ...first, state: first.state === "ready" ? ("unknown" as const) : first.state }, ...trouble]
    : await search.from(live, member);
  const cause = chain.at(-1);
  const warnings = listAt(live, "status", "warnings").filter((warning) => typeof warning === "string");
  return {
    chain,
    command: cause && cause.state !== "ready" ? commandFor(cause, reach) : undefined,
    warnings: warnings.length > 0 ? warnings : undefined,
  };
}
