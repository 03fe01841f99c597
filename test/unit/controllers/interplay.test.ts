import { expect, test } from "vitest";
import { readinessOf } from "../../../shared/controllers/index.ts";
import { createJudge } from "../../../shared/controllers/stacks/health/health.ts";
import { failuresOf, unreadyAmong } from "../../../shared/operations/status.ts";
import { condition, rendered } from "../../support/offline.ts";
import { ours, workload } from "../../support/workloads.ts";

// Where two modules touch one workload.

const ROLLED_OUT = { replicas: 1, updatedReplicas: 1, availableReplicas: 1 };
const MARK = "wakeline.dev/restarted-at";

const web = (options) => workload("Deployment", "a", "web", options);
const stackOf = (...objects) => ours("Stack", "a", "s", { sources: [{ objects }] });
const restart = ours("Restart", "a", "r", { workloads: [{ kind: "Deployment", name: "web" }] });
const restartedAt = ({ find }) => find("Deployment").spec.template.metadata.annotations?.[MARK];

/** The result of an earlier render, with some objects replaced by kind. */
const edited = ({ objects }, changes) => objects.map((object) => ({ ...object, ...changes[object.kind] }));

test("a Stack keeps a renamed ConfigMap until no pod can need it", async () => {
  const using = (name) => {
    const deployment = web();
    deployment.spec.template.spec.volumes = [{ name: "config", configMap: { name } }];
    return stackOf(deployment, { apiVersion: "v1", kind: "ConfigMap", metadata: { name } });
  };
  const rolling = await rendered(edited(await rendered([using("old")]), { Stack: { spec: using("new").spec } }));
  expect(rolling.find("ConfigMap", "old")).toBeDefined();
  const done = await rendered(edited(rolling, { Deployment: { status: ROLLED_OUT } }));
  expect([done.find("ConfigMap", "old"), condition(done.find("Stack")).status]).toEqual([undefined, "True"]);
});

test("a Stack whose source holds an old restart's mark does not undo a newer restart", async () => {
  const exported = web();
  exported.spec.template.metadata.annotations = { [MARK]: "2025-01-01T00:00:00Z" };
  const result = await rendered([
    ...edited(await rendered([stackOf(exported)]), { Deployment: { status: ROLLED_OUT } }),
    restart,
  ]);
  expect(restartedAt(result)).toBe(result.find("Restart").status.restartedAt);
});

test("a Deployment whose rollout has given up can be restarted", async () => {
  const conditions = [{ type: "Progressing", status: "False", reason: "ProgressDeadlineExceeded" }];
  expect(restartedAt(await rendered([{ ...web(), status: { conditions } }, restart]))).toBeDefined();
});

test("a restart that was undone fails, and is not made again", async () => {
  const status = {
    restartedAt: "2026-01-01T00:00:00Z",
    workloads: [{ kind: "Deployment", namespace: "a", name: "web", state: "Restarting" }],
  };
  const result = await rendered([
    { ...web(), status: ROLLED_OUT },
    { ...restart, status },
  ]);
  expect([result.find("Restart").status.phase, restartedAt(result)]).toEqual(["Failed", undefined]);
});

test("a rollout refuses a Restart that would expire and be made again", async () => {
  const objects = [{ ...restart, spec: { ...restart.spec, ttlAfterFinished: "1m" } }];
  const { find } = await rendered([ours("FleetRollout", "wakeline-system", "r", { sources: [{ objects }] })]);
  expect([condition(find("FleetRollout")).message, find("Restart")]).toEqual([
    expect.stringContaining("ttlAfterFinished"),
    undefined,
  ]);
});

test.each([
  [5349, "stringData.pin: must be a string"],
  ["${x5349?}", "stringData.pin: a variable has no value"],
])("a Secret's wrong value is refused without being quoted (%#)", async (pin, words) => {
  const { find } = await rendered([
    stackOf({ apiVersion: "v1", kind: "Secret", metadata: { name: "s" }, stringData: { pin } }),
  ]);
  const { message } = condition(find("Stack"));
  expect([message, find("Secret")]).toEqual([expect.stringContaining(words), undefined]);
  expect(message).not.toContain("5349");
});

test("a Stack is not ready while a release holds a workload whose pods are all up", async () => {
  const applied = await rendered([stackOf(web())]);
  const { metadata } = applied.find("Deployment");
  const annotations = { "rollouts.kruise.io/in-progressing": '{"rolloutName":"web-1"}' };
  const held = await rendered(
    edited(applied, { Deployment: { status: ROLLED_OUT, metadata: { ...metadata, annotations } } }),
  );
  expect(condition(held.find("Stack")).message).toContain("its release has not ended");
});

test("a Stack names the gate that its workload's release waits for", async () => {
  const annotations = { "rollouts.kruise.io/in-progressing": '{"rolloutName":"web-1"}' };
  const live = { ...web(), metadata: { ...web().metadata, annotations }, status: ROLLED_OUT };
  const message = "batch 1 of 2 is ready; gate error does not exist";
  const status = {
    conditions: [{ type: "Ready", status: "False", reason: "Measuring", message }],
    observedGeneration: 1,
  };
  const release = {
    apiVersion: "rollouts.kruise.io/v1beta1",
    kind: "BatchRelease",
    metadata: { generation: 1 },
    status,
  };
  const judge = await createJudge({}, { cluster: { get: async () => release }, readinessOf });
  expect(await judge({ object: live }, live)).toMatchObject({ state: "progressing", message });
});

test("an aborted release needs nobody once the Stack of its workload is ready again", async () => {
  const applied = await rendered([stackOf(web())]);
  const done = await rendered(edited(applied, { Deployment: { status: ROLLED_OUT } }));
  const abortOf = (name) => ({
    apiVersion: "rollouts.kruise.io/v1beta1",
    kind: "BatchRelease",
    metadata: { name, namespace: "a", uid: name, generation: 1, creationTimestamp: "2026-01-01T00:00:00Z" },
    spec: { workloadRef: { apiVersion: "apps/v1", kind: "Deployment", name } },
    status: {
      observedGeneration: 1,
      conditions: [{ type: "Ready", status: "False", reason: "Aborted", message: "", observedGeneration: 1 }],
    },
  });
  const needingSomeone = ({ find }) =>
    failuresOf({ notReady: unreadyAmong([find("Stack"), abortOf("web"), abortOf("other")]) }).map(({ name }) => name);
  expect(needingSomeone(applied)).toEqual(["web", "other"]);
  expect(needingSomeone(done)).toEqual(["other"]);
});

test("a wave waits for the restart that a LayeredConfig's new content causes", async () => {
  const config = ours("LayeredConfig", "a", "c", {
    type: "Generic",
    base: { name: "base", key: "k" },
    output: { name: "out", key: "k" },
    restart: restart.spec,
  });
  const rollout = (k) => {
    const base = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "base", namespace: "a" }, data: { k } };
    return ours("FleetRollout", "wakeline-system", "r", { sources: [{ objects: [base, config] }] });
  };
  const phaseOf = ({ find }) => find("FleetRollout").status.phase;
  const first = await rendered([rollout("a: 1"), web()]);
  const restarting = await rendered(edited(first, { FleetRollout: { spec: rollout("a: 2").spec } }));
  const restarted = await rendered(edited(restarting, { Deployment: { status: ROLLED_OUT } }));
  expect([first, restarting, restarted].map(phaseOf)).toEqual(["Complete", "Progressing", "Complete"]);
});
