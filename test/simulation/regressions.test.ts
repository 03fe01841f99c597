import { expect, onTestFinished, test, vi } from "vitest";
import * as migration from "../../shared/controllers/fleet/migration.ts";
import * as dryRuns from "../../shared/controllers/stacks/apply/dry-run.ts";
import { Ledger } from "../../shared/controllers/stacks/ledger.ts";
import * as runs from "../../shared/controllers/stacks/plan/runs.ts";
import { Brake } from "../../shared/engine/write/brake.ts";
import { Fence } from "../../shared/engine/write/fence.ts";
import { play } from "./run.ts";
import { scenarios } from "./scenarios.ts";

// The simulation is only worth its time if it notices a missing safeguard.

function forgetDryRunProgress() {
  const { dryRun } = dryRuns;
  return vi.spyOn(dryRuns, "dryRun").mockImplementation((cluster, pending, options) => {
    options.ledger.note({ checked: undefined });
    return dryRun(cluster, pending, options);
  });
}

function forgetRecordInRestore() {
  const { storedProgress } = migration;
  return vi.spyOn(migration, "storedProgress").mockImplementation((live, status) => {
    const progress = storedProgress(live, status);
    return progress && { ...progress, abandoned: status.revision && progress.abandoned };
  });
}

test.each([
  [
    "the stale-write fence",
    "brokercells",
    "a newer write was undone",
    () => vi.spyOn(Fence.prototype, "confirm").mockResolvedValue(),
  ],
  [
    "the guard of a Job that removes itself",
    "stages",
    "a Job ran twice",
    () => vi.spyOn(runs, "guarded").mockImplementation((child) => child),
  ],
  [
    "the guard of a Restart that removes itself",
    "expiring",
    "a Restart ran twice",
    () => vi.spyOn(runs, "guarded").mockImplementation((child) => child),
  ],
  [
    "the history that outlasts a restore",
    "stages",
    "a Job ran twice",
    () => vi.spyOn(Ledger.prototype, "saveHistory").mockResolvedValue(),
  ],
  ["the saved place of a dry run", "deadlines", "gained no ground", forgetDryRunProgress],
  ["the record of a rollout", "fleet-restores", "an abandoned revision went out again", forgetRecordInRestore],
  ["the brake", "fight", "ran on unbraked", () => vi.spyOn(Brake.prototype, "holds").mockReturnValue(false)],
])("without %s, the scenario %s finds: %s", async (_, name, symptom, takeOut) => {
  const spy = takeOut();
  onTestFinished(() => spy.mockRestore());
  let found = "";
  for (let seed = 1; seed <= 500 && !found.includes(symptom); seed++)
    await play(scenarios[name], seed).catch((error) => {
      found = `${error.message} ${JSON.stringify(error.actual)}`;
    });
  expect(found).toContain(symptom);
});
