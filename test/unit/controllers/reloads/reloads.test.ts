import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parseFilter } from "../../../../infra/local/pubsub/filter.ts";
import { asksForReloads } from "../../../../shared/controllers/reloads/annotations.ts";
import { fingerprinter } from "../../../../shared/controllers/reloads/fingerprints.ts";
import {
  changesSince,
  dueAt,
  hasStalePods,
  withChanges,
} from "../../../../shared/controllers/reloads/pending-changes.ts";
import { readRules } from "../../../../shared/controllers/reloads/rules.ts";
import { hasNoPendingRestart } from "../../../../shared/controllers/reloads/steps.ts";
import { patched } from "../../../../shared/core/objects/object.ts";
import { timestamp } from "../../../../shared/core/values/time.ts";
import { keyedDigest } from "../../../../shared/sdk/digest-key.ts";
import { rendered } from "../../../support/offline.ts";
import { secret } from "../../../support/stacks.ts";
import { workload } from "../../../support/workloads.ts";

const at = (seconds) => timestamp(new Date(seconds * 1000));
const pod = (seconds) => ({ metadata: { creationTimestamp: at(seconds) } });
const seen = (fingerprint, keys = 1) => ({ kind: "Secret", name: "db", fingerprint, keys });
const input = (fingerprint, written, keys) => ({
  ...seen(fingerprint, keys),
  exists: true,
  counts: true,
  writtenAt: at(written),
  resourceVersion: "100",
});

function sight(owed, before, after, pods, { template = "a", now = 100 } = {}) {
  const changes = changesSince([before], [after]);
  return withChanges(owed, { changes, pods, templates: { before: "a", now: template }, now: new Date(now * 1000) });
}

describe("what is owed", () => {
  const owned = (seconds, name = "web-1", labels = {}) => ({
    metadata: {
      ...pod(seconds).metadata,
      name,
      labels,
      ownerReferences: [{ name: "web", uid: "u", controller: true }],
    },
  });
  /** The event of a pod's creation, by a controller that had seen this version of the pod's owner. */
  const created = ({ metadata: { name, creationTimestamp } }, version) => ({
    metadata: { creationTimestamp },
    message: `Created pod: ${name}`,
    involvedObject: { uid: "u", resourceVersion: String(version) },
  });
  const isStale = (owed, pods, events, template = "b") => hasStalePods(owed, pods, template, { events, revisions: [] });

  test("a pod from the second of the change has it only if it came second, with a new template", () => {
    const one = owned(50);
    const owed = sight(undefined, seen("1"), input("2", 50), [one], { template: "b" });
    expect(isStale(owed, [one], [created(one, 101)])).toBe(false);
    expect([
      isStale(owed, [one], [created(one, 99)]),
      isStale(owed, [one], []),
      isStale(owed, [one], [created(one, 101)], "a"),
      isStale(owed, [owned(49, "web-0"), owned(51)], []),
    ]).toEqual([true, true, true, true]);
    expect(isStale(owed, [owned(51)], [], "a")).toBe(false);
  });

  test("a pod that got no event of its own goes by the first of its batch, or by an earlier pod", () => {
    const pods = [owned(50), owned(50, "web-2"), owned(80, "web-3")];
    const owed = sight(undefined, seen("1", 2), input("2", 10, 1), pods, { template: "b" });
    expect([101, 99].map((version) => isStale(owed, pods, [created(pods[0], version)]))).toEqual([false, true]);
  });

  test("a pod goes by its template's revision, unless a rollback has written that again", () => {
    const one = owned(50, "web-1", { "controller-revision-hash": "abc" });
    const owed = sight(undefined, seen("1"), input("2", 50), [one], { template: "b" });
    const isStaleBy = (resourceVersion, written) => {
      const metadata = { name: "web-abc", resourceVersion, managedFields: [{ time: at(written) }] };
      return hasStalePods(owed, [one], "b", { events: [], revisions: [{ metadata }] });
    };
    expect([isStaleBy("101", 50), isStaleBy("99", 50), isStaleBy("101", 60)]).toEqual([false, true, true]);
  });

  test.each([
    ["is removed", seen("1", 2), input("2", 10, 1)],
    ["is removed after another was added", { ...seen("1"), keyNames: "a" }, { ...input("2", 10), keyNames: "b" }],
  ])("a key that %s leaves no time, so even a pod that has only just come may lack the change", (_, before, after) => {
    const one = owned(99);
    const owed = sight(undefined, before, after, [one], { template: "b" });
    expect([99, 101].map((version) => isStale(owed, [one], [created(one, version)]))).toEqual([true, false]);
    expect(isStale(owed, [owned(100)], [])).toBe(false);
  });

  test("a restart that is done pays for its own change, however old a pod looks, and for no later one", () => {
    const owed = sight(undefined, seen("1"), input("2", 50), [pod(10)]);
    const paidBy = (state, change) =>
      hasNoPendingRestart({
        workload: workload("Deployment", "shop", "web"),
        owed,
        pods: [pod(10)],
        runs: [{ state, change }],
      });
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
  const [one, two] = [1, 2].map((byte) => fingerprinter(keyedDigest(Buffer.alloc(32, byte))));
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
