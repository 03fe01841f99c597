import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    projects: [
      {
        test: {
          name: "unit",
          include: ["test/{unit,simulation}/**/*.test.ts"],
          testTimeout: 300_000,
          // The default leaves a core free, which on two cores is half the machine.
          maxWorkers: "100%",
          sequence: { groupOrder: 0 },
        },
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
        test: { name: "chaos", include: ["test/chaos/*.test.ts"], sequence: { groupOrder: 2 }, testTimeout: 1_800_000 },
      },
    ],
  },
});
