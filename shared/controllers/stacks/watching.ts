import { FORWARDER_ACCOUNT, SYSTEM_NAMESPACE } from "../../core/objects/marks.ts";
import { accountUser } from "../../core/objects/names.ts";
import { apiVersionOf, formatKind, sameKind } from "../../core/objects/object.ts";
import type { Resource } from "../../core/objects/resources.ts";
import { at, compareText } from "../../core/values/json.ts";
import type { Cluster } from "../../sdk/contract.ts";
import { inParallel } from "../../sdk/parallel.ts";
import { ACCESS_REVIEW, WATCHABLE_KINDS } from "./names.ts";
import type { StackStatus } from "./schema.ts";

/** An administrator may have granted the forwarder more than the module asks for, so the API server is asked. */
async function mayWatch(cluster: Cluster, resource: Resource): Promise<boolean> {
  if (WATCHABLE_KINDS.some((type) => sameKind(type, resource))) return true;
  const answers = await inParallel(["list", "watch"], async (verb) => {
    const spec = {
      user: accountUser(SYSTEM_NAMESPACE, FORWARDER_ACCOUNT),
      resourceAttributes: { group: resource.group, resource: resource.plural, verb },
    };
    const object = { apiVersion: apiVersionOf(ACCESS_REVIEW), kind: ACCESS_REVIEW.kind, metadata: {}, spec };
    return at((await cluster.write({ do: "create", object, dryRun: true })).live, "status", "allowed") === true;
  });
  return answers.every(Boolean);
}

/** Tells the forwarder which kinds to watch for this Stack, and people which it may not. */
export async function watchStatus(
  cluster: Cluster,
  resources: Resource[],
): Promise<Pick<StackStatus, "watched" | "unwatched">> {
  const distinct = [...new Map(resources.map((resource) => [formatKind(resource), resource]))]
    .sort(([left], [right]) => compareText(left, right))
    .map(([, resource]) => resource);
  const allowed = await inParallel(distinct, (resource) => mayWatch(cluster, resource));
  const watched = distinct
    .filter((_, index) => allowed[index])
    .map(({ kind, plural, namespaced, ...rest }) => ({ apiVersion: apiVersionOf(rest), kind, plural, namespaced }));
  const unwatched = distinct.filter((_, index) => !allowed[index]).map(formatKind);
  return { watched, unwatched: unwatched.length > 0 ? unwatched : undefined };
}
