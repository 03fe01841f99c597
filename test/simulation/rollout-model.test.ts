import { test } from "vitest";
import { playHistory } from "./rollout-histories.ts";

const { SEED, SEEDS = 1 } = process.env;
const seeds = SEED ? [Number(SEED)] : Array.from({ length: 2 * Number(SEEDS) }, (_, index) => index + 1);

test.each(seeds)("history %i: every cluster runs what the model says", (seed) => playHistory(seed));
