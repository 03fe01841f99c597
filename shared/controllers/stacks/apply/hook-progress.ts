import { isKept } from "../../../core/objects/kept.ts";
import type { Live } from "../../../core/objects/object.ts";
import { equal } from "../../../core/values/json.ts";
import { deleteSet } from "../../../sdk/object-set.ts";
import { belongsTo } from "../ownership.ts";
import type { Work } from "../plan/work.ts";
import { earliestStage, isHook, isOneShot, latestStage } from "../render/hooks.ts";
import type { Staged } from "./stages.ts";

/** Records how far the change's hooks have got, and returns whether that has changed. */
export function noteHookProgress({ findings, held, objections }: Staged, { ledger }: Work): boolean {
  const { change } = ledger;
  if (!change) return false;
  const open = findings.filter(({ child, health }) => isHook(child.object) && health.state !== "ready");
  const stages = [...held, ...[...objections, ...open].map(({ child }) => child)].map(({ stage }) => stage);
  const hasFailed = open.some(({ child, health }) => isOneShot(child.object) && health.state === "failed");
  const reached = latestStage([change.reached, earliestStage(stages)]);
  ledger.change = { ...change, reached, hasFailed: hasFailed || undefined };
  return !equal(ledger.change, change);
}

/**
 * Saves the hooks' results, and then deletes the hooks. Otherwise a crash could make a deleted hook seem not yet run.
 */
export async function deleteExpiredHooks(expired: readonly Live[], { stack, cluster, ledger }: Work): Promise<void> {
  const own = expired.filter((live) => belongsTo(live, stack) && !isKept(live));
  if (own.length === 0) return;
  await ledger.save();
  await deleteSet(cluster, own);
}
