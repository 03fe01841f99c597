import { expect, test } from "vitest";
import { verdictOn } from "../../../shared/operations/release.ts";

function verdict({ isAborted = false, ready = "False", stalled = false, reason, message, ...rest }) {
  const conditions = [
    { type: "Ready", status: ready, reason, message },
    ...(stalled ? [{ type: "Stalled", status: "True" }] : []),
  ];
  const status = { observedGeneration: 1, phase: "Progressing", conditions, ...rest };
  const live = { apiVersion: "rollouts.kruise.io/v1beta1", kind: "BatchRelease", metadata: { generation: 1 }, status };
  return verdictOn({ release: { live, isAborted }, status });
}

const halted = { stalled: true, reason: "BatchTimedOut", message: "slow", canaryStatus: { halted: "slow" } };

test.each([
  ["a halted release has gone wrong", halted, "bad"],
  ["an abort will move a halted release", { ...halted, isAborted: true }, "moving"],
  ["an abort will move a release that waits for a person", { reason: "AwaitingPromotion", isAborted: true }, "moving"],
  ["an abort cannot move a release that failed otherwise", { ...halted, reason: "Forbidden", isAborted: true }, "bad"],
  ["nor one that failed without a message", { stalled: true, reason: "InvalidSpec", isAborted: true }, "bad"],
  ["an abort that came too late is not awaited", { ready: "True", phase: "Completed", isAborted: true }, "good"],
])("%s", (_, state, expected) => expect(verdict(state)).toBe(expected));
