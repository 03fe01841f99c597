import * as z from "zod";
import { isTrue } from "../../shared/core/conditions.ts";
import { SYSTEM_NAMESPACE } from "../../shared/core/marks.ts";
import { describe, isKind, type Manifest, refOf } from "../../shared/core/object.ts";
import { kinds } from "../../shared/core/resources.ts";
import { applyChild } from "../../shared/runtime/children.ts";
import { createCluster } from "../../shared/runtime/executor.ts";
import { rerunIfStale } from "../../shared/runtime/interrupts.ts";
import type { ApiStore } from "../../shared/runtime/kube/api-store.ts";
import { readError, resourcePath } from "../../shared/runtime/kube/wire.ts";
import { inParallel } from "../../shared/runtime/parallel.ts";
import type { Store } from "../../shared/runtime/store.ts";
import { waitFor } from "./wait.ts";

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
