// Checks that a rolling restart stays within a disruption budget. Kubernetes itself enforces budgets only on evictions.

import type { Manifest } from "../../core/objects/object.ts";
import { wantedReplicas } from "../../core/objects/workload.ts";
import { at, type Json, numberAt, objectAt } from "../../core/values/json.ts";
import { readyPodsOf } from "./eligibility.ts";

function countOf(portion: Json | undefined, total: number, round: (exact: number) => number): number {
  const text = String(portion);
  return text.endsWith("%") ? round((Number.parseInt(text, 10) * total) / 100) : Number(text);
}

/** How many pods the workload's own strategy lets be unavailable at once, with Kubernetes' defaults and rounding. */
function mostUnavailable(workload: Manifest): number {
  const isDaemonSet = workload.kind === "DaemonSet";
  const total = isDaemonSet ? (numberAt(workload, "status", "desiredNumberScheduled") ?? 0) : wantedReplicas(workload);
  if (workload.kind === "Deployment" && at(workload, "spec", "strategy", "type") === "Recreate") return total;
  const strategy = objectAt(workload, "spec", workload.kind === "Deployment" ? "strategy" : "updateStrategy");
  const { maxSurge, maxUnavailable } = workload.kind === "CloneSet" ? strategy : objectAt(strategy, "rollingUpdate");
  const defaults = { Deployment: ["25%", "25%"], CloneSet: [0, "20%"] }[workload.kind] ?? [0, 1];
  const surge = countOf(maxSurge ?? defaults[0], total, Math.ceil);
  const roundsUp = isDaemonSet || (workload.kind === "CloneSet" && surge === 0);
  const unavailable = countOf(maxUnavailable ?? defaults[1], total, roundsUp ? Math.ceil : Math.floor);
  return surge === 0 ? Math.max(unavailable, 1) : unavailable;
}

/** Why the budget has no room for the restart. `isLasting`: it would have none even if all of its pods were healthy. */
export function lackOfRoom(workload: Manifest, budget: Manifest): { message: string; isLasting: boolean } | undefined {
  const count = (field: string): number | undefined => numberAt(budget, "status", field);
  const [healthy, needed] = [count("currentHealthy") ?? 0, count("desiredHealthy") ?? 0];
  const most = mostUnavailable(workload);
  const ready = readyPodsOf(workload);
  // A Deployment counts the pods that are unready already against its own limit.
  const unready = workload.kind === "Deployment" ? Math.max(wantedReplicas(workload) - ready, 0) : 0;
  const taken = Math.min(Math.max(most - unready, 0), ready);
  if (taken === 0 || taken <= healthy - needed) return undefined;
  const room = Math.max(Math.max(count("expectedPods") ?? 0, healthy) - needed, 0);
  const isLasting = taken > room;
  const allowed = isLasting ? `allows ${room}` : `allows ${Math.max(healthy - needed, 0)} now`;
  const takes = `its update strategy takes away ${taken} ready ${taken === 1 ? "pod" : "pods"} at once`;
  return { message: `${takes}, and PodDisruptionBudget ${budget.metadata.name} ${allowed}`, isLasting };
}
