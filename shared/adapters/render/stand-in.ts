import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { apiVersionOf } from "../../core/objects/object.ts";
import type { Resource } from "../../core/objects/resources.ts";
import { groupBy } from "../../core/values/groups.ts";
import { at, type Json, stringify } from "../../core/values/json.ts";
import type { HelmOrder, RenderResult } from "../../sdk/renderer.ts";
import { AGGREGATED_DISCOVERY } from "../kube/aggregated-discovery.ts";
import { groupPath } from "../kube/wire.ts";

// A fake API server for Helm. It serves only what the job holds, and records what the chart looks up.

const NOT_FOUND = { apiVersion: "v1", kind: "Status", status: "Failure", reason: "NotFound", code: 404 };
const VERBS = ["get", "list"];

function discoveryOf(resources: Resource[]): Json {
  const describe = ({ group, version, kind, plural, namespaced }: Resource): Json => ({
    resource: plural,
    responseKind: { group, version, kind },
    scope: namespaced ? "Namespaced" : "Cluster",
    verbs: VERBS,
  });
  const items = groupBy(resources, ({ group }) => group).map((ofGroup) => ({
    metadata: { name: ofGroup[0].group },
    versions: groupBy(ofGroup, ({ version }) => version).map((some) => ({
      version: some[0].version,
      resources: some.map(describe),
    })),
  }));
  return { apiVersion: "apidiscovery.k8s.io/v2", kind: "APIGroupDiscoveryList", items };
}

export type StandIn = { url: string; asked: RenderResult["asked"]; close: () => void };

export async function startStandIn({ capabilities, objects }: HelmOrder): Promise<StandIn> {
  const { version, resources } = capabilities;
  const byPath = new Map(
    groupBy(resources, apiVersionOf).map((some) => [groupPath(some[0].group, some[0].version), some]),
  );
  // Serve only under a random path, because other local processes can reach the port and the objects may be Secrets.
  const prefix = `/${randomBytes(16).toString("hex")}`;
  const asked: StandIn["asked"] = [];
  // Set if the previous request listed a group's resources. That identifies a `lookup`, which always does so first.
  // Helm's own check for the objects that it would install does not.
  let listed: { path: string; resources: Resource[] } | undefined;

  function answer(path: string): Json | undefined {
    const before = listed;
    const group = byPath.get(path);
    listed = group && { path, resources: group };
    if (path === "/version") {
      const [, major, minor] = /^v?(\d+)\.(\d+)/.exec(version) ?? [];
      return { major, minor, gitVersion: version };
    }
    if (path === "/api" || path === "/apis")
      return discoveryOf(resources.filter((one) => (one.group === "") === (path === "/api")));
    if (group) {
      const listing = group.map(({ plural: name, kind, namespaced }) => ({ name, kind, namespaced, verbs: VERBS }));
      return { apiVersion: "v1", kind: "APIResourceList", groupVersion: apiVersionOf(group[0]), resources: listing };
    }
    if (!before || !path.startsWith(`${before.path}/`)) return undefined;
    const steps = path
      .slice(before.path.length + 1)
      .split("/")
      .map(decodeURIComponent);
    const [namespace, plural, name] =
      steps[0] === "namespaces" && steps.length > 2 ? steps.slice(1) : [undefined, ...steps];
    const resource = before.resources.find((one) => one.plural === plural);
    if (resource && !asked.some((one) => one.path === path)) asked.push({ path, resource, namespace, name });
    return at(objects, path);
  }

  const server = createServer(({ url = "" }, response) => {
    const path = url.split("?")[0]?.slice(prefix.length) ?? "";
    const body = url.startsWith(`${prefix}/`) ? answer(path) : undefined;
    const type = at(body, "kind") === "APIGroupDiscoveryList" ? AGGREGATED_DISCOVERY : "application/json";
    response.writeHead(body ? 200 : 404, { "content-type": type }).end(stringify(body ?? NOT_FOUND));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  return { url: `http://127.0.0.1:${port}${prefix}`, asked, close: () => server.close().closeAllConnections() };
}
