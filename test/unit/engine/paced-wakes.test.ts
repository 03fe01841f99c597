import { expect, test } from "vitest";
import { PacedWakes } from "../../../shared/engine/watch/paced-wakes.ts";
import { VirtualClock } from "../../../shared/simulation/virtual-clock.ts";

const key = (name) => ({ group: "", kind: "Thing", name });

test("looks that are due together go ten a second, each once, and not for a subject that has become ready", async () => {
  const clock = new VirtualClock();
  const began = clock.time;
  const made = [];
  const looks = new PacedWakes(clock, ({ name }) => made.push([name, clock.time - began]));
  for (const name of ["a", "b", "c", "b", "d"]) looks.add(key(name));
  looks.drop(key("c"));
  await clock.advance(1000);
  looks.add(key("e"));
  await clock.advance(1000);
  expect(made).toEqual([
    ["a", 0],
    ["b", 100],
    ["d", 200],
    ["e", 1000],
  ]);
  expect(clock.timers.size).toBe(0);
});
