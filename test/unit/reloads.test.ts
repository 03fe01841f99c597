import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parseFilter } from "../../infra/local/pubsub/filter.ts";
import { asksForReloads } from "../../shared/controllers/reloads/annotations.ts";
import { changesSince, dueAt, hasStalePods, withChanges } from "../../shared/controllers/reloads/debt.ts";
import { fingerprinter } from "../../shared/controllers/reloads/fingerprints.ts";
import { readRules } from "../../shared/controllers/reloads/rules.ts";
import { isPaid } from "../../shared/controllers/reloads/steps.ts";
import { patched } from "../../shared/core/objects/object.ts";
import { timestamp } from "../../shared/core/values/time.ts";
import { rendered } from "../support/offline.ts";
import { secret } from "../support/stacks.ts";
import { workload } from "../support/workloads.ts";

const at = (seconds) => timestamp(new Date(seconds * 1000));
const pod = (seconds) => ({ metadata: { creationTimestamp: at(seconds) } });
const seen = (fingerprint, keys = 1) => ({ kind: "Secret", name: "db", fingerprint, keys });
const input = (fingerprint, written, keys) => ({
  ...seen(fingerprint, keys),
  exists: true,
  counts: true,
  writtenAt: at(written),
});

function sight(owed, before, after, pods, { template = "a", now = 100 } = {}) {
  const changes = changesSince([before], [after]);
  return withChanges(owed, { changes, pods, templates: { before: "a", now: template }, now: new Date(now * 1000) });
}

describe("what is owed", () => {
  test("a pod from the second of the change has it only if its template came with it", () => {
    const owed = sight(undefined, seen("1"), input("2", 50), [pod(50)]);
    expect([hasStalePods(owed, [pod(50)], "a"), hasStalePods(owed, [pod(50)], "b")]).toEqual([true, false]);
    expect([hasStalePods(owed, [pod(49), pod(51)], "b"), hasStalePods(owed, [pod(51)], "a")]).toEqual([true, false]);
  });

  test("a removed key leaves no time in the object, so every pod that exists lacks the change", () => {
    const owed = sight(undefined, seen("1", 2), input("2", 10, 1), [pod(60)], { template: "b" });
    expect([hasStalePods(owed, [pod(60)], "b"), hasStalePods(owed, [pod(61)], "b")]).toEqual([true, false]);
  });

  const running = (seconds, resourceVersion) => ({
    metadata: { ...pod(seconds).metadata, resourceVersion },
    status: { phase: "Running" },
  });

  test("a pod that was running before the change lacks it, even if its template came in the same second", () => {
    const isStale = (one) => {
      const owed = sight(undefined, seen("1"), { ...input("2", 50), resourceVersion: "100" }, [one], { template: "b" });
      return hasStalePods(owed, [one], "b");
    };
    const pending = { ...running(50, "99"), status: { phase: "Pending" } };
    expect([running(50, "99"), running(50, "101"), pending].map(isStale)).toEqual([true, false, false]);
  });

  test("a key that is removed along with a change of the template needs no second rollout", () => {
    const isStale = (fresh, template) => {
      const removal = { ...input("2", 10, 1), resourceVersion: "100" };
      const owed = sight(undefined, seen("1", 2), removal, [running(20, "5"), fresh], { template, now: 100 });
      return hasStalePods(owed, [fresh], template);
    };
    expect(isStale(running(99, "101"), "b")).toBe(false);
    expect([
      isStale(running(99, "101"), "a"),
      isStale(running(99, "99"), "b"),
      isStale(running(90, "101"), "b"),
    ]).toEqual([true, true, true]);
  });

  test("a restart that is done pays for its own change, however old a pod looks, and for no later one", () => {
    const owed = sight(undefined, seen("1"), input("2", 50), [pod(10)]);
    const paidBy = (state, change) =>
      isPaid({ workload: workload("Deployment", "shop", "web"), owed, pods: [pod(10)], runs: [{ state, change }] });
    expect([paidBy("done", owed.changedAt), paidBy("done", at(40)), paidBy("skipped", owed.changedAt)]).toEqual([
      true,
      false,
      false,
    ]);
  });

  test("a change that is taken back is owed only if a pod has started with it", () => {
    const owed = sight(undefined, seen("1"), input("2", 50), [pod(10)]);
    expect(sight(owed, seen("2"), input("1", 52), [pod(10)])).toBeUndefined();
    expect(sight(owed, seen("2"), input("1", 52), [pod(10), pod(51)]).writtenAt).toBe(at(52));
  });

  test("an object's arrival is a change only for pods that started without it", () => {
    const arrives = (isOptional) => changesSince([seen(undefined)], [{ ...input("1", 5), isOptional }]).length;
    expect([arrives(true), arrives(false)]).toEqual([1, 0]);
  });

  test("a flapping input restarts at most once in each cooldown, and its last value gets a restart", () => {
    const pace = { settleMs: 5000, cooldownMs: 60_000, pauseMs: 0 };
    fc.assert(
      fc.property(fc.array(fc.integer({ min: 1, max: 90 }), { minLength: 1, maxLength: 60 }), (gaps) => {
        const changes = gaps.map((_, index) => gaps.slice(0, index + 1).reduce((sum, gap) => sum + gap));
        const restarts = [];
        let owed;
        for (let now = 1; now <= changes.at(-1) + 61; now++) {
          if (changes.includes(now)) owed = sight(owed, seen("before"), input(`at-${now}`, now), [pod(0)], { now });
          const lastRestartAt = restarts.length > 0 ? new Date(restarts.at(-1) * 1000) : undefined;
          if (!owed || dueAt(owed, { ...pace, lastRestartAt }) > new Date(now * 1000)) continue;
          restarts.push(now);
          owed = undefined;
        }
        expect(restarts.filter((time, index) => time - restarts[index - 1] < 60)).toEqual([]);
        for (const change of changes) expect(restarts.some((time) => time >= change && time <= change + 60)).toBe(true);
      }),
      { seed: 1 },
    );
  });
});

test("the annotation counts on the pod template too, and the workload's own wins", async () => {
  const metadata = (value) => ({ annotations: { "wakeline.dev/reload": value } });
  const web = patched(workload("Deployment", "shop", "web"), { spec: { template: { metadata: metadata("true") } } });
  expect([asksForReloads(web), (await readRules(web)).Secret.used]).toEqual([true, "all"]);
  expect(asksForReloads(patched(web, { metadata: metadata("false") }))).toBe(false);
});

test("a fingerprint depends on the cluster's key and on the object's name", () => {
  const [one, two] = [1, 2].map((byte) => fingerprinter(Buffer.alloc(32, byte)));
  const [a, b] = ["a", "b"].map((name) => secret(name, {}));
  expect(new Set([one.of(a, "x"), two.of(a, "x"), one.of(b, "x"), one.of(a, "y")]).size).toBe(4);
});

test.each([
  [{ "wakeline.dev/reload": "" }, "is empty"],
  [{ "wakeline.dev/reload": "yes" }, '"yes" is not understood'],
  [{ "wakeline.dev/reload": "pod/a" }, '"pod/a" is not understood'],
  [{ "wakeline.dev/reload": "a,".repeat(3000) }, "limit of 4096"],
  [{ "reloader.stakater.com/auto": "enabled" }, 'must be "true" or "false"'],
  [{ "secret.reloader.stakater.com/reload": "db-(" }, "no name or regular expression"],
  [
    { "reloader.stakater.com/auto": "true", "deployment.reloader.stakater.com/pause-period": "soon" },
    "must be a duration",
  ],
])("render warns of the wrong annotation %j", async (annotations, words) => {
  const { warnings, failures, objects } = await rendered([workload("Deployment", "shop", "web", { annotations })]);
  expect(warnings.join()).toContain(words);
  expect([failures.length, objects.length]).toEqual([0, 1]);
});

test.each([
  ["attributes:a", true],
  ['attributes."b.c" = "x y"', true],
  ['attributes.missing != "1"', true],
  ['hasPrefix(attributes.a, "1") AND -attributes:z', true],
  ['attributes:z OR (attributes.a = "12" AND NOT attributes:a)', false],
])("the embedded broker reads the filter %s", (filter, passes) => {
  expect(parseFilter(filter)({ a: "12", "b.c": "x y" })).toBe(passes);
});

test.each(["attributes:a AND attributes:b OR attributes:c", "attributes.a = 1", "data = 1"])(
  "and refuses %s",
  (filter) => {
    expect(() => parseFilter(filter)).toThrow("filter: expected");
  },
);
