// Stacks on a cluster that has a history.

import { expect } from "vitest";
import { isTrue } from "../../shared/core/objects/conditions.ts";
import { annotated, configMap, job } from "../support/stacks.ts";
import { ours, workload } from "../support/workloads.ts";
import { rollouts, snapshot } from "./run.ts";

const NS = "shop";
const stack = (spec) => ours("Stack", NS, "shop", { sources: [{ configMap: { name: "source" } }], ...spec });
const release =
  (objects) =>
  ({ cluster }) =>
    cluster.apply(
      configMap(
        "source",
        { "all.yaml": objects.map((object) => JSON.stringify(object)).join("\n---\n") },
        { namespace: NS },
      ),
    );
const install = (objects, spec) => async (simulation) => {
  await release(objects)(simulation);
  await simulation.cluster.apply(stack(spec));
};

const app = (version) => workload("Deployment", NS, "web", { image: `web:${version}` });
const imageOf = (object) => object.spec?.template?.spec.containers[0].image;
const versionOf = (object) => Number(imageOf(object)?.split(":")[1]);
const hook = (name, when, version) =>
  annotated(job(`${name}:${version}`, { ttlSecondsAfterFinished: 0 }), { "helm.sh/hook": when }, name);

/** The image of each Job that started, in order. */
const runsIn = ({ history }) =>
  history
    .filter(({ object, before }) => object.kind === "Job" && object.status?.startTime && !before?.status?.startTime)
    .map(({ object }) => imageOf(object));

function ranTwice({ cluster }) {
  const runs = runsIn(cluster);
  return new Set(runs).size < runs.length && `a Job ran twice: ${runs}`;
}

const hasEnded = ({ history }, image) =>
  history.some(({ object }) => imageOf(object) === image && isTrue(object.status, "Complete"));

const chart = (version) => [
  hook("seed", "post-install", version),
  hook("migrate", "pre-install,pre-upgrade", version),
  app(version),
];

const stages = {
  modules: ["stacks"],
  restores: ["Stack"],
  setUp: install(chart(1)),
  edits: [2, 3, 3, 4].map((version) => release(chart(version))),
  versionOf: (object) => (object.kind === "Deployment" ? versionOf(object) : undefined),
  invariant: (simulation, { object }) =>
    ranTwice(simulation) ||
    (object.kind === "Deployment" &&
      !hasEnded(simulation.cluster, `migrate:${versionOf(object)}`) &&
      "the application went ahead of its migration"),
  mayDelete: ({ kind }) => kind === "Job",
  check: ({ cluster }) => expect(runsIn(cluster).filter((image) => image.startsWith("seed"))).toEqual(["seed:1"]),
  end: ({ cluster }) => snapshot(cluster, "Stack", "Deployment", "Job"),
};

const LENT = { "helm.sh/hook": "pre-upgrade", "helm.sh/hook-delete-policy": "hook-succeeded" };

/** Its hooks have the same text in each version, and two of them the same name. */
const chartWithSameHooks = (version) => [
  annotated({ apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "backup" } }, LENT),
  ...["dump:1", "upload:1"].map((image) => annotated(job(image), LENT, "backup")),
  app(version),
];

const changeOf = ({ metadata }) => metadata.annotations["wakeline.dev/run-digest"].split("-")[1];

function hookFault({ cluster }, { object, before }) {
  const starts = cluster.history.filter(
    (event) => event.object.kind === "Job" && event.object.status?.startTime && !event.before?.status?.startTime,
  );
  const runs = starts.map((event) => `${imageOf(event.object)} for ${changeOf(event.object)}`);
  if (new Set(runs).size < runs.length) return `a Job ran twice: ${runs}`;
  if (object.kind !== "Deployment" || !before || imageOf(object) === imageOf(before)) return undefined;
  const earlier = cluster.history.findLastIndex(
    (event) =>
      event.object.kind === "Deployment" &&
      imageOf(event.object) === imageOf(before) &&
      imageOf(event.before ?? {}) !== imageOf(before),
  );
  const since = { history: cluster.history.slice(earlier) };
  return !["dump:1", "upload:1"].every((image) => hasEnded(since, image)) && "an upgrade went ahead of its backup";
}

const hooks = {
  modules: ["stacks"],
  restores: ["Stack"],
  setUp: install(chartWithSameHooks(1)),
  edits: [2, 2, 3].map((version) => release(chartWithSameHooks(version))),
  invariant: hookFault,
  mayDelete: ({ metadata }) => metadata.name === "backup",
  check: ({ cluster }) => expect(runsIn(cluster).length).toBeLessThanOrEqual(4),
  end: ({ cluster }) => snapshot(cluster, "Stack", "Deployment", "Job", "ServiceAccount"),
};

const expiringRestart = ours("Restart", NS, "once", {
  workloads: [{ kind: "Deployment", name: "web" }],
  ttlAfterFinished: "1s",
});

const expiring = {
  modules: ["stacks", "restarts"],
  setUp: install([app(1)]),
  edits: [release([app(1), expiringRestart])],
  mayDelete: ({ kind }) => kind === "Restart",
  check: ({ cluster }) => expect(rollouts(cluster, "web"), "a Restart ran twice").toBe(1),
  end: ({ cluster }) => snapshot(cluster, "Stack", "Restart"),
};

const settings = (name) => configMap(name, { a: "b" }, { namespace: NS });

const adoption = {
  modules: ["stacks"],
  async setUp({ cluster }) {
    for (const object of [app(1), settings("taken"), settings("bystander")])
      await cluster.user.write({ do: "create", object });
  },
  edits: [
    install([...chart(1), settings("taken")]),
    install([...chart(1), settings("taken")], { adopt: true }),
    release([...chart(2), settings("taken")]),
  ],
  invariant: ranTwice,
  mayDelete: ({ kind }) => kind === "Job",
  check: ({ cluster }) =>
    expect([rollouts(cluster, "web"), runsIn(cluster).some((image) => image.startsWith("seed"))]).toEqual([1, false]),
  end: ({ cluster }) => snapshot(cluster, "Stack", "Deployment", "ConfigMap"),
};

const crowd = (stem) => Array.from({ length: 100 }, (_, index) => settings(`${stem}-${index}`));

/** No pass has time for a third of the change. */
const deadlines = {
  modules: ["stacks"],
  budgetMs: 120,
  mostPasses: 200,
  setUp: install(crowd("old")),
  edits: [release([...crowd("new"), job("migrate:1", { ttlSecondsAfterFinished: 0 })])],
  invariant: (simulation, { object }) => object.kind === "Job" && ranTwice(simulation),
  mayDelete: ({ kind, metadata }) => kind === "Job" || metadata.name.startsWith("old-"),
  check: ({ cluster }) => expect([cluster.all("ConfigMap").length, runsIn(cluster)]).toEqual([101, ["migrate:1"]]),
  end: ({ cluster }) => snapshot(cluster, "Stack", "ConfigMap"),
};

/** For two minutes, another writer undoes the image within a second of each repair. */
async function fightOverImage(simulation) {
  const { cluster, clock } = simulation;
  for (const end = clock.time + 120_000; clock.time < end; await clock.advance(1000))
    await cluster.patch(app(0), { spec: { template: app(0).spec.template } });
}

const fight = {
  modules: ["stacks"],
  setUp: install([app(1)]),
  edits: [fightOverImage, release([app(2)]), fightOverImage],
  check: ({ writes }) =>
    expect(writes.filter(({ key }) => key.startsWith("Deployment")).length, "the fight ran on unbraked").toBeLessThan(
      40,
    ),
  end: ({ cluster }) => snapshot(cluster, "Stack", "Deployment"),
};

const only =
  (name) =>
  ({ cluster }) =>
    cluster.apply(stack({ sources: [{ objects: [workload("Deployment", NS, name)] }] }));

/** A new Stack's one workload is created before it is listed, and the Stack is edited while that happens. */
const renamed = {
  modules: ["stacks"],
  async setUp(simulation) {
    await only("first")(simulation);
    await simulation.clock.advance(12);
    await only("second")(simulation);
  },
  edits: [only("third")],
  mayDelete: ({ metadata }) => ["first", "second"].includes(metadata.name),
  end: ({ cluster }) => snapshot(cluster, "Stack", "Deployment"),
};

export const stackScenarios = { renamed, stages, hooks, expiring, adoption, deadlines, fight };
