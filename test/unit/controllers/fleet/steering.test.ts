import { expect, test } from "vitest";
import { ABORT_FORM, ORDER_PREFIX } from "../../../../shared/controllers/fleet/names.ts";
import { openOrders } from "../../../../shared/controllers/fleet/orders.ts";
import { obey, offer, refusalOfOrder, withOutcome } from "../../../../shared/controllers/fleet/steering.ts";

const NOW = new Date(0);
const next = (before, content, more) => withOutcome(offer(before, { content, ...more }, NOW), 10);
const completed = (progress) => withOutcome({ ...progress, completedRevision: progress.revision }, 10);
const ordered = (progress, order, isStored = true) =>
  withOutcome(obey(progress, { revision: progress.revision, at: NOW.toISOString(), ...order }, isStored, NOW), 10);

const first = completed(next(undefined, "a"));
const underWay = next(first, "b");
const aborted = ordered(underWay, { verb: "abort" });
const third = completed(next(aborted, "c"));

test.each([
  ["pause", underWay, { revision: "1-a" }, undefined],
  ["resume", underWay, { revision: "1-a" }, undefined],
  ["promote", underWay, { revision: "1-a" }, "2-b has taken the place of 1-a"],
  ["promote", aborted, {}, "was given up"],
  ["abort", third, {}, "has completed"],
  ["undo", third, { to: "1-a" }, undefined],
  ["undo", third, { to: "2-b" }, "never passed every wave"],
  ["undo", third, { to: "0-z" }, "is not kept"],
  ["retry", aborted, {}, undefined],
])("%s is refused only for a reason (%#)", (verb, record, order, refusal) => {
  expect(refusalOfOrder(record, { verb, revision: record.revision, ...order })).toEqual(
    refusal && expect.stringContaining(refusal),
  );
});

test("only an abort that is carried out, and has nothing to return to, records a shortfall", () => {
  const shortfall = (...order) => ordered(...order).orders.at(-1).shortfall;
  expect([
    shortfall(underWay, { verb: "abort" }, false),
    shortfall(underWay, { verb: "abort" }, true),
    shortfall(third, { verb: "abort" }, false),
    shortfall(underWay, { verb: "pause" }, false),
  ]).toEqual([expect.stringContaining("1-a"), undefined, undefined, undefined]);
});

test("content that may be the same as a lost revision is held back only if that was given up", () => {
  const reasons = [aborted, underWay].map((before) => next(before, "b", { mayBeSame: true }).abandonReason);
  expect(reasons).toEqual(["Lost", undefined]);
});

test("the history says what became of each revision", () => {
  const outcomes = ({ history }) => history.map(({ outcome, isUndone }) => (isUndone ? "Undone" : outcome));
  expect(outcomes(third)).toEqual(["Completed", "Abandoned", "Completed"]);
  expect(outcomes(ordered(third, { verb: "undo", to: "1-a" }))).toEqual(["Completed", "Abandoned", "Undone"]);
  const overtaken = next(underWay, "c");
  expect(outcomes(ordered(overtaken, { verb: "abort" }))).toEqual(["Completed", undefined, "Abandoned"]);
});

test("the history keeps the revision to return to, however old", () => {
  const { history } = withOutcome(next(next(underWay, "c"), "d"), 2);
  expect(history.map(({ revision }) => revision)).toEqual(["1-a", "3-c", "4-d"]);
});

test("an order that is still on the object is open only until the record has it", () => {
  const order = JSON.stringify({ verb: "promote", revision: "2-b", by: "someone", at: NOW.toISOString() });
  const rollout = { metadata: { annotations: { [`${ORDER_PREFIX}x1`]: order, [ABORT_FORM]: "2-b" } } };
  const open = (record) => openOrders(rollout, { orders: [], shortForms: {}, ...record }, NOW).map(({ verb }) => verb);
  expect([open({ orders: [{ id: "x1" }] }), open({ shortForms: { [ABORT_FORM]: "2-b" } })]).toEqual([
    ["abort"],
    ["promote"],
  ]);
});
