import { describe, keyOf, type Live } from "../../core/objects/object.ts";
import { isPaused } from "../../core/objects/well-known.ts";
import { compareText, type JsonObject, listAt, objectAt, stringify, textAt } from "../../core/values/json.ts";
import { earliest } from "../../core/values/time.ts";
import { type Closure, closureOf } from "../../core/values/windows.ts";
import type { Event, Failure, Pass } from "../../sdk/contract.ts";
import { rerunIfStale } from "../../sdk/failures.ts";
import { annotate } from "../../sdk/metadata-writes.ts";
import { budgetOf, isPending, type Resize, resizeOf } from "./budget.ts";
import type { Evictions } from "./evictions.ts";
import {
  type Need,
  needOf,
  observedContainers,
  type Profile,
  profileOf,
  REFUSED_SIZE,
  RESIZED_AT,
  settlesAt,
} from "./need.ts";
import { type Autoscaler, recommend, withResources } from "./recommendation.ts";
import { doubtReplacement } from "./replacement.ts";
import type { Ranges } from "./rules/limit-ranges.ts";
import { roomOf } from "./rules/pod-room.ts";

/** The live pods of one controller. They share one limit on how many may be disrupted. */
export type Group = { owner: Live; pods: Live[] };

type Candidate = { pod: Live; profile: Profile; resize: Resize; need: Need | undefined };
type Wanted = Candidate & { need: Need };

export const DEFAULT_MIN_REPLICAS = 2;
const TOO_MANY_REQUESTS = 429;
const NOT_ALLOWED = 405;

/** Newer API servers refuse a resize that the node cannot hold. With older ones, the node reports it as Infeasible. */
const TOO_LARGE_FOR_NODE = /didn't have enough allocatable resources/i;

const mostUrgentFirst = (left: Wanted, right: Wanted): number =>
  Number(right.need.scalesUp) - Number(left.need.scalesUp) ||
  right.need.change - left.need.change ||
  compareText(left.pod.metadata.name, right.pod.metadata.name);

/** Resizes or evicts running pods to match the recommendation in one reconcile, and collects what it must report. */
export class Updater {
  readonly profiles: Profile[] = [];
  readonly events: Event[] = [];
  readonly warnings: string[] = [];
  failure: Failure | undefined;
  wakeAt: Date | undefined;
  /** A disruption budget has refused an eviction. */
  blocked = false;
  /** A window has held an eviction back. */
  closure: Closure | undefined;
  private readonly doubts = new Map<Live, Failure | undefined>();

  constructor(
    private readonly autoscaler: Autoscaler,
    private readonly mode: string,
    private readonly ranges: Ranges,
    private readonly evictions: Evictions,
    private readonly pass: Pass,
  ) {}

  async update({ owner, pods }: Group): Promise<void> {
    const { now } = this.pass;
    if (pods.length < (this.autoscaler.spec.updatePolicy?.minReplicas ?? DEFAULT_MIN_REPLICAS)) return;
    const candidates = pods.map((pod) => this.assess(pod));
    const budget = budgetOf(owner, candidates, now);
    if (!budget) return;
    const ours = candidates.filter(({ pod }) => !isPaused(pod));
    this.profiles.push(...ours.map(({ profile }) => profile));
    for (const { pod, profile } of ours) if (!profile.settled) this.wakeBy(settlesAt(pod));
    const wanted = ours.filter((candidate): candidate is Wanted => candidate.need !== undefined).sort(mostUrgentFirst);
    if (wanted.length > 0) this.wakeBy(budget.growsAt);
    let left = budget.count;
    const isChosen = ({ pod }: Wanted): boolean => this.evictions.has(pod);
    for (const candidate of [...wanted.filter(isChosen), ...wanted.filter((other) => !isChosen(other))]) {
      // A pending pod serves nothing, so evicting it does not count against the budget.
      if (isPending(candidate.pod)) await this.evict(candidate.pod, owner, "it is pending");
      else if (left > 0 && ((await this.disrupt(candidate, owner)) || isChosen(candidate))) left--;
    }
  }

  private assess(pod: Live): Candidate {
    const profile = profileOf(pod, this.autoscaler.spec, this.pass.now);
    const unreported = profile.containers.some(({ inForce }) => inForce);
    const resize = resizeOf(pod, unreported, this.pass.now);
    return { pod, profile, resize, need: needOf(profile, this.autoscaler, this.ranges) };
  }

  private wakeBy(time: Date | undefined): void {
    this.wakeAt = earliest(this.wakeAt, time);
  }

  /** Returns whether the pod was resized or evicted. */
  private async disrupt({ pod, resize }: Wanted, owner: Live): Promise<boolean> {
    if (this.mode === "Recreate") return this.evict(pod, owner, "the update mode is Recreate");
    if (resize.state === "underway") return false;
    if (resize.state === "stuck" && this.mode !== "InPlace") return this.evict(pod, owner, resize.why);
    return this.resize(pod, owner);
  }

  private async resize(pod: Live, owner: Live): Promise<boolean> {
    const { cluster, now } = this.pass;
    const observed = observedContainers(pod);
    const sized = recommend(observed, this.autoscaler, { ...this.ranges, room: roomOf(pod, observed) });
    const containers = listAt(pod, "spec", "containers").map((container) =>
      withResources(container, sized[observed.indexOf(container)]),
    );
    const written = await cluster.write({
      do: "patch",
      live: pod,
      subresource: "resize",
      patch: { spec: { containers } },
    });
    if (written.result === "refused") {
      if (this.mode !== "InPlace") return this.evict(pod, owner, written.message);
      if (!TOO_LARGE_FOR_NODE.test(written.message)) return this.report(written, "ResizeRefused");
      const asked = containers.map((container) => [
        textAt(container, "name"),
        objectAt(container, "resources", "requests"),
      ]);
      await annotateAfresh(cluster, pod, { [REFUSED_SIZE]: stringify(Object.fromEntries(asked)) });
      this.events.push({ type: "Warning", reason: "ResizeInfeasible", message: written.message, about: pod });
      return false;
    }
    if (written.result !== "updated") return false;
    this.events.push({
      type: "Normal",
      reason: "InPlaceResizedByVPA",
      message: "Resized in place to the recommendation",
      about: pod,
    });
    const annotations = { vpaInPlaceUpdated: "true", [RESIZED_AT]: now.toISOString(), [REFUSED_SIZE]: null };
    await annotateAfresh(cluster, written.live, annotations);
    return true;
  }

  private async evict(pod: Live, owner: Live, why: string): Promise<boolean> {
    if (this.mode === "InPlace") return false;
    const { fleet, member, now } = this.pass;
    this.closure ??= closureOf([fleet.settings.windows], member, now);
    this.wakeBy(this.closure?.until);
    if (this.closure) return false;
    if (!this.doubts.has(owner))
      this.doubts.set(owner, await doubtReplacement({ pod, owner }, this.autoscaler, this.ranges, this.pass));
    const doubt = this.doubts.get(owner);
    this.failure ??= doubt;
    if (doubt) return false;
    await this.evictions.choose(pod);
    const written = await this.pass.cluster.write({ do: "evict", live: pod });
    if (written.result === "refused") return this.report(written, "EvictionRefused");
    if (written.result !== "evicted") return false;
    const message = `Evicted ${describe(pod)} to apply the recommendation: ${why}`;
    this.events.push(
      { type: "Normal", reason: "EvictedByVPA", message, about: pod },
      { type: "Normal", reason: "EvictedPod", message },
    );
    return true;
  }

  /**
   * Records a refusal. It is only a warning if a disruption budget refused, or `wakeline render`, which disrupts no
   * pod.
   */
  private report({ code, message }: { code: number; message: string }, reason: string): false {
    if (code === TOO_MANY_REQUESTS) this.blocked = true;
    if (code === TOO_MANY_REQUESTS || code === NOT_ALLOWED) this.warnings.push(message);
    else this.failure ??= { reason, message };
    return false;
  }
}

/**
 * Annotates a resized pod, and retries here on a conflict, which is likely since the node reacts at once. A new
 * reconcile would not know that the annotation is missing.
 */
function annotateAfresh(cluster: Pass["cluster"], resized: Live, annotations: JsonObject): Promise<void> {
  return rerunIfStale(async () => {
    const live = await cluster.get(keyOf(resized));
    if (live?.metadata.uid === resized.metadata.uid) await annotate(cluster, live, annotations);
  });
}
