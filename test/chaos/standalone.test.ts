import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { Emulator } from "../../infra/local/emulator.ts";
import { seeded } from "../../shared/simulation/random.ts";
import { eventually, TestCluster } from "../support/world.ts";
import { Edits } from "./edits.ts";

const { CHAOS_FAULTS = 6, CHAOS_SEED = 1 } = process.env;

test("`serve all` is killed again and again, and no edit is lost and nothing rolls twice", async () => {
  const dir = mkdtempSync(join(tmpdir(), "wakeline-chaos-"));
  const configure = (member) => ({ ...member, modules: { stacks: {}, configs: {}, restarts: {} } });
  const emulator = new Emulator({ dir, clusters: 1, standalone: true, configure, progress() {} });
  onTestFinished(() => emulator.stop().then(() => rmSync(dir, { recursive: true, force: true })));
  await emulator.start();
  const edits = new Edits(new TestCluster("dev-1", emulator.kubeconfig));
  await edits.setUp();

  // The resync is six hours away, so only the start of the next process can make up for what a kill loses.
  const random = seeded(CHAOS_SEED);
  const edit = () => edits[random.pick(["newImage", "newDropIn", "newRestart"])]();
  for (let kills = 0; kills < Number(CHAOS_FAULTS); kills++) {
    for (let count = 0; count < 2; count++) await edit();
    // The pause picks the point in a pass at which the kill lands.
    await sleep(random.between(0, 80));
    await emulator.services.stopProcess("all");
    await edit();
    await emulator.services.startProcess("all");
  }

  await eventually("every edit to be handled", async () => (await edits.count()).lost === 0, 120_000).catch(() => {});
  const { made, lost, extra } = await edits.count();
  console.log(
    `kills of serve all: ${CHAOS_FAULTS}\nedits made: ${made}\nedits lost: ${lost}\nextra rollouts: ${extra}`,
  );
  expect({ lost, extra }).toEqual({ lost: 0, extra: 0 });
});
