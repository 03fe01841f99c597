import { defineConfig } from "vitest/config";

// These share nothing, so they run side by side. The default leaves a core free, which on two cores is half the machine.
const independent = { sequence: { groupOrder: 0 }, maxWorkers: "100%" };

export default defineConfig({
  test: {
    projects: [
      // Each file of these two starts control planes of its own.
      { test: { ...independent, name: "emulator", include: ["test/emulator/*.test.ts"], testTimeout: 300_000 } },
      { test: { ...independent, name: "chaos", include: ["test/chaos/*.test.ts"], testTimeout: 1_800_000 } },
      {
        test: { ...independent, name: "unit", include: ["test/{unit,simulation}/**/*.test.ts"], testTimeout: 300_000 },
      },
      {
        test: {
          name: "cluster",
          include: ["test/cluster/**/*.test.ts"],
          globalSetup: "test/support/control-planes.ts",
          // The files share the control planes, and each runs its own wakeline on them.
          fileParallelism: false,
          isolate: false,
          sequence: { groupOrder: 1 },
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
          sequence: { groupOrder: 2 },
          testTimeout: 600_000,
          hookTimeout: 600_000,
        },
      },
    ],
  },
});
