import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";

// The files share nothing, so they run side by side. Many mostly wait, so there is one more worker than cores.
// A worker takes one file after another, which spares it loading and compiling the source anew for each.
const independent = {
  sequence: { groupOrder: 0 },
  maxWorkers: Math.min(availableParallelism() + 1, 6),
  isolate: false,
  execArgv: ["--max-semi-space-size=64"],
  // The control planes then take more memory, and spend less processor time on collecting garbage.
  env: { GOGC: "400" },
};

/** Ends only a test that hangs. Tests share the cores, so one may take ten times as long as it does alone. */
const HANG_MS = 600_000;

/** These take a safeguard out, and search through seeds until the simulation finds the fault. */
const SEARCHES = "test/simulation/*regressions.test.ts";

// These need programs that npm does not install, so `npm test` leaves them to `npm run test:peers`.
const peers = {
  sequence: { groupOrder: 1 },
  maxWorkers: 2,
  env: independent.env,
  testTimeout: HANG_MS,
  hookTimeout: HANG_MS,
};

/** Counts the requests that fail during a release, in real time, so nothing else may use the cores. */
const UNDER_LOAD = "test/peers/traffic.test.ts";

/** The beginnings of paths under `test`. */
const SLOWEST_FIRST = [
  "simulation",
  "emulator/guides",
  "emulator",
  "chaos",
  "cluster",
  "peers/brokers",
  "peers/project",
  "peers/metrics",
  "peers/kubelet",
];

/** A slow file that began last would leave the other cores idle. */
class SlowestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const under = (path: string) => files.filter(({ moduleId }) => moduleId.includes(`/test/${path}`));
    return [...new Set([...SLOWEST_FIRST.flatMap(under), ...(await super.sort(files))])];
  }
}

export default defineConfig({
  test: {
    sequence: { sequencer: SlowestFirst },
    projects: [
      { test: { ...independent, name: "emulator", include: ["test/emulator/*.test.ts"], testTimeout: HANG_MS } },
      { test: { ...independent, name: "chaos", include: ["test/chaos/*.test.ts"], testTimeout: 1_800_000 } },
      {
        test: {
          ...independent,
          name: "unit",
          include: ["test/{unit,simulation}/**/*.test.ts"],
          exclude: [SEARCHES],
          testTimeout: HANG_MS,
        },
      },
      {
        // `npm test` plays the first seed of these. This plays as many as `SEEDS` says.
        test: {
          ...independent,
          name: "seeds",
          include: ["test/simulation/{guarantees,rollout-model}.test.ts", SEARCHES],
          env: { SEEDS: process.env.SEEDS ?? "5" },
          testTimeout: 1_800_000,
        },
      },
      {
        test: {
          ...independent,
          name: "cluster",
          include: ["test/cluster/**/*.test.ts"],
          globalSetup: "test/support/binaries.ts",
          testTimeout: HANG_MS,
          hookTimeout: HANG_MS,
        },
      },
      { test: { ...peers, name: "peers", include: ["test/peers/**/*.test.ts"], exclude: [UNDER_LOAD] } },
      { test: { ...peers, name: "peers-alone", include: [UNDER_LOAD], sequence: { groupOrder: 2 } } },
    ],
  },
});
