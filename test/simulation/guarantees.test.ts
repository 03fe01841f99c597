import { expect, test } from "vitest";
import { play } from "./run.ts";
import { scenarios } from "./scenarios.ts";

// The default keeps `npm test` within its time. `npm run test:seeds` runs more.
const { SEED, SEEDS = 1 } = process.env;
const seeds = SEED ? [Number(SEED)] : Array.from({ length: Number(SEEDS) }, (_, index) => index + 1);

test.each(Object.keys(scenarios))(
  "%s: under faults, every guarantee holds and the end state is the same",
  async (name) => {
    const expected = await play(scenarios[name]);
    for (const seed of seeds) {
      try {
        expect(await play(scenarios[name], seed)).toEqual(expected);
      } catch (error) {
        error.message = `replay with SEED=${seed} npm run test:seeds -- guarantees -t '^${name}:'\n${error.message}`;
        throw error;
      }
    }
  },
);

test("a seed replays exactly", async () => {
  const scenario = { ...scenarios.configs, end: ({ invocations }) => invocations };
  expect(await play(scenario, 3)).toEqual(await play(scenario, 3));
});
