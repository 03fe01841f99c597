import { expect, test } from "vitest";
import { expectDemoStory } from "../support/demo.ts";

test("one application goes from a chart to the fleet, through every module that touches it", async () => {
  await expectDemoStory();
});

test("the same story holds under `serve all`", async () => {
  expect(await expectDemoStory("--standalone")).toContain("starting wakeline serve all");
});
