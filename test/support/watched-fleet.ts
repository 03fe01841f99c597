import { createApi } from "../../cli/ui/api.ts";
import { Mirror } from "../../cli/ui/mirror.ts";
import { modules } from "../../shared/controllers/index.ts";
import { localMember } from "../../shared/engine/fleet-file/parse.ts";
import { createCluster } from "../../shared/engine/write/executor.ts";
import { SimulatedCluster } from "../../shared/simulation/cluster.ts";
import { stackOf } from "./stacks.ts";

export const HEARTBEAT = {
  apiVersion: "coordination.k8s.io/v1",
  kind: "Lease",
  metadata: { name: "wakeline-forwarder", namespace: "wakeline-system" },
  spec: { renewTime: "2999-01-01T00:00:00Z" },
};

export function reportedStack(name, reason, applied = "b7e1c02d9a") {
  const conditions = [
    { type: "Ready", status: reason === "RolledOut" ? "True" : "False", reason },
    ...(reason === "RolloutFailed" ? [{ type: "Stalled", status: "True" }] : []),
  ];
  const stack = stackOf([], {}, { namespace: "apps", name, generation: 1 });
  return { ...stack, status: { observedGeneration: 1, conditions, applied } };
}

/** The page's API over clusters in memory. `calls` counts their lists and watches, and `feedOf` may spoil those. */
export function watchedFleet(names, clock, { feedOf = (feed) => feed, windows } = {}) {
  const calls = { lists: 0, watches: 0 };
  const clusters = names.map((name) => new SimulatedCluster({ member: localMember(name, modules), modules, clock }));
  const mirrors = new Map(
    clusters.map(({ member, store, feed }) => {
      store.seed(HEARTBEAT);
      const counted = {
        page: (...call) => ++calls.lists && feed.page(...call),
        watch: (...call) => ++calls.watches && feed.watch(...call),
      };
      return [member.name, new Mirror(store, { feed: feedOf(counted), clock, relistMs: () => 1500 })];
    }),
  );
  const open = ({ name }, onChange) => createCluster(mirrors.get(name).storeFor(onChange), { manager: "test" });
  const members = clusters.map(({ member }) => member);
  return { clusters, calls, api: createApi({ members: () => members, open, windows, clock }) };
}
