// The baseline: an operator for one-Deployment Stacks, written the usual way. It reads only from its informers' caches,
// works on many keys at once, and writes only what has changed. Usage: node resident.mjs GROUP WORKERS
import { createHash } from "node:crypto";
import * as k8s from "@kubernetes/client-node";

const [group, workers] = process.argv.slice(2);
const type = { group, version: "v1alpha1", plural: "stacks" };
const [OWNER, DIGEST] = [`${group}/stack`, `${group}/digest`];
const RETRY_MS = 100;

const config = new k8s.KubeConfig();
config.loadFromDefault();
const apps = config.makeApiClient(k8s.AppsV1Api);
const custom = config.makeApiClient(k8s.CustomObjectsApi);
const stacks = k8s.makeInformer(config, `/apis/${group}/v1alpha1/stacks`, () =>
  custom.listCustomObjectForAllNamespaces(type),
);
const listDeployments = () => apps.listDeploymentForAllNamespaces({ labelSelector: OWNER });
const deployments = k8s.makeInformer(config, "/apis/apps/v1/deployments", listDeployments, OWNER);
const mergePatch = k8s.setHeaderOptions("Content-Type", k8s.PatchStrategy.MergePatch);

async function applyDeployment(stack) {
  const { name, namespace } = stack.metadata;
  const [wanted] = stack.spec.sources[0].objects;
  const digest = createHash("sha256").update(JSON.stringify(wanted)).digest("hex");
  const metadata = { ...wanted.metadata, labels: { [OWNER]: name }, annotations: { [DIGEST]: digest } };
  const body = { ...wanted, metadata };
  const live = deployments.get(metadata.name, namespace);
  if (!live) return apps.createNamespacedDeployment({ namespace, body });
  if (live.metadata.annotations?.[DIGEST] === digest) return live;
  return apps.patchNamespacedDeployment({ namespace, name: metadata.name, body }, mergePatch);
}

async function reconcile(key) {
  const [namespace, name] = key.split("/");
  const stack = stacks.get(name, namespace);
  if (!stack) return;
  const { metadata, spec, status } = await applyDeployment(stack);
  const isReady = status?.observedGeneration === metadata.generation && (status.readyReplicas ?? 0) === spec.replicas;
  const ready = isReady ? { status: "True", reason: "RolledOut" } : { status: "False", reason: "Progressing" };
  const observedGeneration = stack.metadata.generation;
  if (stack.status?.observedGeneration === observedGeneration && stack.status.conditions[0].status === ready.status)
    return;
  const conditions = [{ type: "Ready", ...ready, message: "", lastTransitionTime: new Date().toISOString() }];
  const body = { status: { observedGeneration, conditions } };
  await custom.patchNamespacedCustomObjectStatus({ ...type, namespace, name, body }, mergePatch);
}

const [queued, active] = [new Set(), new Set()];

function work() {
  for (const key of queued) {
    if (active.size >= Number(workers)) return;
    if (active.has(key)) continue;
    queued.delete(key);
    active.add(key);
    reconcile(key)
      .catch((error) => {
        console.error(`${key}: ${error.code ?? error.message}`);
        setTimeout(enqueue, RETRY_MS, key);
      })
      .finally(() => {
        active.delete(key);
        work();
      });
  }
}

function enqueue(key) {
  queued.add(key);
  work();
}

for (const [informer, stackName] of [
  [deployments, ({ labels }) => labels[OWNER]],
  [stacks, ({ name }) => name],
]) {
  informer.on("change", ({ metadata }) => enqueue(`${metadata.namespace}/${stackName(metadata)}`));
  informer.on("error", () => setTimeout(() => informer.start(), RETRY_MS));
  await informer.start();
}
console.log("watching");
