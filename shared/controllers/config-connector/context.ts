import { idOf, keyFor, type Live, type Manifest } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { InputError } from "../../core/values/errors.ts";
import { textAt } from "../../core/values/json.ts";
import { readChildren } from "../../sdk/children.ts";
import type { Cluster, Pass, Reader } from "../../sdk/contract.ts";
import { defineController } from "../../sdk/controller.ts";
import { setFinalizer } from "../../sdk/metadata-writes.ts";
import { Customizations } from "./customizations.ts";
import { customizeContextResources, customizeReconciler, nameList } from "./customize.ts";
import { getInstalled, getWorkloadNamespace, install, managerPodNames, remove } from "./install.ts";
import {
  CONNECTOR,
  CONNECTOR_NAME,
  CONTEXT_LABEL,
  CONTEXT_NAME,
  FINALIZER,
  MANAGER,
  MANAGER_POD,
  NAMESPACED_RECONCILER,
  NAMESPACED_RESOURCE,
  SCOPE_LABEL,
  WORKLOAD_NAMESPACE,
} from "./names.ts";
import { allocateId, type NamespaceId, readId, releaseId } from "./namespace-ids.ts";
import { checkBilling, forNamespace, isManager, isManagerService, withContextSpec } from "./objects.ts";
import { notYet, outcomeOf } from "./outcome.ts";
import { Package } from "./package.ts";
import { resourcesIn } from "./resources-left.ts";
import { type ContextSpec, context, namespacedCustomization, namespacedReconciler } from "./schema.ts";

const POINTLESS = "this ConfigConnectorContext object does not serve any purpose and should be removed";
const NO_CONNECTOR = `the ConfigConnector object /${CONNECTOR_NAME} is not found or pending deletion; ${POINTLESS}`;
const CLUSTER_MODE = `ConfigConnector is in cluster-mode, ${POINTLESS}`;

/**
 * Stands in for a namespace that has no id, so that all of its managers count as stale. A real id has 20 characters.
 */
const NO_ID = "none";

type Situation = {
  entry: NamespaceId;
  template: Manifest[];
  /** The template's objects, named with the namespace's current id. */
  named: Manifest[];
  /** Why the namespace should have no manager, if so. */
  unwanted: string | undefined;
};

function checkName({ metadata }: Live): void {
  if (metadata.name === CONTEXT_NAME) return;
  throw new InputError(
    `the only allowed name for ConfigConnectorContext object is '${CONTEXT_NAME}'. The name restriction is required to ensure that there is only one ConfigConnectorContext instance in your namespace`,
  );
}

async function survey(live: Live, packaged: Package, pass: Pass): Promise<Situation> {
  const template = await packaged.load("per-namespace");
  const connector = await pass.inputs.get(keyFor(CONNECTOR, undefined, CONNECTOR_NAME));
  const entry = await readId(pass.cluster, live.metadata.namespace ?? "");
  const found = { entry, template, named: forNamespace(template, entry.namespace, entry.id ?? NO_ID) };
  if (!connector || connector.metadata.deletionTimestamp) return { ...found, unwanted: NO_CONNECTOR };
  return { ...found, unwanted: textAt(connector, "spec", "mode") === "cluster" ? CLUSTER_MODE : undefined };
}

/** Removes the namespace's managers that run under an earlier id. */
async function removeStale(cluster: Cluster, { entry, named }: Situation): Promise<void> {
  const current = new Set(named.map((object) => idOf(object)));
  const selector = { matchLabels: { [SCOPE_LABEL]: entry.namespace } };
  for (const type of [kinds.Service, kinds.StatefulSet]) {
    for (const live of await cluster.list({ ...type, namespace: WORKLOAD_NAMESPACE, selector, metadataOnly: true })) {
      const isStale = (isManager(live) || isManagerService(live)) && !current.has(idOf(live));
      if (isStale) await remove(cluster, live);
    }
  }
}

async function tearDown(live: Live, situation: Situation, cluster: Cluster): Promise<void> {
  await removeStale(cluster, situation);
  for (const child of await readChildren(cluster, situation.named)) {
    if (child.live) await remove(cluster, await setFinalizer(cluster, child.live, FINALIZER, false));
  }
  await releaseId(cluster, situation.entry);
  await setFinalizer(cluster, live, FINALIZER, false);
}

async function checkNoOtherManager(reader: Reader, { entry, named }: Situation): Promise<void> {
  const current = named.filter(isManager).map(({ metadata }) => metadata.name);
  const pods = await managerPodNames(reader, { [SCOPE_LABEL]: entry.namespace });
  const stale = pods.filter((name) => name !== MANAGER_POD && !current.includes(name.replace(/-\d+$/, "")));
  if (stale.length > 0) throw notYet(`stale controller manager pods are not yet deleted: ${nameList(stale)}`);
  if (await getInstalled(reader, kinds.StatefulSet, MANAGER))
    throw notYet(`statefulset ${WORKLOAD_NAMESPACE}/${MANAGER} is not yet deleted`);
  if (await getInstalled(reader, kinds.Pod, MANAGER_POD))
    throw notYet(`pod ${WORKLOAD_NAMESPACE}/${MANAGER_POD} is not yet deleted`);
}

function checkWorkloadNamespace(namespace: Live | undefined): void {
  const subject = `ConfigConnector system namespace ${WORKLOAD_NAMESPACE}`;
  if (!namespace) throw notYet(`${subject} is not created by configconnector controller yet`);
  if (namespace.metadata.deletionTimestamp) throw notYet(`${subject} is pending deletion, stop the reconciliation`);
}

async function reconcile(live: Live, spec: ContextSpec, pass: Pass): Promise<void> {
  const { cluster } = pass;
  checkName(live);
  const packaged = await Package.open(pass.inputs);
  const workloadNamespace = await getWorkloadNamespace(cluster);
  await packaged.checkVersion(workloadNamespace, "namespaced-shared");
  checkBilling(spec);
  const situation = await survey(live, packaged, pass);
  const { entry, template, unwanted } = situation;
  if (unwanted) {
    await tearDown(live, situation, cluster);
    throw new InputError(unwanted);
  }
  await removeStale(cluster, situation);
  await checkNoOtherManager(cluster, situation);
  checkWorkloadNamespace(workloadNamespace);

  await setFinalizer(cluster, live, FINALIZER, true);
  const id = entry.id ?? (await allocateId(pass, entry));
  const plain = forNamespace(template, entry.namespace, id).map((object) => withContextSpec(object, spec));
  const customizations = new Customizations(pass, entry.namespace);
  const sized = await customizations.apply(
    NAMESPACED_RESOURCE,
    namespacedCustomization,
    customizeContextResources,
    plain,
  );
  await install(
    cluster,
    await customizations.apply(NAMESPACED_RECONCILER, namespacedReconciler, customizeReconciler, sized),
    CONTEXT_LABEL,
  );
  await customizations.report();
}

async function checkNoResources(reader: Reader, namespace: string): Promise<void> {
  const used = await resourcesIn(reader, namespace);
  if (used.length === 0) return;
  const total = used.reduce((sum, { count }) => sum + count, 0);
  const detail = used.map(({ kind, count }) => `${count} ${kind}(s)`).join(", ");
  throw notYet(
    `cannot finalize deletion until all Config Connector resources in namespace have been removed: there are ${total} Config Connector resource(s) in namespace (${detail})`,
  );
}

async function finalize(live: Live, pass: Pass): Promise<undefined> {
  checkName(live);
  const situation = await survey(live, await Package.open(pass.inputs), pass);
  if (!situation.unwanted) await checkNoResources(pass.cluster, situation.entry.namespace);
  await tearDown(live, situation, pass.cluster);
  if (situation.unwanted === CLUSTER_MODE) throw new InputError(CLUSTER_MODE);
}

export const contextController = defineController(context, {
  reconcile: ({ live, spec }, pass) => outcomeOf(() => reconcile(live, spec, pass)),
  finalize: (live, pass) => outcomeOf(() => finalize(live, pass)),
});
