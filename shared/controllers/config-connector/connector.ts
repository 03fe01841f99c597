import { annotationOf, isKind, keyFor, type Live, type Manifest } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { InputError } from "../../core/values/errors.ts";
import { compareText, digest } from "../../core/values/json.ts";
import type { Cluster, Pass } from "../../sdk/contract.ts";
import { defineController } from "../../sdk/controller.ts";
import { annotate, setFinalizer } from "../../sdk/metadata-writes.ts";
import { inParallel } from "../../sdk/parallel.ts";
import { Customizations } from "./customizations.ts";
import { customizeReconciler, customizeResources, nameList } from "./customize.ts";
import { getWorkloadNamespace, install, installedCrds, managerPodNames, remove, removeInstalled } from "./install.ts";
import {
  CONNECTOR_LABEL,
  CONNECTOR_NAME,
  CONTROLLER_RESOURCE,
  crdState,
  DETECTOR,
  DOMAIN,
  FINALIZER,
  isInDomain,
  MANAGER,
  MANAGER_POD,
  MANAGER_SERVICE,
  RECONCILER,
} from "./names.ts";
import { isInstallable, ownedBy, partFor, withIdentity } from "./objects.ts";
import { notYet, outcomeOf } from "./outcome.ts";
import { isWorkloadNamespace, Package } from "./package.ts";
import { type ConnectorSpec, connector, controllerReconciler, controllerResource } from "./schema.ts";

/** An annotation on the ConfigConnector. While it matches the package and the live CRDs, a reconcile loads no CRD. */
const CRDS_DIGEST = "wakeline.dev/crds-digest";

function checkName({ metadata }: Live): void {
  if (metadata.name === CONNECTOR_NAME) return;
  throw new InputError(
    `the only allowed name for ConfigConnector object is '${CONNECTOR_NAME}'. The name restriction is required to ensure that there is only one ConfigConnector instance in your cluster`,
  );
}

/** Removes the other mode's workloads, since two managers must never run over the same resources. */
async function leaveOtherMode(cluster: Cluster, spec: ConnectorSpec): Promise<void> {
  if (spec?.mode !== "cluster") {
    await removeInstalled(cluster, MANAGER_SERVICE, kinds.Service);
    return removeInstalled(cluster, MANAGER, kinds.StatefulSet, kinds.ServiceAccount);
  }
  await removeInstalled(cluster, DETECTOR, kinds.StatefulSet, kinds.ServiceAccount);
  const others = (await managerPodNames(cluster)).filter((name) => name !== MANAGER_POD);
  if (others.length === 0) return;
  throw notYet(
    `per-namespace controller manager pods are not yet deleted by configconnectorcontext controller: ${nameList(others)}`,
  );
}

async function reconcile(subject: Live, spec: ConnectorSpec, pass: Pass): Promise<void> {
  const { cluster } = pass;
  checkName(subject);
  const packaged = await Package.open(pass.inputs);
  const namespace = await getWorkloadNamespace(cluster);
  await packaged.checkVersion(namespace, partFor(spec));
  const crdsDigest = (crds: Live[]): string => {
    const ours = crds.filter(({ metadata }) => isInDomain(metadata.name));
    const statesByName = new Map(ours.map((crd) => [crd.metadata.name, crdState(crd)]));
    const states = [...statesByName].sort(([left], [right]) => compareText(left, right));
    return digest([subject.metadata.uid, packaged.state("crds"), states]);
  };
  const liveCrds = await cluster.list({ ...kinds.CustomResourceDefinition, metadataOnly: true });
  const crdsAreCurrent = annotationOf(subject, CRDS_DIGEST) === crdsDigest(liveCrds);
  const crds = crdsAreCurrent ? [] : await packaged.load("crds");
  const system = (await packaged.load(partFor(spec))).map((object) => withIdentity(object, spec));

  const live = await setFinalizer(cluster, subject, FINALIZER, true);
  const own = (object: Manifest): Manifest => ownedBy(object, live);
  if (!namespace) await install(cluster, system.filter(isWorkloadNamespace).map(own), CONNECTOR_LABEL);
  await leaveOtherMode(cluster, spec);

  const customizations = new Customizations(pass);
  const installable = [...crds, ...system].filter(isInstallable);
  const sized = await customizations.apply(CONTROLLER_RESOURCE, controllerResource, customizeResources, installable);
  const objects = await customizations.apply(RECONCILER, controllerReconciler, customizeReconciler, sized);
  await customizations.setWebhookTimeouts();
  const results = await install(cluster, objects.map(own), CONNECTOR_LABEL);
  await customizations.report();

  const crdResults = results.filter(({ child }) => isKind(child.object, kinds.CustomResourceDefinition));
  const isComplete =
    crdResults.every(({ paused }) => !paused) && crds.every((crd) => isKind(crd, kinds.CustomResourceDefinition));
  if (crdsAreCurrent || !isComplete) return;
  const annotations = {
    [CRDS_DIGEST]: crdsDigest([...liveCrds, ...crdResults.flatMap((result) => result.live ?? [])]),
  };
  await annotate(cluster, live, annotations);
}

/**
 * Uninstalls the managers first. One that saw its objects vanish would delete the cloud resources that they stand for.
 */
async function uninstall(live: Live, cluster: Cluster): Promise<undefined> {
  checkName(live);
  if (!live.metadata.finalizers?.includes(FINALIZER)) return;
  await removeInstalled(cluster, MANAGER, kinds.StatefulSet);
  const pods = await managerPodNames(cluster);
  if (pods.length > 0) throw notYet(`waiting for controller manager pods to be deleted: ${nameList(pods)}`);

  await inParallel(await installedCrds(cluster, { metadataOnly: true }), (crd) => remove(cluster, crd));
  // Wait for the CRDs before removing the webhooks. The deletion defender must still run while their objects are
  // deleted.
  const left = (await installedCrds(cluster, { metadataOnly: true })).map(({ metadata }) => metadata.name);
  if (left.length > 0) throw notYet(`waiting for ${left.length} CRD(s) to be deleted: ${nameList(left.slice(0, 5))}`);

  for (const [type, name] of [
    [kinds.ValidatingWebhookConfiguration, "validating-webhook"],
    [kinds.ValidatingWebhookConfiguration, "abandon-on-uninstall"],
    [kinds.MutatingWebhookConfiguration, "mutating-webhook"],
  ] as const) {
    await remove(cluster, await cluster.get(keyFor(type, undefined, `${name}.${DOMAIN}`)));
  }
  for (const name of ["cnrm-validating-webhook", "abandon-on-uninstall"])
    await removeInstalled(cluster, name, kinds.Service);
  await setFinalizer(cluster, live, FINALIZER, false);
}

export const connectorController = defineController(connector, {
  reconcile: ({ live, spec }, pass) => outcomeOf(() => reconcile(live, spec, pass)),
  finalize: (live, pass) => outcomeOf(() => uninstall(live, pass.cluster)),
});
