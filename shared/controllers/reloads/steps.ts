import type { Live } from "../../core/objects/object.ts";
import { podsReadiness } from "../../core/objects/workload.ts";
import { after, parseTime, timestamp } from "../../core/values/time.ts";
import type { Closure } from "../../core/values/windows.ts";
import { obstacleOf } from "../restarts/eligibility.ts";
import { describeInput, type Input } from "./inputs.ts";
import { hasStalePods, templateDigestOf } from "./pending-changes.ts";
import type { Traces } from "./pod-order.ts";
import { causesOf, type Run } from "./runs.ts";
import type { Owed } from "./schema.ts";

/** A Restart that cannot begin, as under a violated budget, gives its turn to others after this long. */
const LONGEST_WAIT_MS = 5 * 60_000;

export type Situation = {
  workload: Live;
  owed: Owed | undefined;
  inputs: Input[];
  /** Read only if a restart is pending. */
  pods: Live[];
  /** Records of when pods were created. Read only if they can show that the pods have the change. */
  traces?: Traces;
  runs: Run[];
  due: Date | undefined;
  closure: Closure | undefined;
  now: Date;
};

export type Step =
  | { do: "rest" }
  | { do: "restart"; owed: Owed }
  | { do: "cancel"; run: Run }
  /** A Restart is under way, and the Reload keeps its turn. */
  | { do: "follow"; run: Run; until?: Date }
  | { do: "wait"; reason: string; message: string; until?: Date; heldBy?: string }
  | { do: "fail"; reason: string; message: string };

const failedRun = ({ live, message }: Run): Step => ({
  do: "fail",
  reason: "RestartFailed",
  message: `Restart ${live.metadata.name} failed, and is not repeated before the next change: ${message}`,
});

/**
 * Whether no restart is pending any more. A finished Restart clears the change that it was created for, even if some
 * pod looks older, so that no change causes two restarts.
 */
export function hasNoPendingRestart({ workload, owed, pods, traces, runs }: Situation): boolean {
  if (!owed || runs.some(({ state, change }) => state === "done" && change === owed.changedAt)) return true;
  // Do not decide during a rollout. Old pods that are gone may still come back, and the new ones may still fail.
  const isAtRest = runs.at(-1)?.state !== "rolling" && obstacleOf(workload)?.state !== "Waiting";
  return isAtRest && !hasStalePods(owed, pods, templateDigestOf(workload), traces);
}

function stepFor(owed: Owed, { workload, inputs, runs, due, closure, now }: Situation): Step {
  const wait = (reason: string, why: string, until?: Date): Extract<Step, { do: "wait" }> => ({
    do: "wait",
    reason,
    message: `${causesOf(owed)} changed; ${why}`,
    until,
  });
  const failed = runs.find(({ state, change }) => state === "failed" && change === owed.changedAt);
  if (failed) return failedRun(failed);
  if (due && due > now) return wait("Settling", `the restart is due at ${timestamp(due)}`, due);
  const obstacle = obstacleOf(workload);
  if (obstacle)
    return wait(obstacle.state === "Waiting" ? "Waiting" : "Blocked", `it is not restarted while ${obstacle.message}`);
  const missing = inputs.find(({ exists, isRequired }) => isRequired && !exists);
  if (missing) return wait("Blocked", `new pods could not start without ${describeInput(missing)}`);
  if (closure) return { ...wait("Waiting", closure.message, closure.until), heldBy: closure.message };
  return { do: "restart", owed };
}

/** What the Reload does next. The caller must clear `situation.owed` first if `hasNoPendingRestart` is true. */
export function nextStep(situation: Situation): Step {
  const { workload, owed, runs, now } = situation;
  const run = runs.at(-1);
  if (run?.state === "rolling") return { do: "follow", run };
  const step = owed && stepFor(owed, situation);
  if (run?.state === "unstarted") {
    const until = after(parseTime(run.live.metadata.creationTimestamp) ?? now, LONGEST_WAIT_MS);
    return step?.do === "restart" && until > now ? { do: "follow", run, until } : { do: "cancel", run };
  }
  if (step) return step;
  return run?.state === "failed" && podsReadiness(workload).state !== "ready" ? failedRun(run) : { do: "rest" };
}
