import type { Condition } from "../../../core/objects/conditions.ts";
import { placed } from "../../../core/objects/diagnosis.ts";
import { describe } from "../../../core/objects/object.ts";
import { summarize } from "../../../core/values/text.ts";
import { earliest, parseTime } from "../../../core/values/time.ts";
import type { Failure, Outcome, Pass } from "../../../sdk/contract.ts";
import type { Result } from "../apply/apply.ts";
import { historyOf } from "../history.ts";
import type { Ledger } from "../ledger.ts";
import { type Finding, withCauses } from "./health.ts";

// Turns the result of a reconcile into the Stack's status.

const MOST_WARNINGS = 20;

export const notReady = (reason: string, message: string): Omit<Condition, "type"> => ({
  status: "False",
  reason,
  message,
});

const wordsOf = ({ child, health }: Finding): string => placed(health.message, describe(child.object));

const waitOf = ({ child, health }: Finding): string => `${describe(child.object)}: ${health.message}`;

/** The failure to report, if any. `unready` is the health of the objects that are not ready, failures first. */
function failureIn({ refusals, isRefusedForGood, pruned }: Result, unready: Finding[]): Failure | undefined {
  if (refusals.length > 0) return { reason: "ApplyFailed", message: summarize(refusals), stalled: isRefusedForGood };
  if (pruned?.refusals.length) return { reason: "PruneFailed", message: summarize(pruned.refusals) };
  const failures = unready.filter(({ health }) => health.state === "failed").map(wordsOf);
  return failures.length > 0
    ? { reason: "RolloutFailed", message: summarize(failures), terminal: true, isResult: true }
    : undefined;
}

function conditionOf(
  { findings, held, unmet, unfinished, pruned, again }: Result,
  unready: Finding[],
  ledger: Ledger,
): Omit<Condition, "type"> {
  if (unmet.length > 0) return notReady("DependencyNotReady", `waiting for ${summarize(unmet)}`);
  const listed = ledger.inventory.list().length;
  if (pruned?.awaits) return notReady(pruned.awaits.reason, pruned.awaits.message);
  if (unfinished && pruned)
    return notReady("Progressing", `${Math.max(listed - findings.length, 0)} objects are still to be pruned`);
  if (unfinished) return notReady("Progressing", `${findings.length} objects are applied so far`);
  if (unready.length === 0 && again) return notReady("Progressing", "hooks that have run are still to be deleted");
  if (unready.length === 0)
    return { status: "True", reason: "RolledOut", message: `${findings.length} objects are up to date` };
  const behind = held.length > 0 ? `. ${held.length} objects come after that` : "";
  // Name crashing pods first. They will be a failure as soon as the timeout passes.
  const broken = unready.filter(({ isBroken }) => isBroken);
  const slow = unready.filter(({ isBroken }) => !isBroken);
  const waits = slow.length > 0 ? [`waiting for ${summarize(slow.map(waitOf))}`] : [];
  return notReady("Progressing", `${[...broken.map(wordsOf), ...waits].join("; ")}${behind}`);
}

export async function outcomeOf(
  result: Result,
  ledger: Ledger,
  revision: string | undefined,
  pass: Pass,
): Promise<Outcome> {
  const { warnings, unfinished, findings, again } = result;
  const unready = unfinished ? [] : await withCauses(findings, pass);
  const failure = failureIn(result, unready);
  const releases = findings.flatMap(({ health: { see } }) =>
    see?.namespace ? [{ namespace: see.namespace, name: see.name }] : [],
  );
  ledger.note({
    warnings: warnings.length > 0 ? warnings.slice(0, MOST_WARNINGS) : undefined,
    releases: releases.length > 0 ? releases : undefined,
    hasBrokenPods: unready.some(({ isBroken }) => isBroken) || undefined,
  });
  const condition = failure ? notReady(failure.reason, failure.message) : conditionOf(result, unready, ledger);
  ledger.noteReady(condition, pass.now);
  if (condition.status === "True" && revision) ledger.note({ readyRevision: revision });
  // Requeue to recheck pruned objects only once everything is applied, since pruning does not run before then.
  const rechecked = result.pruned && !result.pruned.refusals.length ? ledger.departed : [];
  const lastSearch = ledger.searchesUntil && historyOf(ledger.stack)?.searchesUntil;
  return {
    status: ledger.status(),
    failure,
    unfinished,
    again,
    warnings,
    wakeAt: earliest(parseTime(lastSearch), ...rechecked.map(({ until }) => parseTime(until))),
  };
}
