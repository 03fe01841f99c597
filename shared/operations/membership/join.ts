import type { Difference } from "../../adapters/memory/overlay-store.ts";
import { isTrue } from "../../core/objects/conditions.ts";
import {
  describe,
  formatKey,
  idOf,
  isKind,
  keyFor,
  keyOf,
  type Live,
  type Manifest,
  refOf,
} from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { SYSTEM_NAMESPACE } from "../../core/objects/well-known.ts";
import { InputError } from "../../core/values/errors.ts";
import { listAt } from "../../core/values/json.ts";
import { CONFIGURATION_KINDS } from "../../engine/admission/ca-bundle.ts";
import { createCluster } from "../../engine/write/executor.ts";
import type { Store } from "../../engine/write/store.ts";
import type { Cluster } from "../../sdk/contract.ts";
import { accepted, rerunIfStale } from "../../sdk/failures.ts";
import type { Member } from "../../sdk/member.ts";
import { type Module, modulesOf } from "../../sdk/module.ts";
import { inParallel } from "../../sdk/parallel.ts";
import { DEPLOYMENT_KEY } from "../../standalone/names.ts";
import { dialOutParts } from "../dial-out/enrol.ts";
import { changesOf, type ObjectChange } from "../diff/changes.ts";
import { policyKeys } from "../manifests/policies.ts";
import type { Standalone } from "../manifests/standalone.ts";
import { waitFor } from "../wait.ts";
import { withFormerRights } from "./former-rights.ts";
import {
  deleteIfPresent,
  installedRights,
  ROTATION_ROLE,
  refuseOtherCluster,
  stackAccountBindings,
  stackAccountObjects,
} from "./installation.ts";
import { present, replacedParts, standaloneObstacles } from "./moving.ts";
import { conversionProblem, leftoverWebhooks, managedProblem, runningControllers, sharedCrds } from "./upstream.ts";
import { convertsByWebhook, hasOurSchema, takenOver } from "./upstream-crds.ts";

export type JoinRequest = {
  member: Member;
  /** Every module, whether or not the cluster has it on. */
  modules: readonly Module[];
  /** What `manifests` prints. */
  objects: readonly Manifest[];
  /** Present if they are a standalone installation. */
  standalone?: Pick<Standalone, "revision" | "hasNoFleetFile" | "dialsOut">;
  takeOver?: boolean;
  dryRun?: boolean;
  onChange?: (change: ObjectChange) => void;
};

/** kubectl's own name, so that `join` and `manifests | kubectl apply --server-side` can take turns with no conflict. */
const MANAGER = "kubectl";

const isCrd = (object: Manifest): boolean => isKind(object, kinds.CustomResourceDefinition);
const holdsSecretUrl = (object: Manifest): boolean => CONFIGURATION_KINDS.some((type) => isKind(object, type));

/** Everything that prevents the join, each with its fix. */
async function obstacles(
  cluster: Cluster,
  { member, modules: all, objects, standalone, takeOver }: JoinRequest,
): Promise<string[]> {
  const modules = modulesOf(member, all);
  const applied = new Set(objects.map(idOf));
  const crdObstacle = (crd: Live): string[] => {
    const [managed, conversion] = [managedProblem(crd), conversionProblem(crd)];
    if (managed) return [`${managed}: switch that add-on off, or our module in the fleet file`];
    if (!applied.has(idOf(crd))) return conversion ? [`${conversion}: apply our CRD, with --take-over`] : [];
    if (takeOver || (hasOurSchema(crd) && !conversion)) return [];
    const orKeep = conversion ? "" : ", or --no-upstream-crds leaves it as it is";
    return [
      `upstream's CRD ${crd.metadata.name} is installed: --take-over patches it in place and keeps its objects${orKeep}`,
    ];
  };
  return [
    ...(await runningControllers(cluster, modules)).map(
      (workload) => `upstream's controller ${workload} is running: scale it to zero`,
    ),
    ...(await leftoverWebhooks(cluster, modules)).map(
      (webhook) => `upstream's ${webhook} would refuse our writes: delete it`,
    ),
    ...(await sharedCrds(cluster, modules)).flatMap(crdObstacle),
    ...(await standaloneObstacles(cluster, all, objects, standalone)),
  ];
}

async function apply(cluster: Cluster, wanted: Manifest, dryRun: true | undefined): Promise<Difference> {
  const before = await cluster.get(refOf(wanted));
  const confidential = holdsSecretUrl(wanted);
  // Skip the dry run for a new object, since its namespace may not exist yet.
  if (dryRun && !before) return { before, after: wanted as Live, confidential };
  const object = before && isCrd(wanted) ? takenOver(wanted, before) : wanted;
  if (before && convertsByWebhook(before)) {
    // Remove the conversion webhook with a patch, since another manager owns it and an apply could not. Change the
    // schemas in the same write, or an object stored at another version would lose fields in between.
    const spec = { versions: listAt(object, "spec", "versions"), conversion: { strategy: "None", webhook: null } };
    const { live } = accepted(await cluster.write({ do: "patch", live: before, patch: { spec }, dryRun }));
    if (dryRun) return { before, after: live, confidential };
    return { before, after: accepted(await cluster.write({ do: "apply", object, live })).live, confidential };
  }
  const written = await cluster.write({ do: "apply", object, live: before, confidential, dryRun });
  return { before, after: accepted(written).live, confidential };
}

async function createIfMissing(cluster: Cluster, object: Manifest, dryRun: boolean | undefined): Promise<Difference> {
  const before = await cluster.get(refOf(object));
  if (!before && !dryRun) accepted(await cluster.write({ do: "create", object }));
  return { before, after: before ?? (object as Live), confidential: false };
}

/** The rights of modules that were switched off, and of accounts that the fleet file no longer lists. */
async function staleRights(cluster: Cluster, modules: readonly Module[], wanted: Manifest[]): Promise<Live[]> {
  const ids = new Set(wanted.map(idOf));
  const keepsRotation = !wanted.some(holdsSecretUrl);
  const installed = await installedRights(cluster, modules);
  return installed.filter((live) => !ids.has(idOf(live)) && !(keepsRotation && live.metadata.name === ROTATION_ROLE));
}

/**
 * The admission policies to delete. One without its webhook would refuse every new template. The functions' webhooks
 * may be applied separately, so only a standalone installation can be known to have none.
 */
function stalePolicies(cluster: Cluster, { member, modules, objects }: JoinRequest): Promise<Live[]> {
  const hasNoAdmission = objects.map(idOf).includes(formatKey(DEPLOYMENT_KEY)) && !objects.some(holdsSecretUrl);
  const guarded = hasNoAdmission ? [] : modulesOf(member, modules);
  return present(cluster, policyKeys(modules.filter((module) => !guarded.includes(module))));
}

/** Installs or upgrades wakeline in one cluster. If anything prevents that, it throws before writing anything. */
export async function joinCluster(store: Store, request: JoinRequest): Promise<ObjectChange[]> {
  const { member, modules, onChange } = request;
  const dryRun = request.dryRun || undefined;
  const cluster = createCluster(store, { manager: MANAGER, ignorePause: true });
  await refuseOtherCluster(cluster, modules, member.name);
  const found = await obstacles(cluster, request);
  if (found.length > 0)
    throw new InputError([`${member.name} cannot join, and nothing was changed:`, ...found].join("\n  "));

  const objects = await withFormerRights(request.objects, modules, cluster);
  const changes: ObjectChange[] = [];
  const record = (difference: Difference): void => {
    for (const change of changesOf([difference])) {
      changes.push(change);
      onChange?.(change);
    }
  };
  const crds = objects.filter(isCrd);
  const rest = [...objects.filter((object) => !isCrd(object)), ...stackAccountBindings(member)];
  if (!dryRun) {
    // Dry-run all CRDs first, so that a refusal does not leave only some of them taken over.
    await inParallel(crds, (crd) => rerunIfStale(() => apply(cluster, crd, true)));
    const home = keyFor(kinds.Namespace, undefined, SYSTEM_NAMESPACE);
    await waitFor(
      `the old namespace ${SYSTEM_NAMESPACE} to go`,
      async () => !(await cluster.get(home))?.metadata.deletionTimestamp,
    );
  }
  for (const crd of crds) record(await rerunIfStale(() => apply(cluster, crd, dryRun)));
  for (const crd of dryRun ? [] : crds)
    await waitFor(`${describe(crd)} to be served`, async () =>
      isTrue((await cluster.get(refOf(crd)))?.status, "Established"),
    );
  // Order: our namespace, the Stacks' accounts, then the rest. Some accounts may be in our namespace, and some of our
  // roles are in theirs.
  const isHome = (object: Manifest): boolean => isKind(object, kinds.Namespace);
  for (const object of rest.filter(isHome)) record(await rerunIfStale(() => apply(cluster, object, dryRun)));
  for (const object of stackAccountObjects(member))
    record(await rerunIfStale(() => createIfMissing(cluster, object, dryRun)));
  for (const object of rest.filter((other) => !isHome(other)))
    record(await rerunIfStale(() => apply(cluster, object, dryRun)));
  const stale = [
    ...(await stalePolicies(cluster, request)),
    ...(await replacedParts(cluster, rest)),
    ...(request.standalone?.dialsOut ? [] : await dialOutParts(cluster)),
    ...(await staleRights(cluster, modules, rest)),
  ];
  for (const before of stale) {
    if (!dryRun) await deleteIfPresent(cluster, keyOf(before));
    record({ before, after: undefined, confidential: false });
  }
  return changes;
}
