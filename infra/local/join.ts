import * as z from "zod";
import type { ApiStore } from "../../shared/adapters/kube/api-store.ts";
import { readContext } from "../../shared/adapters/kube/kubeconfig.ts";
import { readError, resourcePath } from "../../shared/adapters/kube/wire.ts";
import { isTrue } from "../../shared/core/objects/conditions.ts";
import { describe, isKind, type Manifest, refOf } from "../../shared/core/objects/object.ts";
import { kinds } from "../../shared/core/objects/resources.ts";
import { SYSTEM_NAMESPACE } from "../../shared/core/objects/well-known.ts";
import { createCluster } from "../../shared/engine/write/executor.ts";
import type { Store } from "../../shared/engine/write/store.ts";
import { enrol } from "../../shared/operations/dial-out/enrol.ts";
import { waitFor } from "../../shared/operations/wait.ts";
import { applyChild } from "../../shared/sdk/children.ts";
import type { Cluster } from "../../shared/sdk/contract.ts";
import { rerunIfStale } from "../../shared/sdk/failures.ts";
import type { Member } from "../../shared/sdk/member.ts";
import { inParallel } from "../../shared/sdk/parallel.ts";
import { openStore } from "./kubeconfig.ts";

/** Applies objects as `kubectl apply --server-side --force-conflicts` would: Namespaces and CRDs first. */
export async function applyAll(store: Store, objects: Manifest[], manager = "wakeline-dev"): Promise<void> {
  const cluster = createCluster(store, { manager, ignorePause: true });
  const apply = (object: Manifest): Promise<unknown> =>
    rerunIfStale(async () => applyChild(cluster, { object, live: await cluster.get(refOf(object)) }));
  const crds = objects.filter((object) => isKind(object, kinds.CustomResourceDefinition));
  const first = [...crds, ...objects.filter((object) => isKind(object, kinds.Namespace))];
  await inParallel(first, apply);
  await inParallel(crds, (crd) =>
    waitFor(describe(crd), async () => isTrue((await store.get(refOf(crd)))?.status, "Established")),
  );
  for (const object of objects) if (!first.includes(object)) await apply(object);
}

const TOKEN_LIFETIME_SECONDS = 30 * 24 * 3600;

/** A token for one of wakeline's service accounts. */
export async function requestToken(store: ApiStore, account: string): Promise<string> {
  const { status, text } = await store.http.request({
    method: "POST",
    path: resourcePath(kinds.ServiceAccount, SYSTEM_NAMESPACE, account, "token"),
    body: JSON.stringify({ spec: { expirationSeconds: TOKEN_LIFETIME_SECONDS } }),
  });
  if (status >= 300) throw new Error(`cannot get a token for ${account}: ${readError(status, text).message}`);
  return z.object({ status: z.object({ token: z.string() }) }).parse(JSON.parse(text)).status.token;
}

/** Does the part of `wakeline join` that gives a cluster its mailbox. `kubeconfig` has a context for it and for the hub. */
export async function enrolLocally(member: Member, hub: string, kubeconfig: string): Promise<void> {
  const stores = [hub, member.name].map((name) => openStore(kubeconfig, name));
  const [cluster, home] = stores.map((store) => createCluster(store, { manager: "wakeline-cli" })) as [
    Cluster,
    Cluster,
  ];
  await enrol(member, { name: hub, cluster, context: readContext(kubeconfig, hub) }, home).finally(() =>
    Promise.all(stores.map(({ http }) => http.close())),
  );
}
