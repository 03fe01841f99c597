import { FINALIZER as CONNECTOR_FINALIZER } from "../../controllers/config-connector/names.ts";
import { ASSIGNMENT_LABEL, MAILBOX_OF, TRUST } from "../../controllers/fleet/mailbox/names.ts";
import { BATCH_RELEASE, isHeldByRelease, RELEASE_FINALIZER } from "../../controllers/releases/names.ts";
import { RELEASED_KINDS } from "../../controllers/releases/workloads/fields.ts";
import { describe, type Key, keyFor, keyOf, type Live, refOf } from "../../core/objects/object.ts";
import { kinds, type Resource, WAKELINE_GROUP } from "../../core/objects/resources.ts";
import { hasLabel } from "../../core/objects/selector.ts";
import { FORWARDER_ACCOUNT, FUNCTIONS_ACCOUNT, SYSTEM_NAMESPACE } from "../../core/objects/well-known.ts";
import { InputError } from "../../core/values/errors.ts";
import { at } from "../../core/values/json.ts";
import { firstFew } from "../../core/values/text.ts";
import { CONFIGURATION_NAME } from "../../engine/admission/address.ts";
import { CONFIGURATION_KINDS } from "../../engine/admission/ca-bundle.ts";
import { HEARTBEAT_KEY } from "../../engine/watch/heartbeat.ts";
import { createCluster } from "../../engine/write/executor.ts";
import type { Store } from "../../engine/write/store.ts";
import type { Cluster, Reader } from "../../sdk/contract.ts";
import { accepted, rerunIfStale } from "../../sdk/failures.ts";
import { setFinalizer } from "../../sdk/metadata-writes.ts";
import { kindsOf, type Module } from "../../sdk/module.ts";
import { inParallel } from "../../sdk/parallel.ts";
import { isStandalonePart, STANDALONE_NAME } from "../../standalone/names.ts";
import { dialOutParts } from "../dial-out/enrol.ts";
import { closeMailbox, TRUST_PARTS } from "../dial-out/mailbox.ts";
import { runsStandalone } from "../installed.ts";
import { crdName } from "../manifests/crds.ts";
import { FLOW_CONTROL_KEYS } from "../manifests/flow-control.ts";
import { CREDENTIALS_NAME } from "../manifests/forwarder.ts";
import { ACCOUNTS } from "../manifests/identities.ts";
import { policyKeys } from "../manifests/policies.ts";
import { waitFor } from "../wait.ts";
import { deleteIfPresent, FORWARDER_KEY, installedRights, refuseOtherCluster } from "./installation.ts";
import { tokenSecretName } from "./kubeconfigs.ts";
import { standaloneParts } from "./moving.ts";
import { crdKey } from "./upstream.ts";
import { hasOurSchema, providerOf } from "./upstream-crds.ts";

export type LeaveRequest = {
  /** The name under which the cluster must have joined, if one is given. */
  name?: string;
  modules: readonly Module[];
  deleteUpstreamCrds?: boolean;
  dryRun?: boolean;
  /** Called after all checks have passed, before the first change. */
  first?: () => Promise<void>;
  onStep?: (step: LeaveStep) => void;
};

export type LeaveStep = { action: "delete" | "keep"; object: string; note?: string };

const WEBHOOK_KEYS = CONFIGURATION_KINDS.map((type) => keyFor(type, undefined, CONFIGURATION_NAME));

const accountKeys = (account: string): Key[] => [
  keyFor(kinds.Secret, SYSTEM_NAMESPACE, tokenSecretName(account)),
  keyFor(kinds.ServiceAccount, SYSTEM_NAMESPACE, account),
];

const OWN_OBJECTS: Key[] = [
  ...FLOW_CONTROL_KEYS,
  HEARTBEAT_KEY,
  keyFor(kinds.ConfigMap, SYSTEM_NAMESPACE, CREDENTIALS_NAME),
  ...ACCOUNTS.flatMap(accountKeys),
];

/** Any of these in our namespace is someone's workload or data. */
const CONTENT_KINDS = [
  kinds.Deployment,
  kinds.StatefulSet,
  kinds.DaemonSet,
  kinds.CronJob,
  kinds.Job,
  kinds.Pod,
  kinds.Service,
  kinds.PersistentVolumeClaim,
  kinds.ConfigMap,
  kinds.Secret,
];

const isOurFinalizer = (name: string): boolean =>
  name.startsWith(`${WAKELINE_GROUP}/`) || name === RELEASE_FINALIZER || name === CONNECTOR_FINALIZER;

/** The kinds that wakeline handles here. A CRD of upstream's counts only while its module has rights in the cluster. */
async function handledKinds(reader: Reader, modules: readonly Module[], rights: Live[]): Promise<Resource[]> {
  const candidates = modules.flatMap((module) => {
    const isOn = rights.some(({ metadata }) => metadata.name === `${FUNCTIONS_ACCOUNT}-${module.name}`);
    return kindsOf([module]).map(({ resource }) => ({ resource, isOn }));
  });
  const handled = await inParallel(candidates, async ({ resource, isOn }) => {
    const crd = await reader.get(crdKey(resource));
    return crd && !providerOf(crd) && (isOn || hasOurSchema(crd)) ? [resource] : [];
  });
  return handled.flat();
}

/** Refuses to leave during a release, because without wakeline a held workload would stay held. */
async function refuseReleases(reader: Reader, outcome: string): Promise<void> {
  const releases = (await reader.list(BATCH_RELEASE)).filter((live) => at(live, "status", "phase") !== "Completed");
  const workloads = await inParallel(RELEASED_KINDS, (type) => reader.list({ ...type, metadataOnly: true }));
  const open = [...releases, ...workloads.flat().filter(isHeldByRelease)].map(describe);
  if (open.length === 0) return;
  throw new InputError(
    `a release is in progress (${firstFew(open).join(", ")}): promote or abort it, then leave; ${outcome}`,
  );
}

/**
 * Refuses to leave while Config Connector is being uninstalled. Without its finalizer, the garbage collector would
 * delete its objects in an order that can delete cloud resources.
 */
async function refuseUninstall(reader: Reader, resources: Resource[]): Promise<void> {
  const objects = (await inParallel(resources, (type) => reader.list({ ...type, metadataOnly: true }))).flat();
  const going = objects.find(
    ({ metadata }) => metadata.deletionTimestamp && metadata.finalizers?.includes(CONNECTOR_FINALIZER),
  );
  if (going)
    throw new InputError(`${describe(going)} is being deleted: let that finish, then leave; nothing was changed`);
}

/** Removes our finalizers from each object of a kind. With `orphan`, also deletes it, but not what it owns. */
async function letGo(cluster: Cluster, resource: Resource, { orphan }: { orphan: boolean }): Promise<void> {
  const query = { ...resource, metadataOnly: true };
  await inParallel(await cluster.list(query), (listed) =>
    rerunIfStale(async () => {
      let live = await cluster.get(refOf(listed), { metadataOnly: true });
      if (!live) return;
      for (const name of live.metadata.finalizers?.filter(isOurFinalizer) ?? [])
        live = await setFinalizer(cluster, live, name, false);
      if (orphan) accepted(await cluster.write({ do: "delete", live, propagation: "Orphan" }));
    }),
  );
}

/** Deletes a CRD once its objects are gone. Deleting it earlier would also delete everything that they own. */
async function deleteKind(cluster: Cluster, resource: Resource): Promise<void> {
  await waitFor(`the objects of ${crdName(resource)} to go`, async () => {
    const [left] = await cluster.list({ ...resource, metadataOnly: true });
    if (left) throw new Error(`${describe(left)} is left, with the finalizers [${left.metadata.finalizers ?? ""}]`);
    return true;
  });
  await deleteIfPresent(cluster, crdKey(resource));
}

const untilCrdIsGone = (reader: Reader, resource: Resource): Promise<boolean> =>
  waitFor(
    `the CRD ${crdName(resource)} to go`,
    async () => !(await reader.get(crdKey(resource), { metadataOnly: true })),
  );

async function othersInNamespace(reader: Reader, keptKinds: Resource[]): Promise<Live[]> {
  const ownNames = [
    FORWARDER_ACCOUNT,
    CREDENTIALS_NAME,
    "kube-root-ca.crt",
    TRUST,
    ...[...ACCOUNTS, STANDALONE_NAME].map(tokenSecretName),
  ];
  const isOwn = (live: Live): boolean =>
    ownNames.includes(live.metadata.name) ||
    live.metadata.labels?.["app.kubernetes.io/name"] === FORWARDER_ACCOUNT ||
    live.metadata.labels?.[ASSIGNMENT_LABEL] !== undefined ||
    isStandalonePart(live);
  const types = [...CONTENT_KINDS, ...keptKinds.filter(({ namespaced }) => namespaced)];
  const lists = await inParallel(types, (type) =>
    reader.list({ ...type, namespace: SYSTEM_NAMESPACE, metadataOnly: true }),
  );
  return lists.flat().filter((live) => !isOwn(live));
}

/** Removes wakeline from one cluster, and leaves every workload running. After a failure it can be run again. */
export async function leaveCluster(store: Store, request: LeaveRequest): Promise<LeaveStep[]> {
  const { name, modules, dryRun, onStep } = request;
  const cluster = createCluster(store, { manager: "wakeline-cli", ignorePause: true });
  if (name !== undefined) await refuseOtherCluster(cluster, modules, name);
  const rights = await installedRights(cluster, modules);
  const handled = await handledKinds(cluster, modules, rights);
  const doomed = handled.filter(({ group }) => request.deleteUpstreamCrds || group === WAKELINE_GROUP);
  const kept = handled.filter((resource) => !doomed.includes(resource));
  const hasReleases = handled.includes(BATCH_RELEASE);
  if (hasReleases) await refuseReleases(cluster, "nothing was changed");
  await refuseUninstall(cluster, handled);

  await request.first?.();
  const steps: LeaveStep[] = [];
  const record = (step: LeaveStep): void => {
    steps.push(step);
    onStep?.(step);
  };
  const remove = async (keys: Key[]): Promise<void> => {
    for (const key of keys) {
      const live = await cluster.get(key, { metadataOnly: true });
      if (live && !dryRun) await deleteIfPresent(cluster, key);
      if (live) record({ action: "delete", object: describe(live) });
    }
  };
  // Remove the policies first. Without the webhooks, they would refuse every new template.
  await remove([...policyKeys(modules), ...WEBHOOK_KEYS]);
  // Check again, since a release may have begun between the first check and the webhooks' removal.
  if (hasReleases) await refuseReleases(cluster, "only the webhooks are gone");
  const standaloneAccount = (await runsStandalone(cluster)) ? accountKeys(STANDALONE_NAME) : [];
  // The rights go first, or a standalone pod that is still draining would make its Secret again.
  await remove([FORWARDER_KEY, ...rights.map(keyOf), ...OWN_OBJECTS, ...standaloneAccount]);
  await remove((await standaloneParts(cluster)).map(keyOf));
  await remove([...(await dialOutParts(cluster)).map(keyOf), ...TRUST_PARTS]);
  for (const mailbox of await cluster.list({ ...kinds.Namespace, selector: hasLabel(MAILBOX_OF) })) {
    await closeMailbox(cluster, mailbox.metadata.labels?.[MAILBOX_OF] ?? "", dryRun);
    record({ action: "delete", object: describe(mailbox), note: "a member's mailbox" });
  }
  if (!dryRun) {
    for (const resource of doomed) await letGo(cluster, resource, { orphan: true });
    // Remove the releases' finalizers. With no controller left, they would block the deletion of their namespaces.
    if (kept.includes(BATCH_RELEASE)) await letGo(cluster, BATCH_RELEASE, { orphan: false });
    for (const { resource } of kindsOf(modules.filter(({ isFromProject }) => isFromProject)))
      if (kept.includes(resource)) await letGo(cluster, resource, { orphan: false });
  }
  for (const resource of doomed) {
    if (!dryRun) await deleteKind(cluster, resource);
    record({
      action: "delete",
      object: `CustomResourceDefinition ${crdName(resource)}`,
      note: "with its objects, but not what they own",
    });
  }
  // Wait for the CRDs to go. Deletion is asynchronous, and an immediate `join` would otherwise lose them.
  if (!dryRun) await inParallel(doomed, (resource) => untilCrdIsGone(cluster, resource));
  const projectKinds = kindsOf(modules.filter(({ isFromProject }) => isFromProject)).map(({ resource }) => resource);
  const whose = (resource: Resource): string =>
    `the kind is ${projectKinds.includes(resource) ? "your project's" : "upstream's"}`;
  for (const resource of kept)
    record({ action: "keep", object: `CustomResourceDefinition ${crdName(resource)}`, note: whose(resource) });
  const others = (await othersInNamespace(cluster, kept)).map(describe);
  if (others.length === 0) await remove([keyFor(kinds.Namespace, undefined, SYSTEM_NAMESPACE)]);
  else
    record({
      action: "keep",
      object: `Namespace ${SYSTEM_NAMESPACE}`,
      note: `it holds ${firstFew(others).join(", ")}`,
    });
  return steps;
}
