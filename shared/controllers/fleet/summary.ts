import type { Condition } from "../../core/objects/conditions.ts";
import { summarize } from "../../core/values/text.ts";
import { failedClusters, type Progress, type Rules } from "./progress.ts";
import type { ClusterEntry } from "./schema.ts";

const listed = (entries: ClusterEntry[]): string =>
  summarize(entries.map(({ name, state, message }) => `${name} (${state})${message ? `: ${message}` : ""}`));

/** The Ready condition of a rollout. */
export function readyCondition(progress: Progress, rules: Rules): Condition {
  const { phase, revision, completedRevision, wave, abandoned, clusters } = progress;
  const open = clusters.filter(({ state }) => !["Pending", "Ready", "Left"].includes(state));
  const not = (message: string, reason: string = phase): Condition => ({
    type: "Ready",
    status: "False",
    reason,
    message,
  });
  const position = `wave ${wave} of ${rules.waves.length}`;
  const givenUp = `revision ${revision} was given up, since ${abandoned}`;
  switch (phase) {
    case "Progressing":
      return not(`${position} waits for ${listed(open)}`);
    case "Soaking":
      return not(`${position} soaks until ${progress.soakUntil}`);
    case "AwaitingApproval":
      return not(`${position} of revision ${revision} waits for \`wakeline rollout promote\``);
    case "Halted":
      if (abandoned) return not(`${givenUp}; no revision has completed, so there is none to return to`);
      return not(`${position} is halted by ${listed(failedClusters(progress, rules))}`);
    case "RollingBack":
      return not(`${givenUp}; the return to ${completedRevision} waits for ${listed(open)}`);
    case "RolledBack":
      return not(`${givenUp}; the fleet is back at ${completedRevision}`);
    case "Complete": {
      const isTolerated =
        open.every(({ state }) => state === "Failed" || state === "Unreachable") &&
        open.length <= (rules.spec.failureThreshold ?? 0);
      const message = `revision ${revision} passed every wave${open.length > 0 ? `, but for ${listed(open)}` : ""}`;
      return isTolerated ? { type: "Ready", status: "True", reason: phase, message } : not(message, "CatchingUp");
    }
  }
}
