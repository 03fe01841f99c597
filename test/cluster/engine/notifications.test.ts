import { createHmac } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { HTTP } from "cloudevents";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { encodeMessage } from "../../../shared/adapters/pubsub/message.ts";
import { BATCHED } from "../../../shared/controllers/releases/names.ts";
import { STACK } from "../../../shared/controllers/stacks/names.ts";
import { formatKey, keyFor, keyOf, patched } from "../../../shared/core/objects/object.ts";
import { kinds } from "../../../shared/core/objects/resources.ts";
import { SYSTEM_NAMESPACE } from "../../../shared/core/objects/well-known.ts";
import { newsRecordOf } from "../../../shared/engine/notify/record.ts";
import { startReceiver } from "../../support/receiver.ts";
import { configMap, stackOf } from "../../support/stacks.ts";
import { ours, workload } from "../../support/workloads.ts";
import { eventually, useWorld } from "../../support/world.ts";

const world = useWorld({
  modules: ["fleet", "stacks", "releases"],
  clusters: 3,
  configure: (member) => ({ ...member, labels: { env: member.hub ? "staging" : "prod" } }),
});
const [hub] = world.clusters;
const receiver = await startReceiver();
afterAll(receiver.close);

const SECRET = "a signing secret";

beforeAll(async () => {
  writeFileSync(join(world.dir, "slack"), `\ufeff${receiver.url("/slack/T0KEN")}\r\n`);
  writeFileSync(join(world.dir, "secret"), `${SECRET}\n`);
  const notifications = [
    {
      name: "on-call",
      type: "slack",
      urlFile: "slack",
      events: ["Failed", "RolledBack"],
      clusterSelector: { matchLabels: { env: "prod" } },
    },
    { name: "audit", type: "webhook", url: receiver.url("/audit"), secretFile: "secret" },
    { name: "flaky", type: "webhook", url: receiver.url("/flaky"), namespaces: ["notify-flaky"] },
  ];
  await world.services.writeFleet(world.services.members, { notifications });
  // A message for a cluster that it does not know makes the function read the file at once.
  await world.push(encodeMessage(keyFor(STACK, "none", "none")).data, "unknown");
});

const audited = (name) =>
  receiver.at("/audit").filter(({ body }) => body.data.name === name || body.data.namespace === name);
const sentAll = (target) => hub.until(target, (live) => !newsRecordOf(live).outbox);

test("a wave that fails and is rolled back sends exactly its messages, however often each delivery comes", async () => {
  const namespace = `notify-${Date.now()}`;
  const rollout = (image) => {
    const app = patched(
      workload("Deployment", namespace, "web", {
        annotations: { "wakeline.dev/batches": "100%", "wakeline.dev/batch-timeout": "2s" },
      }),
      { metadata: { labels: BATCHED } },
    );
    const overrides = [
      {
        clusterSelector: { matchLabels: { env: "prod" } },
        target: { name: "web" },
        containers: [{ name: "app", image }],
      },
    ];
    const stacks = [{ name: "web", namespace, sources: [{ objects: [app] }], overrides }];
    return ours("FleetRollout", SYSTEM_NAMESPACE, namespace, {
      stacks,
      waves: [{ count: 1 }, {}],
      onFailure: "Rollback",
    });
  };
  const key = { ...keyOf(rollout("")), version: "v1alpha1" };
  onTestFinished(() => hub.delete(key));
  let isOver = false;
  const duplicates = (async () => {
    while (!isOver)
      await Promise.all(
        ["notifier", "notifier", "fleet-rollout"].map((controller) =>
          world.push(encodeMessage({ ...key, controller }).data),
        ),
      );
  })();
  try {
    await hub.apply(rollout("app:1"));
    await hub.ready(key);
    await hub.apply(rollout("app:broken"));
    await hub.until(key, ({ status }) => status.phase === "RolledBack");
    await sentAll(key);
  } finally {
    isOver = true;
    await duplicates;
  }
  await world.reconcile(key);
  expect(audited(namespace).map(({ body }) => `${body.data.kind} ${body.data.event}`)).toEqual(
    ["Completed", "Failed", "RolledBack"].map((event) => `FleetRollout ${event}`),
  );
  const [, failed] = audited(namespace);
  expect(failed.body).toMatchObject({
    specversion: "1.0",
    type: "dev.wakeline.Failed",
    data: {
      clusters: ["dev-2", "dev-3"],
      command: `wakeline explain fleetrollout/${namespace} -n wakeline-system --cluster dev-1`,
    },
  });
  expect(HTTP.toEvent({ headers: failed.headers, body: failed.text }).validate()).toBe(true);
  expect(failed.body.data.message).toMatch(/release.*, in dev-\d \(Failed\); wave 2 has failed/);
  expect(failed.headers["x-signature"]).toBe(
    `sha256=${createHmac("sha256", SECRET).update(failed.text).digest("hex")}`,
  );
  expect(receiver.at("/slack/T0KEN").map(({ body }) => body.text.split(":")[0])).toEqual(["Failed", "RolledBack"]);
  const logged = world.logs.filter((entry) => entry.message === "transition" && entry.key === formatKey(key));
  expect(logged.map(({ event }) => event)).toEqual(["Completed", "Failed", "RolledBack"]);
});

test("a receiver that is down holds up nothing, and gets each message in order when it is back", async () => {
  const namespace = await hub.namespace("notify-flaky");
  const stack = (kind) => stackOf([{ ...configMap("a", { a: "b" }), kind }], {}, { namespace });
  receiver.answers["/flaky"] = 503;
  await hub.apply(stack("Node"));
  await eventually("the failure to be told", () => audited(namespace).length === 1);
  await hub.apply(stack("ConfigMap"));
  await eventually("the recovery to be told", () => audited(namespace).length === 2);
  receiver.answers["/flaky"] = 200;
  await sentAll(stack(""));
  const ids = (posts) => posts.map(({ body }) => `${body.data.event} ${body.id}`);
  expect(ids(receiver.at("/flaky"))).toEqual(ids(audited(namespace)));
  expect(audited(namespace).map(({ body }) => body.data.event)).toEqual(["Failed", "Recovered"]);

  for (const kind of ["Node", "ConfigMap", "Node", "ConfigMap"]) {
    await hub.apply(stack(kind));
    await hub.ready(stack(kind), kind === "Node" ? "False" : "True");
  }
  await sentAll(stack(""));
  expect(audited(namespace), "a flapping object is damped").toHaveLength(2);
  expect(JSON.stringify(world.logs)).not.toMatch(new RegExp(`T0KEN|${SECRET}|${receiver.url("").slice(7)}`));
});

test("a pending message outlives its object, and is sent once", async () => {
  const namespace = await hub.namespace("notify-flaky");
  const stack = stackOf([{ ...configMap("a", {}), kind: "Node" }], {}, { namespace, name: "doomed" });
  const copies = () => hub.list(kinds.Lease, SYSTEM_NAMESPACE, { "wakeline.dev/unsent": "true" });
  receiver.answers["/flaky"] = 503;
  await hub.apply(stack);
  await hub.ready(stack, "False");
  await hub.delete(stack);
  await hub.gone(stack);
  receiver.answers["/flaky"] = 200;
  await eventually("the copy to be sent", async () => (await copies()).length === 0);
  const heard = (path) => receiver.at(path).flatMap(({ body: { data } }) => (data.name === "doomed" ? [data] : []));
  const message = {
    event: "Failed",
    kind: "Stack",
    command: expect.stringMatching(`^wakeline explain stack/\\S+ -n ${namespace} --cluster dev-1$`),
  };
  expect([heard("/flaky"), heard("/audit")]).toMatchObject([[message], [message]]);
});

test("doctor --notify sends each receiver a trial, and fails for one that does not take it", async () => {
  receiver.answers["/flaky"] = 404;
  const { code, stdout } = await world.wakeline(["doctor", "--notify", "--cluster", "dev-1", "-o", "json"]);
  expect(JSON.parse(stdout).notifications.map(({ result }) => result)).toEqual(["ok", "ok", "failed"]);
  expect([code, receiver.at("/audit").at(-1).body.type]).toEqual([1, "dev.wakeline.Trial"]);
});
