import { describe, expect, test } from "vitest";
import { kinds } from "../../../../shared/core/objects/resources.ts";
import { formatYamlStream } from "../../../../shared/core/values/yaml.ts";
import { condition } from "../../../support/offline.ts";
import { useStackWorld } from "../../../support/stack-world.ts";
import { autoscaler, configMap, containerOf, job, secret, stackOf, web } from "../../../support/stacks.ts";
import { eventually } from "../../../support/world.ts";

const { world, k8s, ADD_ONS, newStack, readyStack, failing, revisionOf } = useStackWorld({ vars: { REGION: "us" } });
const RBAC = "rbac.authorization.k8s.io";
const service = { apiVersion: "v1", kind: "Service", metadata: { name: "web" }, spec: { ports: [{ port: 80 }] } };

describe.concurrent("a Stack", () => {
  test("rolls out with the cluster's variables, and a second pass writes nothing", async () => {
    const objects = [web(), service, secret("key", { a: "b" }), configMap("env", { region: "${REGION?}" })];
    const { stack, child } = await readyStack(objects, { vars: { REGION: "eu" } });
    const env = await k8s.get(child("ConfigMap", "env"));
    expect([env.data.region, env.metadata.ownerReferences]).toEqual(["us", undefined]);
    expect(await world.reconcile(stack)).toMatchObject({ outcome: "done", writes: 0 });
  });

  test("repairs an edited, a deleted and an unlabelled object", async () => {
    const { child } = await readyStack([web(), service, secret("key", { a: "b" })]);
    await k8s.patch(child("Secret", "key"), { data: { a: "eA==" } });
    await k8s.until(child("Secret", "key"), (live) => live.data.a === btoa("b"));
    const { metadata } = await k8s.delete(child("Service", "web"));
    await k8s.until(child("Service", "web"), (live) => live.metadata.uid !== metadata.uid);
    await k8s.patch(child("Deployment", "web"), { metadata: { labels: null } });
    await k8s.until(child("Deployment", "web"), (live) => live.metadata.labels?.["wakeline.dev/stack"] === "shop");
  });

  test("follows its source, and rolls only the workloads that use a changed Secret, once", async () => {
    const namespace = await k8s.namespace();
    const source = (password) => {
      const objects = [
        secret("key", { password }),
        web({ envFrom: [{ secretRef: { name: "key" } }] }),
        web({}, {}, "other"),
      ];
      return secret("source", { "all.yaml": formatYamlStream(objects) }, { namespace, labels: { part: "shop" } });
    };
    const { stack, child } = await newStack(
      [],
      { sources: [{ secret: { selector: { matchLabels: { part: "shop" } } } }] },
      namespace,
    );
    expect(await failing(stack, "InvalidInput")).toContain("no Secret in");
    await k8s.apply(source("first-password"));
    await k8s.ready(stack);
    await k8s.apply(source("second-password"));
    await k8s.until(
      child("Deployment", "web"),
      (live) => live.metadata.annotations["deployment.kubernetes.io/revision"] === "2",
    );
    const ready = await k8s.ready(stack);
    await world.reconcile(stack);
    expect([await revisionOf(child("Deployment", "web")), await revisionOf(child("Deployment", "other"))]).toEqual([
      "2",
      "1",
    ]);
    expect(JSON.stringify([ready, world.logs])).not.toContain("second-password");
  });

  test("names the workload that it waits for", async () => {
    const { stack, namespace, edit } = await readyStack([web()]);
    await edit([web({ image: "web:broken" })]);
    expect(await failing(stack, "Progressing")).toContain(`waiting for Deployment ${namespace}/web`);
  });

  test("moves an autoscaler's bounds, and leaves its count alone", async () => {
    const overrides = [{ target: { kind: "Deployment" }, replicas: 2 }];
    const { stack, namespace, child } = await readyStack([web({}, { replicas: 1 }), autoscaler(1, 4)], { overrides });
    expect((await k8s.get(child("HorizontalPodAutoscaler", "web"))).spec.minReplicas).toBe(2);
    await k8s.kubectl(["-n", namespace, "scale", "deployment/web", "--replicas=3"]);
    await world.reconcile(stack);
    expect((await k8s.get(child("Deployment", "web"))).spec.replicas).toBe(3);
  });

  test("prunes what leaves it, but no claim, no marked object and nothing that is no longer its own", async () => {
    const claim = {
      apiVersion: "v1",
      kind: "PersistentVolumeClaim",
      metadata: { name: "data" },
      spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
    };
    const marked = configMap("marked", {}, { annotations: { "wakeline.dev/prune": "disabled" } });
    const { stack, namespace, child, edit } = await readyStack([
      service,
      claim,
      marked,
      configMap("old"),
      configMap("taken"),
    ]);
    const pause = (value) => k8s.patch(stack, { metadata: { annotations: { "wakeline.dev/paused": value } } });
    await pause("true");
    await k8s.until(stack, (live) => condition(live, "Paused"));
    await k8s.patch(child("ConfigMap", "taken"), { metadata: { labels: null } });
    await edit([service]);
    expect(await world.reconcile(stack)).toMatchObject({ outcome: "paused" });
    expect(await k8s.get(child("ConfigMap", "old"))).toBeDefined();
    await pause(null);
    expect((await k8s.ready(stack)).status.inventory.map(({ kind }) => kind)).toEqual(["Service"]);
    const names = (await k8s.list(kinds.ConfigMap, namespace)).map(({ metadata }) => metadata.name);
    expect(names.filter((name) => name !== "kube-root-ca.crt")).toEqual(["marked", "taken"]);
    expect((await k8s.get(child("PersistentVolumeClaim", "data"))).metadata.deletionTimestamp).toBeUndefined();
  });

  test("applies and prunes nothing while its input is bad", async () => {
    const { stack, child, edit } = await readyStack([configMap("old")]);
    await edit([configMap("new"), configMap("bad", { a: "${MISSING?}" })]);
    const { namespace } = child("ConfigMap", "old");
    expect(await failing(stack, "InvalidInput")).toBe(
      "spec.sources[0].objects[1]: data.a: the variable MISSING has no value. " +
        `At: Stack ${namespace}/shop in dev-1. Try: wakeline explain stack/shop -n ${namespace} --cluster dev-1`,
    );
    expect(await k8s.get(child("ConfigMap", "old"))).toBeDefined();
    expect(await k8s.get(child("ConfigMap", "new"))).toBeUndefined();
  });

  test("does not quote a Secret that the server refuses, and rolls no workload without it", async () => {
    const { stack, child } = await newStack([secret("key", { "not a key": "hunter2" }), web()]);
    expect(await failing(stack, "ApplyFailed")).toContain("the server's message is withheld");
    expect(await k8s.get(child("Deployment", "web"))).toBeUndefined();
  });

  test("adopts only when told to, and never another Stack's object", async () => {
    const namespace = await k8s.namespace();
    await k8s.apply(configMap("env", { by: "hand" }, { namespace }));
    const objects = [configMap("env", { by: "stack" })];
    const { stack, child, edit } = await newStack(objects, {}, namespace);
    expect(await failing(stack, "NotOurs")).toContain("set spec.adopt");
    expect((await k8s.get(child("ConfigMap", "env"))).data.by).toBe("hand");
    await edit(objects, { adopt: true });
    await k8s.ready(stack);
    const rival = stackOf([configMap("env", { by: "rival" })], { adopt: true }, { name: "rival", namespace });
    await k8s.apply(rival);
    expect(await failing(rival, "NotOurs")).toContain(`belongs to Stack ${namespace}/shop`);
    expect((await k8s.get(child("ConfigMap", "env"))).data.by).toBe("stack");
  });

  test("leaves a paused ConfigMap alone, and rolls its workload when the pause ends", async () => {
    const objects = (mode) => [configMap("env", { mode }), web({ envFrom: [{ configMapRef: { name: "env" } }] })];
    const { stack, child, edit } = await readyStack(objects("slow"));
    const pause = (value) =>
      k8s.patch(child("ConfigMap", "env"), { metadata: { annotations: { "wakeline.dev/paused": value } } });
    await pause("true");
    await edit(objects("fast"));
    expect(await failing(stack, "Progressing")).toContain("it is paused");
    expect([
      (await k8s.get(child("ConfigMap", "env"))).data.mode,
      await revisionOf(child("Deployment", "web")),
    ]).toEqual(["slow", "1"]);
    await pause(null);
    await k8s.ready(stack);
    expect(await revisionOf(child("Deployment", "web"))).toBe("2");
  });

  test("runs a Job once for each content, even after it has gone", async () => {
    const { stack, child, edit } = await readyStack([job("migrate:1")]);
    const key = child("Job", "migrate");
    const first = await k8s.get(key);
    await edit([job("migrate:2")]);
    await k8s.ready(stack);
    const second = await k8s.delete(key);
    expect([containerOf(second).image, second.metadata.uid === first.metadata.uid]).toEqual(["migrate:2", false]);
    expect(await world.reconcile(stack)).toMatchObject({ outcome: "done", writes: 0 });
    await edit([job("migrate:3", { ttlSecondsAfterFinished: 0 })]);
    await k8s.ready(stack);
    await k8s.gone(key);
    await world.reconcile(stack);
    const created = world
      .passes(stack)
      .flatMap(({ changes = [] }) => changes)
      .filter((change) => change.startsWith("created Job"));
    expect(created).toHaveLength(3);
  });

  test("leaves its objects behind by default, and a Stack of the same name carries on with them", async () => {
    const { stack, child } = await readyStack([configMap("env")]);
    const { metadata } = await k8s.get(child("ConfigMap", "env"));
    await k8s.delete(stack);
    await k8s.gone(stack);
    await k8s.apply(stack);
    await k8s.ready(stack);
    expect((await k8s.get(child("ConfigMap", "env"))).metadata.uid).toBe(metadata.uid);
  });

  test("takes its objects with it under the policy Delete", async () => {
    const { stack, child } = await readyStack([web(), configMap("env")], { deletionPolicy: "Delete" });
    await k8s.delete(stack);
    await k8s.gone(stack);
    expect([await k8s.get(child("Deployment", "web")), await k8s.get(child("ConfigMap", "env"))]).toEqual([
      undefined,
      undefined,
    ]);
  });

  test("installs an add-on as a listed account, and names the kind that is not watched", async ({ onTestFinished }) => {
    const group = `${ADD_ONS}.example.com`;
    const crd = {
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: { name: `widgets.${group}` },
      spec: {
        group,
        scope: "Cluster",
        names: { kind: "Widget", plural: "widgets" },
        versions: [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object" } } }],
      },
    };
    const widget = { apiVersion: `${group}/v1`, kind: "Widget", metadata: { name: "first" } };
    const role = { apiVersion: `${RBAC}/v1`, kind: "ClusterRole", metadata: { name: ADD_ONS }, rules: [] };
    onTestFinished(() => Promise.all([crd, role].map(k8s.delete)));
    const { stack } = await newStack([widget, role, crd], { serviceAccountName: "installer" }, ADD_ONS);
    expect((await k8s.ready(stack)).status.unwatched).toEqual([`Widget.${group}`]);
    const { metadata } = await k8s.delete(role);
    await k8s.until(role, (live) => live.metadata.uid !== metadata.uid);
    await k8s.delete(widget);
    await world.reconcile(stack);
    expect(await k8s.get(widget)).toBeDefined();
  });

  test("is refused what its namespace or account does not allow", async () => {
    const elsewhere = configMap("planted", {}, { namespace: await k8s.namespace() });
    const { stack, edit } = await newStack([elsewhere]);
    expect(await failing(stack, "Forbidden")).toContain("to write outside its namespace");
    await edit([elsewhere], { serviceAccountName: "installer" });
    expect(await failing(stack, "Forbidden")).toContain("stackAccounts");
    const weak = stackOf([elsewhere], { serviceAccountName: "powerless" }, { name: "weak", namespace: ADD_ONS });
    await k8s.apply(weak);
    expect(await failing(weak, "Forbidden")).toContain(`serviceaccount:${ADD_ONS}:powerless`);
    expect(await k8s.get(elsewhere)).toBeUndefined();
  });
});

describe.concurrent("wakeline diff", () => {
  const diff = (...objects) =>
    world.wakeline(["diff", "-f", "-", "--cluster", "dev-1"], { input: formatYamlStream(objects) });

  test("shows what would be created, changed and pruned, masks Secrets, and writes nothing", async () => {
    const { stack, namespace, child } = await readyStack([
      web(),
      secret("key", { password: "old-password" }),
      configMap("old"),
    ]);
    expect(await diff(stack)).toMatchObject({ code: 0, stdout: "" });
    const next = [web({ image: "web:2" }), secret("key", { password: "new-password" }), service];
    const { code, stdout, stderr } = await diff(stackOf(next, {}, { namespace }));
    expect(code).toBe(0);
    expect(stderr).toContain(`Secret ${namespace}/key: the value of password would change`);
    expect(stdout).toContain('+   spec.template.spec.containers[name=app].image: "web:2"');
    expect(stdout).toContain(`update Secret ${namespace}/key\n-   data.password: "(hidden)"`);
    expect(stdout).toContain(`create Service ${namespace}/web`);
    expect(stdout).toContain(`delete ConfigMap ${namespace}/old`);
    for (const value of ["old-password", "new-password"])
      expect(stdout).not.toMatch(new RegExp(`${value}|${btoa(value)}`));
    expect(containerOf(await k8s.get(child("Deployment", "web"))).image).toBe("web:1");
    expect([await k8s.get(child("Service", "web")), (await k8s.get(stack)).metadata.generation]).toEqual([
      undefined,
      1,
    ]);
  });

  test("follows a changed source to its Stack, and exits 1 if the Stack would fail", async () => {
    const namespace = await k8s.namespace();
    const source = (image) => configMap("source", { "all.yaml": formatYamlStream([web({ image })]) }, { namespace });
    await k8s.apply(source("web:1"));
    await k8s.ready((await newStack([], { sources: [{ configMap: { name: "source" } }] }, namespace)).stack);
    expect((await diff(source("web:2"))).stdout).toContain(`update Deployment ${namespace}/web`);
    expect(await diff(source("${TAG?}"))).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("TAG has no value"),
    });
  });

  test("works for a namespace that does not exist yet", async () => {
    const { code, stdout } = await diff(stackOf([web()], {}, { namespace: "not-there" }));
    expect([code, stdout.match(/^create .*/gm)]).toEqual([
      0,
      ["create Deployment not-there/web", "create Stack not-there/shop"],
    ]);
  });
});

describe.concurrent("admission", () => {
  const review = (spec, name = "shop") =>
    k8s.kubectl(["create", "--dry-run=server", "-f", "-"], stackOf([], spec, { name, namespace: ADD_ONS }));

  test.each([
    [{ sources: [{}] }, "needs exactly one of"],
    [{ sources: [{ objects: [], secret: { name: "a" } }] }, "needs exactly one of"],
    [{ sources: [{ configMap: {} }] }, "needs either name or selector"],
    [{ sources: [{ configMap: { name: "a", selector: {} } }] }, "needs either name or selector"],
    [{ sources: [{ configMap: { name: "A" } }] }, "spec.sources[0].configMap.name"],
    [{ targetNamespace: "other" }, "needs spec.serviceAccountName"],
    [{ ignore: [{ paths: ["/metadata/name"] }] }, "identity"],
    [{ dependsOn: [{ nme: "a" }] }, "spec.dependsOn[0]"],
  ])("refuses %j, though plain Stacks skip the webhook", async (spec, words) => {
    expect(await review(spec)).toMatchObject({ code: 1, stderr: expect.stringContaining(words) });
  });

  test("refuses a name that cannot be a label's value", async () => {
    expect((await review({}, "a".repeat(64))).stderr).toContain("at most 63 characters");
  });
});

describe("cost", () => {
  test("another writer's annotation, an autoscaler's work and a copy of our labels wake nothing", async () => {
    const scaler = { ...autoscaler(1, 4), apiVersion: "autoscaling/v1", metadata: { name: "unused" } };
    scaler.spec.scaleTargetRef.name = "absent";
    const { stack, namespace, child } = await readyStack([web(), configMap("c", { a: "b" }), scaler]);
    const scale = (replicas) => k8s.kubectl(["-n", namespace, "scale", "deployment/web", `--replicas=${replicas}`]);
    const { metadata } = await k8s.get(child("ConfigMap", "c"));
    const elsewhere = await k8s.namespace();
    // The forwarder holds a key back for up to a second.
    await eventually("the Stack to fall silent", () => Date.now() - new Date(world.passes(stack).at(-1).time) > 1500);
    const before = world.passes(stack).length;
    for (const kind of ["ConfigMap", "Deployment"])
      await k8s.patch(child(kind, kind === "ConfigMap" ? "c" : "web"), { metadata: { annotations: { leader: "a" } } });
    await scale(3);
    await k8s.patch(
      child("HorizontalPodAutoscaler", "unused"),
      { status: { currentReplicas: 2, desiredReplicas: 3 } },
      "status",
    );
    await k8s.apply(configMap("c", {}, { namespace: elsewhere, labels: metadata.labels }));
    await k8s.until(child("Deployment", "web"), ({ status }) => status.availableReplicas === 3);
    // Events of one watch arrive in order, so once these have had their passes, the earlier ones have too.
    await k8s.ready((await newStack([web(), configMap("d")], {}, elsewhere, "later")).stack);
    expect(world.passes(stack).slice(before)).toEqual([]);
  });
});
