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

const SLOWEST_FIRST = ["simulation", "emulator", "chaos", "cluster"];

/** A slow file that began last would leave the other cores idle. */
class SlowestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const inFolder = (folder: string) => files.filter(({ moduleId }) => moduleId.includes(`/test/${folder}/`));
    return [...new Set([...SLOWEST_FIRST.flatMap(inFolder), ...(await super.sort(files))])];
  }
}

export default defineConfig({
  test: {
    sequence: { sequencer: SlowestFirst },
    projects: [
      { test: { ...independent, name: "emulator", include: ["test/emulator/*.test.ts"], testTimeout: 300_000 } },
      { test: { ...independent, name: "chaos", include: ["test/chaos/*.test.ts"], testTimeout: 1_800_000 } },
      {
        test: { ...independent, name: "unit", include: ["test/{unit,simulation}/**/*.test.ts"], testTimeout: 600_000 },
      },
      {
        test: {
          ...independent,
          name: "cluster",
          include: ["test/cluster/**/*.test.ts"],
          globalSetup: "test/support/binaries.ts",
          testTimeout: 180_000,
          hookTimeout: 180_000,
        },
      },
      {
        // These need programs that npm does not install, so `npm test` leaves them to `npm run test:peers`.
        test: {
          name: "peers",
          include: ["test/peers/**/*.test.ts"],
          fileParallelism: false,
          sequence: { groupOrder: 1 },
          testTimeout: 600_000,
          hookTimeout: 600_000,
        },
      },
    ],
  },
});
