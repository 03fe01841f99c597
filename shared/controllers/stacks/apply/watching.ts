import { accountUser } from "../../../core/objects/names.ts";
import { apiVersionOf, formatKind, type Manifest } from "../../../core/objects/object.ts";
import type { Resource } from "../../../core/objects/resources.ts";
import { FORWARDER_ACCOUNT, SYSTEM_NAMESPACE } from "../../../core/objects/well-known.ts";
import { groupBy } from "../../../core/values/groups.ts";
import { at, compareText } from "../../../core/values/json.ts";
import type { Cluster } from "../../../sdk/contract.ts";
import { inParallel } from "../../../sdk/parallel.ts";
import { ACCESS_REVIEW, isWatchable } from "../names.ts";
import type { StackStatus } from "../status.ts";

/** Whether the forwarder may watch the kind. The API server is asked, since an administrator may have granted more. */
async function mayWatch(cluster: Cluster, resource: Resource): Promise<boolean> {
  if (isWatchable(resource)) return true;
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

type Placed = { object: Manifest; resource: Resource };

const byKind = (children: readonly Placed[]): [Placed, ...Placed[]][] =>
  groupBy(children, ({ resource }) => formatKind(resource)).sort(([left], [right]) =>
    compareText(formatKind(left.resource), formatKind(right.resource)),
  );

/** Tells the forwarder which kinds to watch for this Stack, and where. */
export function watchedKinds(children: readonly Placed[], home: string): Pick<StackStatus, "watched"> {
  const watched = byKind(children).map((group) => {
    const { kind, plural, namespaced, ...rest } = group[0].resource;
    const namespaces = [...new Set(group.flatMap(({ object }) => object.metadata.namespace ?? []))].sort();
    const isElsewhere = namespaces.some((namespace) => namespace !== home);
    return {
      apiVersion: apiVersionOf(rest),
      kind,
      plural,
      namespaced,
      namespaces: isElsewhere ? namespaces : undefined,
    };
  });
  return { watched };
}

/** As `watchedKinds`, but also lists the kinds that the forwarder may not watch, for people to see. */
export async function watchStatus(
  cluster: Cluster,
  children: readonly Placed[],
  home: string,
): Promise<Pick<StackStatus, "watched" | "unwatched">> {
  const groups = byKind(children);
  const allowed = await inParallel(groups, ([{ resource }]) => mayWatch(cluster, resource));
  const unwatched = groups.filter((_, index) => !allowed[index]).map(([{ resource }]) => formatKind(resource));
  return {
    ...watchedKinds(groups.filter((_, index) => allowed[index]).flat(), home),
    unwatched: unwatched.length > 0 ? unwatched : undefined,
  };
}
