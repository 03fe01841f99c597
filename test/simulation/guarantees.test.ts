import { expect, onTestFinished, test, vi } from "vitest";
import { Fence } from "../../shared/engine/write/fence.ts";
import { play } from "./run.ts";
import { scenarios } from "./scenarios.ts";

const { SEED, SEEDS = 30 } = process.env;
const seeds = SEED ? [Number(SEED)] : Array.from({ length: Number(SEEDS) }, (_, index) => index + 1);

test.each(Object.keys(scenarios))(
  "%s: under faults, every guarantee holds and the end state is the same",
  async (name) => {
    const expected = await play(scenarios[name]);
    for (const seed of seeds) {
      try {
        expect(await play(scenarios[name], seed)).toEqual(expected);
      } catch (error) {
        error.message = `replay with SEED=${seed} npx vitest run guarantees -t '^${name}:'\n${error.message}`;
        throw error;
      }
    }
  },
);

test("a seed replays exactly", async () => {
  const scenario = { ...scenarios.configs, end: ({ invocations }) => invocations };
  expect(await play(scenario, 3)).toEqual(await play(scenario, 3));
});

test("with the stale-write fence taken out, the simulation finds a newer write undone", async () => {
  const confirm = vi.spyOn(Fence.prototype, "confirm").mockResolvedValue();
  onTestFinished(() => confirm.mockRestore());
  const search = async () => {
    for (let seed = 1; seed <= 500; seed++) await play(scenarios.brokercells, seed);
  };
  await expect(search()).rejects.toMatchObject({
    actual: expect.arrayContaining([expect.stringContaining("a newer write was undone")]),
  });
});
