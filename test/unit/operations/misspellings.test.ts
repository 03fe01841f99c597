import { expect, test } from "vitest";
import { rendered } from "../../support/offline.ts";
import { stackOf, web } from "../../support/stacks.ts";

const BATCHED = { "wakeline.dev/release": "batched" };
const BATCHES = { "wakeline.dev/batches": "1,100%" };
const workload = (labels, annotations) => ({ ...web(), metadata: { name: "web", labels, annotations } });
const warningsOf = async (object) => (await rendered([stackOf([object])])).warnings;

test("a workload that is spelt rightly gets no warning, nor does what wakeline writes on it", async () => {
  expect(await warningsOf(workload(BATCHED, BATCHES))).toEqual([]);
});

test.each([
  [{}, { "wakeline.dev/relaod": "auto" }, "wakeline.dev/relaod is no annotation or label"],
  [{ "wakeline.dev/release": "batch" }, BATCHES, "has no effect without the label wakeline.dev/release: batched"],
  [BATCHED, { ...BATCHES, "wakeline.dev/batch-gates": "error" }, "the Gate error was not found"],
])("%j with %j is warned of", async (labels, annotations, words) => {
  expect(await warningsOf(workload(labels, annotations))).toEqual([expect.stringContaining(words)]);
});

test.each(["batch-gate", "gates", "batch-soaks"])("a batched workload with %s is refused", async (name) => {
  const object = workload(BATCHED, { ...BATCHES, [`wakeline.dev/${name}`]: "errors" });
  await expect(rendered([object])).rejects.toThrow(/Unsupported value: .*wakeline\.dev\/batch-gates/);
});
