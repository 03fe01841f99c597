import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { writeKubeconfig } from "../../../../infra/local/kubeconfig.ts";
import { readContext } from "../../../../shared/adapters/kube/kubeconfig.ts";
import { BATCH_RELEASE } from "../../../../shared/controllers/releases/names.ts";
import { keyFor } from "../../../../shared/core/objects/object.ts";
import { kinds } from "../../../../shared/core/objects/resources.ts";
import { without } from "../../../../shared/core/values/json.ts";
import { condition, rendered } from "../../../support/offline.ts";
import { useStackWorld } from "../../../support/stack-world.ts";
import {
  annotated,
  autoscaler,
  configMap,
  containerOf,
  crdOf,
  job,
  secret,
  serviceOf,
  stackOf,
  web,
} from "../../../support/stacks.ts";
import { eventually } from "../../../support/world.ts";

const { world, k8s, ADD_ONS, newStack, readyStack, newAddOn, failing, revisionOf, changesOf } = useStackWorld({
  modules: ["stacks", "configs", "restarts", "releases"],
});

const RBAC = "rbac.authorization.k8s.io/v1";
const unique = (stem) => `${stem}-${randomBytes(4).toString("hex")}`;
const env = (...pairs) => ({ env: pairs.map((pair) => ({ name: pair.split("=")[0], value: pair.split("=")[1] })) });
const kubectl = async (namespace, args, input) =>
  expect(await k8s.kubectl(["-n", namespace, ...args], input)).toMatchObject({ code: 0 });
const hook = (name, annotations, image = "job:1", spec = {}) => annotated(job(image, spec), annotations, name);
const withSidecar = (workload) => {
  const copy = structuredClone(workload);
  copy.spec.template.spec.containers.push({ name: "sidecar", image: "sidecar:1" });
  return copy;
};

/** As from a backup: with its annotations, a new uid and no status. */
async function restore(stack, newSpec = undefined) {
  const { metadata, spec } = await k8s.get(stack);
  await k8s.delete(stack);
  const object = {
    ...stack,
    metadata: { ...stack.metadata, annotations: metadata.annotations },
    spec: newSpec ?? spec,
  };
  await k8s.change(stack, { do: "create", object });
  await k8s.ready(stack);
  await world.reconcile(stack);
}

describe.concurrent("taking over", () => {
  test.each([
    ["kubectl apply", ["apply"]],
    ["kubectl create", ["create"]],
    ["Helm", ["create", "--field-manager=helm"]],
    ["a tool of another name", ["apply", "--field-manager=deployer"]],
    ["Argo CD", ["apply", "--server-side", "--field-manager=argocd-controller"]],
    ["Flux", ["apply", "--server-side", "--field-manager=kustomize-controller"]],
  ])("what %s set and the source lacks is removed, and what others set stays", async (_, command) => {
    const namespace = await k8s.namespace();
    const before = withSidecar(
      web({ ...env("MODE=a", "SKIP_AUTH=true"), readinessProbe: { tcpSocket: { port: 80 } } }),
    );
    await kubectl(namespace, [...command, "-f", "-"], before);
    await kubectl(namespace, ["rollout", "restart", "deployment/web"]);
    await kubectl(namespace, ["annotate", "deployment/web", "injected=yes", "--field-manager=injector"]);
    const after = web({ ...env("MODE=a"), readinessProbe: { httpGet: { port: 80 } } });
    const { child } = await readyStack([after], { adopt: true }, namespace);
    const { metadata, spec } = await k8s.get(child("Deployment", "web"));
    expect(spec.template.spec.containers).toMatchObject([{ name: "app", env: [{ name: "MODE" }] }]);
    expect(spec.template.spec.containers[0].readinessProbe.tcpSocket).toBeUndefined();
    expect(metadata.annotations.injected).toBe("yes");
    expect(spec.template.metadata.annotations).toHaveProperty(["kubectl.kubernetes.io/restartedAt"]);
  });

  test("a key goes that was applied as stringData, or by a Helm of another name", async () => {
    const namespace = await k8s.namespace();
    const before = { kept: "a", old: "b" };
    await kubectl(namespace, ["apply", "--server-side", "-f", "-"], secret("a", before));
    const released = annotated(secret("b", before), { "meta.helm.sh/release-name": "shop" });
    await kubectl(namespace, ["create", "--field-manager=helm3", "-f", "-"], released);
    const { child } = await readyStack(
      [secret("a", { kept: "a" }), secret("b", { kept: "a" })],
      { adopt: true },
      namespace,
    );
    for (const name of ["a", "b"]) expect((await k8s.get(child("Secret", name))).data).toEqual({ kept: "YQ==" });
  });

  test("what a hand added to a probe, volume, strategy or Service does not jam the change that drops them", async () => {
    const namespace = await k8s.namespace();
    const before = web({ livenessProbe: { httpGet: { port: 80 } } });
    before.spec.template.spec.volumes = [{ name: "cache", emptyDir: {} }];
    for (const object of [before, serviceOf({ type: "LoadBalancer" })])
      await kubectl(namespace, ["apply", "-f", "-"], object);
    const patch = (name, spec) => kubectl(namespace, ["patch", name, "-p", JSON.stringify({ spec })]);
    const added = {
      name: "app",
      livenessProbe: { timeoutSeconds: 9 },
      volumeMounts: [{ name: "cache", mountPath: "/a" }],
    };
    await patch("deployment/web", {
      strategy: { type: "Recreate", rollingUpdate: null },
      template: { spec: { containers: [added] } },
    });
    await patch("service/web", { loadBalancerSourceRanges: ["10.0.0.0/8"] });
    const after = [web({}, { strategy: { rollingUpdate: { maxSurge: 2 } } }), serviceOf()];
    const { child } = await readyStack(after, { adopt: true }, namespace);
    const live = await k8s.get(child("Deployment", "web"));
    expect(live.spec.strategy).toMatchObject({ type: "RollingUpdate", rollingUpdate: { maxSurge: 2 } });
    expect([containerOf(live).livenessProbe, containerOf(live).volumeMounts]).toEqual([undefined, undefined]);
    expect((await k8s.get(child("Service", "web"))).spec.type).toBe("ClusterIP");
  });

  test("a Secret's live value is never changed unasked", async () => {
    const namespace = await k8s.namespace();
    for (const name of ["db", "tls"])
      await kubectl(namespace, ["create", "-f", "-"], secret(name, { user: "shop", password: "first" }));
    const chart = (annotations) => [
      secret("db", { user: "shop", password: "again" }),
      annotated(secret("tls", { password: "again" }), annotations),
      web(),
    ];
    const { stack, child, edit } = await newStack(chart({}), { adopt: true }, namespace);
    const message = await failing(stack, "SecretDiffers");
    expect(message).toMatch(/Secret \S+\/db \(password\).*Secret \S+\/tls \(password\).*spec.ignore.*overwrite/);
    expect([/first|again/.test(message), await k8s.get(child("Deployment", "web"))]).toEqual([false, undefined]);
    const ignore = [{ target: { name: "db" }, paths: ["/data/password"] }];
    await edit(chart({ "wakeline.dev/overwrite": "true" }), { adopt: true, ignore });
    await k8s.ready(stack);
    const passwordOf = async (name) => atob((await k8s.get(child("Secret", name))).data.password);
    expect([await passwordOf("db"), await passwordOf("tls")]).toEqual(["first", "again"]);
  });

  test("what the Helm release had and the Stack lacks is named by diff and the status, while it is there", async () => {
    const namespace = await k8s.namespace();
    const released = (object, release = "shop") => ({
      ...object,
      metadata: {
        ...object.metadata,
        labels: { "app.kubernetes.io/managed-by": "Helm" },
        annotations: { "meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": namespace },
      },
    });
    const role = { apiVersion: RBAC, kind: "Role", metadata: { name: "reader" } };
    const manifest = [web(), role, configMap("gone")].map((object) => `---\n${JSON.stringify(object)}\n`).join("");
    const labels = { owner: "helm", name: "shop", status: "deployed" };
    const release = gzipSync(JSON.stringify({ manifest })).toString("base64");
    const record = secret("sh.helm.release.v1.shop.v1", { release }, { labels });
    const items = [record, ...[web(), role, serviceOf()].map((item) => released(item)), released(configMap("x"), "x")];
    await kubectl(namespace, ["create", "-f", "-"], { apiVersion: "v1", kind: "List", items });
    const input = JSON.stringify(stackOf([web()], { adopt: true }, { namespace }));
    const { stderr } = await world.wakeline(["diff", "-f", "-", "--cluster", "dev-1"], { input });
    expect(stderr.match(/\w+(?= \S+ was in the Helm release)/g)).toEqual(["Role", "Service"]);
    const { stack, child } = await readyStack([web()], { adopt: true }, namespace);
    const leftovers = async () => {
      await world.reconcile(stack);
      return (await k8s.get(stack)).status.leftByHelm.map(({ kind }) => kind);
    };
    expect(await leftovers()).toEqual(["Role", "Service"]);
    await k8s.delete(child("Service", "web"));
    expect(await leftovers()).toEqual(["Role"]);
  });

  test("diff shows what adoption removes, and adopting the same manifest rolls nothing", async () => {
    const namespace = await k8s.namespace();
    const before = web(env("MODE=a", "SKIP_AUTH=true"), { replicas: 2 });
    await kubectl(namespace, ["apply", "-f", "-"], before);
    const input = JSON.stringify(stackOf([web(env("MODE=a"))], { adopt: true }, { namespace }));
    const { stdout, stderr } = await world.wakeline(["diff", "-f", "-", "--cluster", "dev-1"], { input });
    expect(stderr.trim()).toBe("dev-1: 2 objects would change");
    expect(stdout).toMatch(/^-.*env\[name=SKIP_AUTH\]/m);
    expect(stdout).not.toMatch(/^-.*(replicas|imagePullPolicy|dnsPolicy)/m);
    const { child } = await readyStack([web(env("MODE=a", "SKIP_AUTH=true"))], { adopt: true }, namespace);
    const key = child("Deployment", "web");
    expect([await revisionOf(key), (await k8s.get(key)).spec.replicas]).toEqual(["1", 2]);
  });

  test("a LayeredConfig's output is never adopted, and a Stack's own Namespace needs no adopt", async () => {
    const namespace = await k8s.namespace();
    const spec = {
      type: "Generic",
      dropIns: { matchLabels: { layer: "yes" } },
      output: { name: "out", key: "config" },
    };
    const config = {
      apiVersion: "wakeline.dev/v1alpha1",
      kind: "LayeredConfig",
      metadata: { name: "c", namespace },
      spec,
    };
    await k8s.apply(configMap("layer", { a: "a: 1" }, { namespace, labels: { layer: "yes" } }), config);
    await k8s.ready(config);
    const { stack } = await newStack([configMap("out")], { adopt: true }, namespace);
    expect(await failing(stack, "NotOurs")).toContain(`belongs to LayeredConfig ${namespace}/c`);
    expect((await k8s.get(stack)).status.inventory).toBeUndefined();
    await k8s.ready((await newAddOn([{ apiVersion: "v1", kind: "Namespace", metadata: { name: ADD_ONS } }])).stack);
  });
});

describe.concurrent("what kubectl and Helm accept", () => {
  test("a repeated variable, and one port under two names, through later changes", async () => {
    const ports = (...names) => ({ ports: names.map((name) => ({ name, containerPort: 80 })) });
    const { stack, child, edit } = await readyStack([
      web({ ...env("LOG=info", "OLD=1", "LOG=debug"), ...ports("http", "metrics") }),
    ]);
    const container = async () => containerOf(await k8s.get(child("Deployment", "web")));
    expect(await container()).toMatchObject({
      env: [{ name: "OLD" }, { value: "debug" }],
      ports: [{ name: "http" }, { name: "metrics" }],
    });
    expect(await world.reconcile(stack)).toMatchObject({ writes: 0 });
    for (const names of [["http", "admin"], ["http"], ["http", "metrics"]]) {
      await edit([web({ ...env("LOG=info"), ...ports(...names) })]);
      await k8s.ready(stack);
      expect(await container()).toMatchObject({ env: [{ value: "info" }], ports: names.map((name) => ({ name })) });
    }
  });

  test("a null that a chart writes over a default or a probe removes it", async () => {
    const { stack, child, edit } = await readyStack([web({ livenessProbe: { httpGet: { port: 80 } } })]);
    await edit([web({ livenessProbe: null }, { strategy: { type: "Recreate", rollingUpdate: null } })]);
    await k8s.ready(stack);
    const live = await k8s.get(child("Deployment", "web"));
    expect([live.spec.strategy, containerOf(live).livenessProbe]).toEqual([{ type: "Recreate" }, undefined]);
    expect(await world.reconcile(stack)).toMatchObject({ writes: 0 });
  });

  test("a change of type that a default or a hand's edit stands in the way of", async () => {
    const set = (spec) => ({ ...web({}, spec, "db"), kind: "StatefulSet" });
    const { stack, namespace, child, edit } = await readyStack([web(env("MODE=a")), set(), serviceOf()]);
    const valueFrom = { fieldRef: { fieldPath: "metadata.name" } };
    const replace = (target, path, value) =>
      kubectl(namespace, ["patch", target, "--type=json", "-p", JSON.stringify([{ op: "replace", path, value }])]);
    await replace("deployment/web", "/spec/template/spec/containers/0/env/0", { name: "MODE", valueFrom });
    await replace("service/web", "/spec/ports/0/port", 81);
    await k8s.until(child("Deployment", "web"), (live) => containerOf(live).env[0].value === "a");
    await k8s.until(child("Service", "web"), ({ spec }) => spec.ports.map(({ port }) => port).join() === "80");
    await edit([
      web(env("MODE=a"), { strategy: { type: "Recreate" } }),
      set({ updateStrategy: { type: "OnDelete" } }),
      serviceOf(),
    ]);
    await k8s.ready(stack);
    expect((await k8s.get(child("Deployment", "web"))).spec.strategy).toEqual({ type: "Recreate" });
    expect((await k8s.get(child("StatefulSet", "db"))).spec.updateStrategy).toEqual({ type: "OnDelete" });
  });
});

describe.concurrent("drift", () => {
  test.each([
    ["an apply", {}],
    ["a patch", { ports: ["http", "metrics"].map((name) => ({ name, containerPort: 80 })) }],
  ])(
    "a removed false, 0 or empty string that %s set is put back, and one that is never stored is no drift",
    async (_, more) => {
      const securityContext = { allowPrivilegeEscalation: false, runAsUser: 0 };
      const app = web({ securityContext, stdin: false, workingDir: "", ...env("EMPTY="), ...more });
      app.spec.template.spec.tolerations = [{ key: "", operator: "Exists" }];
      const { stack, child } = await readyStack([app, configMap("c", { empty: "" })]);
      expect(await world.reconcile(stack)).toMatchObject({ writes: 0 });
      const { namespace } = stack.metadata;
      const remove = (name, path) =>
        kubectl(namespace, ["patch", name, "--type=json", "-p", JSON.stringify([{ op: "remove", path }])]);
      for (const field of Object.keys(securityContext)) {
        await remove("deployment/web", `/spec/template/spec/containers/0/securityContext/${field}`);
        await k8s.until(child("Deployment", "web"), (live) => field in containerOf(live).securityContext);
      }
      await remove("configmap/c", "/data/empty");
      await k8s.until(child("ConfigMap", "c"), ({ data }) => data?.empty === "");
    },
  );
});

describe.concurrent("configuration", () => {
  const using = (name) => ({ envFrom: [{ configMapRef: { name } }, { secretRef: { name } }] });
  const digestOf = (live) => live.spec.template.metadata.annotations["wakeline.dev/config-digest"];

  test("the digest of a Secret has a key, which a new Stack of the namespace finds again", async () => {
    const objects = [secret("env", { pin: "1234" }), configMap("env", { a: "b" }), web(using("env"))];
    const [one, other] = await Promise.all([readyStack(objects), readyStack(objects)]);
    const digestIn = async ({ child }) => digestOf(await k8s.get(child("Deployment", "web")));
    const offline = await rendered([stackOf(objects, {}, { namespace: one.namespace })]);
    expect(new Set([await digestIn(one), await digestIn(other), digestOf(offline.find("Deployment"))]).size).toBe(3);
    await k8s.delete(one.stack);
    await k8s.delete(one.child("Secret", "env"));
    await readyStack(objects, {}, one.namespace);
    expect(await revisionOf(one.child("Deployment", "web"))).toBe("1");
  });

  test("in a batched release old pods keep the old, new pods get the new, and an abort returns both", async () => {
    const pace = { "wakeline.dev/batches": "1,100%", "wakeline.dev/batch-soak": "manual" };
    const app = annotated(web(using("env"), { replicas: 3 }), pace);
    const batched = { ...app, metadata: { ...app.metadata, labels: { "wakeline.dev/release": "batched" } } };
    const version = (mode, workload = batched) => [configMap("env", { mode }), secret("env", { mode }), workload];
    const { stack, namespace, child, edit } = await readyStack(version("one", app));
    const key = child("Deployment", "web");
    /** What each pod would read if it restarted now. */
    const modes = async () => {
      const pods = (await k8s.list(kinds.Pod, namespace)).filter(({ metadata }) => !metadata.deletionTimestamp);
      const read = pods.map(async ({ spec }) => {
        const [{ configMapRef }, { secretRef }] = spec.containers[0].envFrom;
        const [plain, hidden] = [child("ConfigMap", configMapRef.name), child("Secret", secretRef.name)];
        return `${(await k8s.get(plain))?.data.mode}/${atob((await k8s.get(hidden))?.data.mode ?? "")}`;
      });
      return (await Promise.all(read)).sort().join(" ");
    };
    const order = async (...words) => {
      const args = ["release", ...words, "deployment/web", "-n", namespace, "--cluster", "dev-1"];
      expect(await world.wakeline(args)).toMatchObject({ code: 0 });
    };
    const release = async (mode, expected) => {
      await edit(version(mode));
      await eventually(`a first pod with ${mode}`, async () => (await modes()) === expected);
      const waits = (live) => condition(live)?.reason === "AwaitingPromotion";
      await eventually("the batch", async () => (await k8s.list(BATCH_RELEASE, namespace)).some(waits));
    };
    await edit(version("one"));
    await k8s.until(key, ({ metadata }) => metadata.annotations["wakeline.dev/released-template"]);
    expect(await revisionOf(key)).toBe("1");

    await release("bad", "bad/bad one/one one/one");
    await order("abort");
    await eventually("the abort", async () => (await modes()) === "one/one one/one one/one");
    await failing(stack, "RolloutFailed");

    await release("two", "one/one one/one two/two");
    await order("promote", "--all");
    await k8s.ready(stack);
    const names = async (kind) =>
      (await k8s.list(kinds[kind], namespace, { "wakeline.dev/stack": "shop" })).map(({ data }) => data.mode);
    expect([await names("ConfigMap"), await names("Secret")]).toEqual([
      ["two", "two"],
      [btoa("two"), btoa("two")],
    ]);
    await release("worse", "two/two two/two worse/worse");
  });
});

describe.concurrent("what is someone else's", () => {
  test("the size of a workload with an autoscaler, zero included, and a size that is no longer given", async () => {
    const { stack, namespace, child, edit } = await readyStack([
      web({}, { replicas: 2 }),
      web({}, { replicas: 3 }, "other"),
    ]);
    await k8s.apply({ ...autoscaler(1, 9), metadata: { name: "keda", namespace } });
    await kubectl(namespace, ["scale", "deployment/web", "--replicas=0"]);
    await edit([web({ image: "web:2" }, { replicas: 2 }), web({}, {}, "other")]);
    await k8s.ready(stack);
    const sizes = await Promise.all(
      ["web", "other"].map(async (name) => (await k8s.get(child("Deployment", name))).spec.replicas),
    );
    expect(sizes).toEqual([0, 3]);
  });

  test("aggregated rules, an injected caBundle and ignored fields", async () => {
    const name = unique("theirs");
    const role = {
      apiVersion: RBAC,
      kind: "ClusterRole",
      metadata: { name },
      rules: [],
      aggregationRule: { clusterRoleSelectors: [{ matchLabels: { into: name } }] },
    };
    const part = {
      apiVersion: RBAC,
      kind: "ClusterRole",
      metadata: { name: `${name}-part`, labels: { into: name } },
      rules: [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }],
    };
    const webhooks = (caBundle) => [
      {
        name: "a.example.com",
        clientConfig: { service: { name: "a", namespace: "a" }, caBundle },
        sideEffects: "None",
        admissionReviewVersions: ["v1"],
      },
    ];
    const configuration = {
      apiVersion: "admissionregistration.k8s.io/v1",
      kind: "ValidatingWebhookConfiguration",
      metadata: { name },
      webhooks: webhooks("Cg=="),
    };
    const objects = (version) => [
      part,
      ...[role, configuration, configMap("c", { theirs: "a", seed: version })].map((object) =>
        annotated(object, { version }),
      ),
    ];
    const ignore = [{ target: { kind: "ConfigMap" }, paths: ["/data/theirs", "/data/seed"] }];
    const { stack, child, edit } = await newAddOn(objects("1"), { ignore });
    await k8s.ready(stack);
    const filled = await k8s.until(role, ({ rules }) => rules?.length === 1);
    await k8s.patch(configuration, { webhooks: webhooks(btoa("injected")) });
    await k8s.patch(child("ConfigMap", "c"), { data: { theirs: "b" } });
    await edit(objects("2"));
    await k8s.ready(stack);
    expect((await k8s.get(role)).rules).toEqual(filled.rules);
    expect((await k8s.get(configuration)).webhooks[0].clientConfig.caBundle).toBe(btoa("injected"));
    expect((await k8s.get(child("ConfigMap", "c"))).data).toEqual({ theirs: "b", seed: "1" });
    expect(await world.reconcile(stack)).toMatchObject({ writes: 0 });
  });

  test("an object that is applied once keeps its value, and its workload does not roll", async () => {
    const objects = (password) => [
      annotated(secret("db", { password }), { "wakeline.dev/apply": "once" }),
      web({ envFrom: [{ secretRef: { name: "db" } }] }),
    ];
    const { stack, child, edit } = await readyStack(objects("first"));
    await edit(objects("second"));
    await k8s.ready(stack);
    expect([
      (await k8s.get(child("Secret", "db"))).data.password,
      await revisionOf(child("Deployment", "web")),
    ]).toEqual([btoa("first"), "1"]);
  });

  test("an object that is applied once is kept if its source has come to ask for that", async () => {
    const password = annotated(secret("db", { a: "b" }), { "wakeline.dev/apply": "once" });
    const { stack, child, edit } = await readyStack([password, configMap("rest")]);
    for (const more of [[annotated(password, { "helm.sh/resource-policy": "keep" })], []]) {
      await edit([...more, configMap("rest")]);
      await k8s.ready(stack);
    }
    expect(await k8s.get(child("Secret", "db"))).toBeDefined();
  });

  test("what Flux or Argo CD is told about applying an object holds here too", async () => {
    const flux = (option, value) => ({ [`kustomize.toolkit.fluxcd.io/${option}`]: value });
    const sealed = (name, v, annotations) => ({ ...configMap(name, { v }, { annotations }), immutable: true });
    const objects = (v, later) => [
      configMap("seed", { v }, { labels: flux("ssa", "IfNotPresent") }),
      configMap("ignored", { v }, { annotations: flux("ssa", "ignore") }),
      configMap("local", { v }, { annotations: { "config.kubernetes.io/local-config": "true" } }),
      configMap("off-in-source", { v }, { annotations: later }),
      configMap("off-in-cluster", { v }),
      sealed("forced", v, flux("force", "enabled")),
      sealed("replaced", v, { "argocd.argoproj.io/sync-options": "Force=true,Replace=true" }),
    ];
    const { stack, namespace, child, edit } = await readyStack(objects("1"));
    await k8s.patch(child("ConfigMap", "off-in-cluster"), { metadata: { annotations: flux("reconcile", "disabled") } });
    await edit(objects("2", flux("reconcile", "disabled")));
    await k8s.ready(stack);
    const live = await k8s.list(kinds.ConfigMap, namespace, { "wakeline.dev/stack": "shop" });
    expect(Object.fromEntries(live.map(({ metadata, data }) => [metadata.name, data.v]))).toEqual({
      seed: "1",
      "off-in-source": "1",
      "off-in-cluster": "1",
      forced: "2",
      replaced: "2",
    });
  });

  test("what Helm, Argo CD or Flux would keep is not pruned", async () => {
    const marks = [
      { "helm.sh/resource-policy": "keep" },
      { "argocd.argoproj.io/sync-options": "ServerSideApply=true, Prune=false" },
      { "argocd.argoproj.io/sync-options": "Delete=false" },
      { "kustomize.toolkit.fluxcd.io/prune": "disabled" },
      { "argocd.argoproj.io/sync-options": "PruneLast=false" },
    ];
    const { stack, namespace, edit } = await readyStack(
      marks.map((annotations, index) => configMap(`c${index}`, {}, { annotations })),
    );
    await edit([serviceOf()]);
    await k8s.ready(stack);
    const left = await k8s.list(kinds.ConfigMap, namespace, { "wakeline.dev/stack": "shop" });
    expect(left.map(({ metadata }) => metadata.name)).toEqual(["c0", "c1", "c2", "c3"]);
  });

  test("a writer that keeps undoing a field is named and the repairs slow down, but a changed source does not", async () => {
    const { stack, namespace, child, edit } = await readyStack([configMap("c", { mode: "ours" })]);
    const key = child("ConfigMap", "c");
    let repairs = 0;
    const isContested = async () => {
      if ((await k8s.get(key)).data.mode === "ours") {
        repairs++;
        await kubectl(namespace, [
          "patch",
          "configmap/c",
          "-p",
          '{"data": {"mode": "theirs"}}',
          "--field-manager=rival",
        ]);
      }
      return condition(await k8s.get(stack), "Contested");
    };
    expect((await eventually("the contest", isContested)).message).toContain("rival keeps changing data.mode");
    expect(repairs).toBeGreaterThan(1);
    await eventually("the event", async () =>
      (await k8s.list(kinds.Event, namespace)).some(({ reason }) => reason === "Contested"),
    );
    await edit([configMap("c", { mode: "new" })]);
    expect(condition(await k8s.ready(stack), "Contested")).toBeUndefined();
    expect((await k8s.get(key)).data.mode).toBe("new");
  });
});

describe.concurrent("a change that would be refused in part", () => {
  const app = (label, annotations = {}) => [
    serviceOf({ selector: { app: label } }),
    annotated({ ...web({}, {}, label), metadata: { name: "web" } }, annotations),
  ];

  test("is not begun, and counts as failed; with replace, the object is made anew", async () => {
    const { stack, child, edit } = await readyStack([...app("a"), configMap("old")]);
    await edit(app("b"));
    expect(await failing(stack, "ApplyFailed")).toContain("field is immutable");
    expect(condition(await k8s.get(stack), "Stalled").status).toBe("True");
    expect((await k8s.get(child("Service", "web"))).spec.selector.app).toBe("a");
    expect(await k8s.get(child("ConfigMap", "old"))).toBeDefined();
    await edit(app("b", { "wakeline.dev/replace": "true" }));
    await k8s.ready(stack);
    expect((await k8s.get(child("Deployment", "web"))).spec.selector.matchLabels.app).toBe("b");
  });

  test("replaces no claim, and nothing whose successor would be refused", async () => {
    const replaced = (object) => annotated(object, { "wakeline.dev/replace": "true" });
    const claim = (mode) =>
      replaced({
        apiVersion: "v1",
        kind: "PersistentVolumeClaim",
        metadata: { name: "data" },
        spec: { accessModes: [mode], resources: { requests: { storage: "1Gi" } } },
      });
    const { stack, edit } = await readyStack([claim("ReadWriteOnce"), replaced(web())]);
    await edit([claim("ReadWriteMany"), replaced(web())]);
    await failing(stack, "ApplyFailed", "PersistentVolumeClaim");
    await edit([claim("ReadWriteOnce"), replaced(web({ image: "" }))]);
    await failing(stack, "ApplyFailed", "image");
    expect(changesOf(stack).filter((change) => change.startsWith("deleted"))).toEqual([]);
  });

  test("goes on if it raises the quota that refuses it", async () => {
    const quota = (secrets) => ({
      apiVersion: "v1",
      kind: "ResourceQuota",
      metadata: { name: "q" },
      spec: { hard: { secrets } },
    });
    const { stack, child, edit } = await newAddOn([quota("0")]);
    await k8s.ready(stack);
    const count = (secrets) =>
      k8s.patch(child("ResourceQuota", "q"), { status: { hard: { secrets }, used: { secrets: "0" } } }, "status");
    await count("0");
    await edit([quota("1"), secret("a", { a: "b" })]);
    await k8s.until(child("ResourceQuota", "q"), ({ spec }) => spec.hard.secrets === "1");
    await count("1");
    await k8s.ready(stack);
  });

  test.each(["mends", "removes"])("goes on if it %s the dead webhook that refuses it", async (how) => {
    const name = unique("dead");
    const rules = [{ apiGroups: [""], apiVersions: ["v1"], operations: ["UPDATE"], resources: ["configmaps"] }];
    const configuration = (failurePolicy) => ({
      apiVersion: "admissionregistration.k8s.io/v1",
      kind: "ValidatingWebhookConfiguration",
      metadata: { name },
      webhooks: [
        {
          name: `${name}.example.com`,
          failurePolicy,
          rules,
          objectSelector: { matchLabels: { guard: name } },
          clientConfig: { service: { name: "a", namespace: "a" } },
          sideEffects: "None",
          admissionReviewVersions: ["v1"],
        },
      ],
    });
    const guardedMaps = (version) =>
      ["a", "b"].map((each) => configMap(each, { version }, { labels: { guard: name } }));
    const { stack, namespace, edit } = await newAddOn([configuration("Fail"), ...guardedMaps("1")]);
    await k8s.ready(stack);
    await eventually(
      "the webhook to refuse",
      async () => (await k8s.kubectl(["-n", namespace, "annotate", "configmap/a", "a=b", "--dry-run=server"])).code,
    );
    await edit([...(how === "mends" ? [configuration("Ignore")] : []), ...guardedMaps("2")]);
    await k8s.ready(stack);
  });
});

describe.concurrent("order", () => {
  const created = (stack) =>
    changesOf(stack).flatMap((change) => /^created (?:Job|Deployment)\S*\/(\S+)$/.exec(change)?.[1] ?? []);
  const helm = (name, when, weight = "0", image = "job:1") =>
    hook(name, { "helm.sh/hook": when, "helm.sh/hook-weight": weight }, image);

  test("Helm's hooks run by weight, install hooks only at first, and skipping one prunes nothing", async () => {
    const chart = (version) => [
      helm("after", "post-install,post-upgrade", "0", `job:${version}`),
      web({ image: `web:${version}` }),
      helm("ten", "pre-install", "10", `job:${version}`),
      helm("two", "pre-install,pre-upgrade", "2"),
      helm("upgrade", "pre-upgrade"),
      helm("test", "test"),
      hook("wipe", { "argocd.argoproj.io/hook": "PostDelete" }),
      hook("alarm", { "argocd.argoproj.io/hook": "SyncFail" }),
    ];
    const { stack, child, edit } = await readyStack(chart(1));
    await world.reconcile(stack);
    expect(created(stack)).toEqual(["two", "ten", "web", "after"]);
    await edit(chart(2));
    await k8s.ready(stack);
    await world.reconcile(stack);
    expect(created(stack).slice(4)).toEqual(["upgrade", "two", "after"]);
    expect(containerOf(await k8s.get(child("Job", "ten"))).image).toBe("job:1");
  });

  test("a hook runs at each upgrade, be it of a Secret or a return, and not for a repair or a restore", async () => {
    const chart = (password) => [
      helm("backup", "pre-upgrade"),
      hook("check", { "argocd.argoproj.io/hook": "PostSync" }),
      secret("db", { password }),
      configMap("c"),
    ];
    const { stack, child, edit } = await readyStack(chart("a"));
    for (const password of ["b", "a"]) {
      await edit(chart(password));
      await k8s.ready(stack);
    }
    for (const key of [child("Job", "backup"), child("ConfigMap", "c")]) await k8s.delete(key);
    await k8s.until(child("ConfigMap", "c"));
    await restore(stack);
    expect(created(stack)).toEqual(["check", "backup", "check", "backup", "check"]);
  });

  test("hooks of one name run in turn, as does one that is both before and after", async () => {
    const chart = (version) => [
      helm("task", "pre-install,pre-upgrade", "1", "job:second"),
      helm("task", "pre-install,pre-upgrade", "0", "job:first"),
      helm("both", "pre-install,post-install", "5"),
      helm("task", "pre-install", "1", "job:third"),
      web({ image: `web:${version}` }),
    ];
    const { stack, child, edit } = await readyStack(chart(1));
    await world.reconcile(stack);
    expect(created(stack)).toEqual(["task", "task", "task", "both", "web", "both"]);
    expect(containerOf(await k8s.get(child("Job", "task"))).image).toBe("job:third");
    await edit(chart(2));
    await k8s.ready(stack);
    await world.reconcile(stack);
    expect(created(stack).slice(6)).toEqual(["task", "task"]);
    expect(containerOf(await k8s.get(child("Job", "task"))).image).toBe("job:second");
  });

  test.each([
    [
      "Helm",
      { "helm.sh/hook": "pre-install,pre-upgrade" },
      "helm.sh/hook-delete-policy",
      "hook-succeeded, hook-failed",
    ],
    [
      "Argo CD",
      { "argocd.argoproj.io/hook": "PreSync" },
      "argocd.argoproj.io/hook-delete-policy",
      "HookSucceeded,HookFailed",
    ],
  ])(
    "%s's delete policies take an installer's account once its Job has ended, at each upgrade",
    async (_, when, name, policy) => {
      const marks = { ...when, [name]: policy };
      const account = { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "setup" } };
      const chart = (image) => [
        annotated(account, { ...marks, "helm.sh/hook-weight": "-5" }),
        hook("setup", marks, image),
        annotated(configMap("stays"), when),
        configMap("c", { image }),
      ];
      const { stack, child, edit } = await readyStack(chart("job:1"));
      const [accountKey, jobKey] = [child("ServiceAccount", "setup"), child("Job", "setup")];
      expect([await k8s.get(accountKey), await k8s.get(jobKey)]).toEqual([undefined, undefined]);
      await edit(chart("job:broken"));
      await failing(stack, "Progressing", "CrashLoopBackOff");
      expect(await k8s.get(accountKey)).toBeDefined();
      await k8s.patch(jobKey, { spec: { activeDeadlineSeconds: 1 } });
      await Promise.all([k8s.gone(accountKey), k8s.gone(jobKey)]);
      await failing(stack, "RolloutFailed", "it failed and is gone");
      expect(await world.reconcile(stack)).toMatchObject({ writes: 0 });
      expect(created(stack)).toEqual(["setup", "setup"]);
      expect((await k8s.get(child("ConfigMap", "c"))).data.image).toBe("job:1");
      expect(await k8s.get(child("ConfigMap", "stays"))).toBeDefined();
    },
  );

  test("hooks for deletion run around the pruning, though the sources went first", async () => {
    const namespace = await k8s.namespace();
    const objects = [helm("drain", "pre-delete"), hook("wipe", { "argocd.argoproj.io/hook": "PostDelete" }), web()];
    const all = objects.map((object) => JSON.stringify(object)).join("\n---\n");
    const source = configMap("source", { all }, { namespace });
    await k8s.apply(source);
    const spec = { sources: [{ configMap: { name: "source" } }], deletionPolicy: "Delete" };
    const { stack } = await readyStack([], spec, namespace);
    expect((await k8s.get(stack)).status.warnings).toBeUndefined();
    await k8s.delete(source);
    await k8s.delete(stack);
    await k8s.gone(stack);
    await world.reconcile(stack);
    const steps = changesOf(stack).flatMap(
      (change) => /^(\w+ )(?:Job|Deployment)\S*\/(\S+)$/.exec(change)?.slice(1).join("") ?? [],
    );
    expect(steps.filter((step) => !step.startsWith("updated"))).toEqual([
      "created web",
      "created drain",
      "deleted web",
      "created wipe",
      "deleted drain",
      "deleted wipe",
    ]);
  });

  test("a password that an install hook made up anew is not written, and rolls nothing", async () => {
    const chart = (password) => [
      annotated(secret("db", { password }), { "helm.sh/hook": "pre-install" }),
      web({ envFrom: [{ secretRef: { name: "db" } }] }),
    ];
    const { stack, child, edit } = await readyStack(chart("a"));
    await edit(chart("b"));
    await k8s.ready(stack);
    expect((await k8s.get(child("Secret", "db"))).data).toEqual({ password: "YQ==" });
    expect(await revisionOf(child("Deployment", "web"))).toBe("1");
  });

  test("a change that only removes an object waits for its migration too", async () => {
    const migration = (image) => hook("migrate", { "argocd.argoproj.io/hook": "PreSync" }, image);
    const { stack, child, edit } = await readyStack([migration("job:1"), configMap("old")]);
    await edit([migration("job:broken")]);
    await failing(stack, "Progressing", "Job");
    expect(await k8s.get(child("ConfigMap", "old"))).toBeDefined();
  });

  test("an earlier wave may bring about a CRD, and a webhook comes after its Service", async ({ onTestFinished }) => {
    const group = `${unique("late")}.example.com`;
    const wave = {
      "argocd.argoproj.io/sync-wave": "1",
      "argocd.argoproj.io/sync-options": "SkipDryRunOnMissingResource=true",
    };
    const queue = annotated({ apiVersion: `${group}/v1`, kind: "Queue", metadata: { name: "q" } }, wave);
    const webhook = {
      apiVersion: "admissionregistration.k8s.io/v1",
      kind: "ValidatingWebhookConfiguration",
      metadata: { name: group },
    };
    const last = annotated(configMap("last"), { "argocd.argoproj.io/sync-wave": "2" });
    const { stack, child } = await newAddOn([webhook, serviceOf(), queue, last]);
    await failing(stack, "Progressing", "does not serve Queue");
    expect(await k8s.get(child("ConfigMap", "last"))).toBeUndefined();
    await k8s.apply(crdOf(group));
    onTestFinished(() => k8s.delete(crdOf(group)));
    await k8s.ready(stack);
    const versionOf = async (key) => Number((await k8s.get(key)).metadata.resourceVersion);
    expect(await versionOf(webhook)).toBeGreaterThan(await versionOf(child("Service", "web")));
  });

  test.each([
    ["source", configMap],
    ["value in a Secret", secret],
  ])("a dependency that has not seen its new %s yet is not taken for Ready", async (_, objectOf) => {
    const namespace = await k8s.namespace();
    const source = (version) =>
      configMap("source", { all: JSON.stringify(objectOf("base", { version })) }, { namespace });
    await k8s.apply(source("1"));
    const base = await readyStack([], { sources: [{ configMap: { name: "source" } }] }, namespace, "base");
    const pause = (value) => k8s.patch(base.stack, { metadata: { annotations: { "wakeline.dev/paused": value } } });
    await pause("true");
    await k8s.apply(source("2"));
    const { stack } = await newStack([configMap("app")], { dependsOn: ["base"] }, namespace);
    await failing(stack, "DependencyNotReady", "its present sources");
    await pause(null);
    await k8s.ready(stack);
  });

  test("an adoption is no first install", async () => {
    const namespace = await k8s.namespace();
    await kubectl(namespace, ["create", "-f", "-"], web());
    const { stack } = await readyStack([web(), helm("seed", "post-install")], { adopt: true }, namespace);
    expect((await k8s.get(stack)).status.warnings).toEqual([
      `Job ${namespace}/seed is skipped: it is a Helm post-install hook`,
    ]);
    expect(await k8s.list(kinds.Job, namespace)).toEqual([]);
  });

  test("an application waits for its migration, and nothing is pruned meanwhile", async () => {
    const release = (image, version) => [
      hook("migrate", { "argocd.argoproj.io/sync-wave": "-1" }, image),
      web({ image: `web:${version}` }),
      configMap(`c${version}`),
    ];
    const { stack, child, edit } = await readyStack(release("schema:1", 1));
    await edit(release("schema:broken", 2));
    expect(await failing(stack, "Progressing", "CrashLoopBackOff")).toMatch(
      /^pod migrate-\S+: CrashLoopBackOff; it has not finished, in Job \S+\/migrate/,
    );
    expect(containerOf(await k8s.get(child("Deployment", "web"))).image).toBe("web:1");
    expect(await k8s.get(child("ConfigMap", "c1"))).toBeDefined();
    await edit(release("schema:2", 2));
    await k8s.ready(stack);
    expect(await k8s.get(child("ConfigMap", "c1"))).toBeUndefined();
  });

  test("Helm's post hooks wait until the main objects are applied, and Argo CD's until they are healthy", async () => {
    const { stack, namespace, child } = await newStack([
      web({ image: "web:broken" }),
      helm("helm", "post-install"),
      hook("argo", { "argocd.argoproj.io/hook": "PostSync", "argocd.argoproj.io/sync-wave": "1" }),
    ]);
    await k8s.until(child("Job", "helm"), (live) => condition(live, "Complete"));
    await world.reconcile(stack);
    expect(await k8s.list(kinds.Job, namespace)).toHaveLength(1);
  });

  test("a Stack waits for those that it depends on, and a cycle is reported", async () => {
    const { stack, namespace, child } = await newStack([configMap("app")], { dependsOn: ["base"] });
    expect(await failing(stack, "DependencyNotReady")).toContain("does not exist");
    const base = await newStack([configMap("base")], { dependsOn: [{ name: "shop", namespace }] }, namespace, "base");
    expect(await failing(stack, "DependencyCycle")).toContain(
      `${namespace}/shop -> ${namespace}/base -> ${namespace}/shop`,
    );
    expect(await k8s.get(child("ConfigMap", "app"))).toBeUndefined();
    await base.edit([configMap("base")], {});
    await k8s.ready(stack);
  });
});

describe.concurrent("health", () => {
  test("a kind goes on when its CRD arrives, and is judged by its conditions or by CEL", async ({ onTestFinished }) => {
    const group = `${unique("health")}.example.com`;
    const queue = { apiVersion: `${group}/v1`, kind: "Queue", metadata: { name: "q" } };
    const { stack, namespace, edit } = await newAddOn([queue]);
    await failing(stack, "KindNotServed");
    // With no retry due, only the CRD's arrival can wake the Stack.
    await k8s.patch(stack, { metadata: { annotations: { "wakeline.dev/failing-since": "2020-01-01T00:00:00Z" } } });
    await k8s.until(
      stack,
      ({ metadata }) => new Date(metadata.annotations["wakeline.dev/wake-at"]) > Date.now() + 200_000,
    );
    await k8s.apply(crdOf(group));
    onTestFinished(() => k8s.delete(crdOf(group)));
    const { spec } = await k8s.ready(stack);
    const key = { group, kind: "Queue", namespace, name: "q" };
    await k8s.patch(
      key,
      { status: { depth: 3, conditions: [{ type: "Stalled", status: "True", reason: "Crashing" }] } },
      "status",
    );
    await world.reconcile(stack);
    await failing(stack, "RolloutFailed", "Crashing");
    const rest = without(spec, "sources");
    await edit([queue], {
      ...rest,
      healthChecks: [{ ...without(queue, "metadata"), current: "status.depth + 1 == 1" }],
    });
    await failing(stack, "Progressing", "current is false");
    await k8s.patch(key, { status: { depth: 0 } }, "status");
    await k8s.ready(stack);
    await edit([annotated(queue, { "wakeline.dev/health": "ignore" })], rest);
    await k8s.ready(stack);
  });

  test("a broken LayeredConfig fails its Stack", async () => {
    const spec = {
      type: "Generic",
      dropIns: { matchLabels: { layer: "yes" } },
      output: { name: "out", key: "config" },
    };
    const config = { apiVersion: "wakeline.dev/v1alpha1", kind: "LayeredConfig", metadata: { name: "c" }, spec };
    const { stack } = await newStack([config, configMap("layer", { "a.yaml": "a: [" }, { labels: { layer: "yes" } })]);
    await failing(stack, "RolloutFailed", "a.yaml");
  });

  test("claims and load balancers count once they are provided, but one that waits for a pod does not block", async () => {
    const name = unique("late");
    const late = {
      apiVersion: "storage.k8s.io/v1",
      kind: "StorageClass",
      metadata: { name },
      provisioner: "example.com/none",
      volumeBindingMode: "WaitForFirstConsumer",
    };
    const claim = (claimName, storageClassName) => ({
      apiVersion: "v1",
      kind: "PersistentVolumeClaim",
      metadata: { name: claimName },
      spec: { storageClassName, accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
    });
    const objects = (provision) => [
      late,
      claim("later", name),
      ...[claim("data"), serviceOf({ type: "LoadBalancer" })].map((object) =>
        annotated(object, { "emulator.wakeline.dev/provision": provision }),
      ),
    ];
    const { stack, child, edit } = await newAddOn(objects("never"));
    const message = await failing(stack, "Progressing", "no address");
    expect([message.includes("/data: it is not bound"), message.includes("/later")]).toEqual([true, false]);
    await edit(objects("now"));
    await k8s.ready(stack);
    expect((await k8s.get(child("PersistentVolumeClaim", "later"))).status.phase).toBe("Pending");
  });

  test("a declared partition is a finished rollout", async () => {
    const db = (image) => ({
      ...web({ image }, { replicas: 2, updateStrategy: { rollingUpdate: { partition: 1 } } }),
      kind: "StatefulSet",
    });
    const { stack, child, edit } = await readyStack([db("db:1")]);
    await edit([db("db:2")]);
    await k8s.ready(stack);
    expect((await k8s.get(child("StatefulSet", "web"))).status.updatedReplicas).toBe(1);
  });

  test("a halted release is a failure, with its reason", async () => {
    const batched = (image) => ({
      ...web({ image }, { replicas: 2 }),
      metadata: {
        name: "web",
        labels: { "wakeline.dev/release": "batched" },
        annotations: { "wakeline.dev/batches": "1,100%", "wakeline.dev/batch-timeout": "2s" },
      },
    });
    const { stack, edit } = await readyStack([batched("web:1")]);
    await edit([batched("web:broken")]);
    const { name, namespace } = stack.metadata;
    expect(await failing(stack, "RolloutFailed", "BatchTimedOut")).toMatch(
      new RegExp(
        `, in Deployment \\S+/web\\. At: .* Try: wakeline explain stack/${name} -n ${namespace} --cluster dev-1$`,
      ),
    );
  });
});

describe.concurrent("rights in one namespace", () => {
  /** kubectl and wakeline with the token of an account that has one of Kubernetes' roles there. */
  async function holderOf(role, namespace) {
    await kubectl(namespace, ["create", "serviceaccount", role]);
    const account = `--serviceaccount=${namespace}:${role}`;
    await kubectl(namespace, ["create", "rolebinding", role, `--clusterrole=${role}`, account]);
    const token = (await k8s.kubectl(["-n", namespace, "create", "token", role])).stdout.trim();
    const path = join(world.dir, `${namespace}-${role}.kubeconfig`);
    await writeKubeconfig(path, [{ ...readContext(k8s.kubeconfig, "dev-1"), user: { token } }]);
    const as = `--as=system:serviceaccount:${namespace}:${role}`;
    const may = async (...words) => (await k8s.kubectl(["-n", namespace, "auth", "can-i", as, ...words])).code === 0;
    await eventually("the role", () => may("list", "restarts"));
    const env = { KUBECONFIG: path, WAKELINE_FLEET: undefined };
    return { may, run: (args, input) => world.wakeline([...args, "-n", namespace], { env, input }) };
  }

  test("an editor can look, preview, restart and steer a release, and can write no status", async () => {
    const labels = { "wakeline.dev/release": "batched" };
    const pace = { "wakeline.dev/batches": "1,100%", "wakeline.dev/batch-soak": "manual" };
    const objects = (image) => [
      { ...web({ image }, { replicas: 2 }), metadata: { name: "web", labels, annotations: pace } },
      web({ envFrom: [{ secretRef: { name: "env" } }] }, {}, "api"),
      secret("env", { image }),
    ];
    const { namespace, edit } = await readyStack(objects("web:1"));
    const { may, run } = await holderOf("edit", namespace);
    expect([await may("create", "stacks"), await may("patch", "stacks", "--subresource=status")]).toEqual([
      true,
      false,
    ]);
    expect(await run(["status", "--all", "--check"])).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/shop +Ready.*reachable +unknown/s),
    });
    expect(await run(["diff", "-f", "-"], JSON.stringify(stackOf(objects("web:2"))))).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/\+.*"web:2"/),
    });
    for (const flag of ["--dry-run", "--wait"])
      expect(await run(["restart", "-l", "app=api", flag])).toMatchObject({ code: 0, stderr: "" });
    await edit(objects("web:2"));
    await eventually("the release", async () => (await k8s.list(BATCH_RELEASE, namespace)).length > 0);
    for (const verb of ["status", "promote", "abort"])
      expect(await run(["release", verb, "deployment/web"])).toMatchObject({ code: 0 });
  });

  test("a viewer reads no Stack and is told so, and a refusal is not taken for silence", async () => {
    const { namespace } = await readyStack([secret("env", { a: "b" })]);
    const { may, run } = await holderOf("view", namespace);
    expect([await may("get", "stacks"), await may("create", "restarts")]).toEqual([false, false]);
    expect(await run(["status", "--check"])).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("not allowed to list Stack"),
    });
    const env = { KUBECONFIG: join(world.dir, `${namespace}-view.kubeconfig`), WAKELINE_FLEET: undefined };
    const elsewhere = await world.wakeline(["restart", "-l", "a=b", "--dry-run", "-n", "default"], { env });
    expect([elsewhere.code, elsewhere.stdout]).toEqual([1, expect.stringContaining("Refused")]);
  });
});

describe.concurrent("restores and deletion", () => {
  test("a Job that removes itself runs once, also when its Stack is restored without a status", async () => {
    const { stack, child } = await readyStack([job("migrate:1", { ttlSecondsAfterFinished: 0 }), configMap("c")]);
    await k8s.gone(child("Job", "migrate"));
    await restore(stack);
    expect(changesOf(stack).filter((change) => change.startsWith("created Job"))).toHaveLength(1);
  });

  test("a Stack that is restored without a status prunes what has left it, and no copy of its labels", async () => {
    const { stack, namespace, child } = await readyStack([configMap("stays"), configMap("goes"), serviceOf()]);
    const { labels } = (await k8s.get(child("ConfigMap", "goes"))).metadata;
    await k8s.apply(configMap("copy", {}, { namespace, labels }));
    await restore(stack, stackOf([configMap("stays")]).spec);
    const left = [
      ...(await k8s.list(kinds.ConfigMap, namespace, labels)),
      ...(await k8s.list(kinds.Service, namespace)),
    ];
    expect(left.map(({ metadata }) => metadata.name)).toEqual(["copy", "stays"]);
  });

  test("a paused Stack holds its own deletion, but not its namespace's, and reports what it leaves elsewhere", async () => {
    const { stack, namespace } = await readyStack([configMap("c")], { deletionPolicy: "Delete" });
    await k8s.patch(stack, { metadata: { annotations: { "wakeline.dev/paused": "true" } } });
    await k8s.until(stack, (live) => condition(live, "Paused"));
    const { inventory } = (await k8s.get(stack)).status;
    await k8s.patch(
      stack,
      { status: { inventory: [...inventory, { apiVersion: RBAC, kind: "ClusterRole", name: "far" }] } },
      "status",
    );
    await k8s.delete(stack);
    await world.reconcile(stack);
    expect(await k8s.get(stack)).toBeDefined();
    await k8s.delete(keyFor(kinds.Namespace, undefined, namespace));
    await k8s.gone(stack);
    const events = (await k8s.list(kinds.Event, "default")).filter(
      ({ involvedObject }) => involvedObject.name === namespace,
    );
    expect(events).toMatchObject([
      { reason: "LeftBehind", message: expect.stringContaining("ClusterRole.rbac.authorization.k8s.io/far") },
    ]);
  });
});
