import * as z from "zod";
import { FLEET_ROLLOUT } from "../../shared/controllers/fleet/names.ts";
import { BATCH_RELEASE } from "../../shared/controllers/releases/names.ts";
import { STACK } from "../../shared/controllers/stacks/names.ts";
import { dnsLabelSchema, type Key, keyFor, type Labels, objectNameSchema } from "../../shared/core/objects/object.ts";
import type { Readiness } from "../../shared/core/objects/readiness.ts";
import { SYSTEM_NAMESPACE } from "../../shared/core/objects/well-known.ts";
import type { Json } from "../../shared/core/values/json.ts";
import { firstFew } from "../../shared/core/values/text.ts";
import { parse } from "../../shared/core/values/validation.ts";
import { closureOf, type Window } from "../../shared/core/values/windows.ts";
import { type Explanation, explain } from "../../shared/operations/explain.ts";
import { type Application, byUrgency, type RolloutSummary } from "../../shared/operations/overview/applications.ts";
import { type Attention, attentionAmong } from "../../shared/operations/overview/attention.ts";
import {
  OFFERED_VERBS,
  orderRelease,
  orderRollout,
  type RolloutView,
  releaseDetails,
  rolloutView,
  type WaveView,
} from "../../shared/operations/overview/details.ts";
import {
  applicationsAmong,
  clusterOverview,
  type ReleaseSummary,
  type RestartSummary,
  type ScheduleSummary,
} from "../../shared/operations/overview/overview.ts";
import { changesBetween } from "../../shared/operations/overview/revision-changes.ts";
import { type StackTree, stackTree } from "../../shared/operations/overview/stack-tree.ts";
import { troubleOf } from "../../shared/operations/status.ts";
import type { Clock } from "../../shared/sdk/clock.ts";
import type { Cluster } from "../../shared/sdk/contract.ts";
import type { Member } from "../../shared/sdk/member.ts";
import type { OnChange } from "./mirror.ts";
import { type Latest, Overviews } from "./overviews.ts";

// The API behind the UI. Every response is built from summaries, and none contains a raw stored object.

export type ClusterCard = {
  name: string;
  labels: Labels;
  paused: boolean;
  isLoading: boolean;
  isReadable: boolean;
  /** The cluster answered, even if only with a refusal. */
  isReachable: boolean;
  trouble?: string;
  /** Why the fleet file's windows currently block changes in this cluster. */
  closed?: string;
};

export type RolloutAnswer = Omit<RolloutView, "state"> & {
  state: RolloutView["state"] | "unknown";
  explanation: Explanation;
};
export type StackAnswer = StackTree & { explanation: Explanation };

export type FleetAnswer = {
  clusters: ClusterCard[];
  applications: Application[];
  /** What has failed or waits for a person, of every kind. */
  attention: Attention[];
};

/** `unread` names the clusters that are missing from the lists. */
export type ChangesAnswer = { unread: string[]; rollouts: RolloutSummary[]; releases: ReleaseSummary[] };
export type RestartsAnswer = { unread: string[]; restarts: RestartSummary[]; schedules: ScheduleSummary[] };

export type ApiOptions = {
  members: () => Member[];
  /** With `onChange`, reads may be served from watches. Orders omit it, so that they read the cluster directly. */
  open: (member: Member, onChange?: OnChange) => Cluster;
  hub: (onChange?: OnChange) => Cluster;
  windows?: () => Window[];
  clock: Clock;
};

/**
 * Resolves to `undefined` for "not found". `order` is a POST's body. `onChange` is called when it is time to ask again.
 */
export type Api = (path: string[], order?: Json, onChange?: OnChange) => Promise<object | undefined>;

const orderSchema = z.strictObject({ verb: z.enum(OFFERED_VERBS), step: z.string().max(64) });

/**
 * Shows a cluster as unknown, not ready, while it is unreadable or its forwarder is silent. The hub has only its last
 * report.
 */
function withTroubles(view: RolloutView, latest: Latest[]): Omit<RolloutAnswer, "explanation"> {
  const troubles = new Map(latest.map(({ member, overview }) => [member.name, overview && troubleOf(overview.status)]));
  const isUnconfirmed = ({ name, state }: WaveView["clusters"][number]): boolean =>
    state === "ready" && troubles.get(name) !== undefined;
  const unconfirmed = view.waves.flatMap(({ clusters }) => clusters.filter(isUnconfirmed).map(({ name }) => name));
  const waves = view.waves.map(
    (wave): WaveView => ({
      ...wave,
      state: wave.state === "ready" && wave.clusters.some(isUnconfirmed) ? "unknown" : wave.state,
      clusters: wave.clusters
        .map((one) =>
          isUnconfirmed(one)
            ? { ...one, state: "unknown" as const, reason: "Unknown", message: troubles.get(one.name) }
            : one,
        )
        .sort((left, right) => Number(right.state === "unknown") - Number(left.state === "unknown")),
    }),
  );
  if (view.state !== "ready" || unconfirmed.length === 0) return { ...view, waves };
  return {
    ...view,
    waves,
    state: "unknown",
    reason: "Unconfirmed",
    message: `${view.message}, but nothing is heard from ${firstFew(unconfirmed).join(", ")}`,
  };
}

function fleetAnswer(latest: Latest[], windows: Window[], now: Date): FleetAnswer {
  const overviews = latest.flatMap(({ overview }) => overview ?? []);
  return {
    clusters: latest.map(({ member: { name, labels, paused, timeZone }, overview }) => ({
      name,
      labels,
      paused,
      isLoading: !overview,
      isReadable: overview !== undefined && overview.status.error === undefined,
      isReachable: overview?.status.reachable ?? false,
      trouble: overview && troubleOf(overview.status),
      closed: closureOf([windows], { labels, timeZone }, now)?.message,
    })),
    applications: applicationsAmong(overviews),
    attention: attentionAmong(overviews.map(({ status }) => status)),
  };
}

export function createApi({ members, open, hub, windows = () => [], clock }: ApiOptions): Api {
  const overviews = new Overviews((member, onChange) => clusterOverview(member, () => open(member, onChange)), clock);

  async function lists(onChange?: OnChange): Promise<ChangesAnswer & RestartsAnswer> {
    const latest = await overviews.latest(members(), onChange);
    const read = latest.flatMap(({ overview }) => overview ?? []);
    return {
      unread: latest
        .filter(({ overview }) => !overview || overview.status.error !== undefined)
        .map(({ member }) => member.name),
      rollouts: read.flatMap(({ rollouts }) => rollouts).sort(byUrgency),
      releases: read.flatMap(({ releases }) => releases).sort(byUrgency),
      restarts: read.flatMap(({ restarts }) => restarts),
      schedules: read.flatMap(({ schedules }) => schedules),
    };
  }

  async function explained(
    key: Key,
    member: Member | undefined,
    { state }: Readiness,
    onChange?: OnChange,
  ): Promise<Explanation> {
    const live = member && state !== "ready" ? await open(member, onChange).get(key) : undefined;
    return member && live
      ? explain(live, member, { members: members(), open: (one) => open(one, onChange) })
      : { chain: [] };
  }

  async function rolloutAnswer(name: string, onChange?: OnChange): Promise<RolloutAnswer | undefined> {
    const [view, latest] = await Promise.all([rolloutView(hub(onChange), name), overviews.latest(members(), onChange)]);
    const home = members().find((member) => member.hub);
    return (
      view && {
        ...withTroubles(view, latest),
        explanation: await explained(keyFor(FLEET_ROLLOUT, SYSTEM_NAMESPACE, name), home, view, onChange),
      }
    );
  }

  async function inCluster(
    [section, cluster, namespace = "", name = ""]: string[],
    order?: z.infer<typeof orderSchema>,
    onChange?: OnChange,
  ): ReturnType<Api> {
    const member = members().find((candidate) => candidate.name === cluster);
    if (!member || !dnsLabelSchema.safeParse(namespace).success || !objectNameSchema.safeParse(name).success)
      return undefined;
    if (section === "stacks" && !order) {
      const key = keyFor(STACK, namespace, name);
      const tree = await stackTree(member, open(member, onChange), key);
      return tree && ({ ...tree, explanation: await explained(key, member, tree, onChange) } satisfies StackAnswer);
    }
    if (section !== "releases") return undefined;
    const key = keyFor(BATCH_RELEASE, namespace, name);
    return order
      ? { said: await orderRelease(open(member), key, order.verb, order.step) }
      : releaseDetails(member, open(member, onChange), key);
  }

  return async (path, body, onChange) => {
    const order = body === undefined ? undefined : parse(orderSchema, body, "the order");
    const [section, name = ""] = path;
    if (path.length === 4 && section === "changes" && !order && objectNameSchema.safeParse(name).success)
      return changesBetween(hub(), name, path[2] ?? "", path[3] ?? "");
    if (path.length === 4) return inCluster(path, order, onChange);
    if (path.length === 2 && section === "rollouts" && objectNameSchema.safeParse(name).success)
      return order ? { said: await orderRollout(hub(), name, order.verb, order.step) } : rolloutAnswer(name, onChange);
    if (path.length !== 1 || order) return undefined;
    if (section === "token") return {};
    if (section === "fleet") return fleetAnswer(await overviews.latest(members(), onChange), windows(), clock.now());
    const { unread, rollouts, releases, restarts, schedules } = await lists(onChange);
    if (section === "rollouts") return { unread, rollouts, releases } satisfies ChangesAnswer;
    return section === "restarts" ? ({ unread, restarts, schedules } satisfies RestartsAnswer) : undefined;
  };
}
