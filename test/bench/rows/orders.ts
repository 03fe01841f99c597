import { join } from "node:path";
import { applyAll } from "../../../infra/local/join.ts";
import { writeKubeconfig } from "../../../infra/local/kubeconfig.ts";
import { channelName, encodeMessage } from "../../../shared/adapters/pubsub/message.ts";
import { FLEET_ROLLOUT } from "../../../shared/controllers/fleet/names.ts";
import { keyOf } from "../../../shared/core/objects/object.ts";
import { SYSTEM_NAMESPACE } from "../../../shared/core/objects/well-known.ts";
import { createCluster } from "../../../shared/engine/write/executor.ts";
import { giveOrder, intentOfRequest } from "../../../shared/operations/rollout-orders.ts";
import { waitFor } from "../../../shared/operations/wait.ts";
import { inParallel } from "../../../shared/sdk/parallel.ts";
import { configMap, stackOf } from "../../support/stacks.ts";
import { ours } from "../../support/workloads.ts";
import { serve } from "../charts.ts";
import { atMost, interleave, mapValues, median, range } from "../figures.ts";
import { apiOf, MEMORY_LABELS, MemoryMember } from "../memory-member.ts";
import { isReady, msUntil, withOwnFleet } from "../own-fleet.ts";

const [MEMBERS, OTHER_STACKS] = [100, 1000];

async function joinMembers({ dir, services, signal }) {
  const topic = `projects/${services.env.GOOGLE_CLOUD_PROJECT}/topics/${channelName("dev-1")}`;
  const tell = (key, sender) => services.pubsub.broker.publish(topic, [encodeMessage(key, sender)]);
  const members = await inParallel(range(MEMBERS), async (index) => {
    const name = `shop-${index}`;
    const kubeconfig = join(dir, `${name}.kubeconfig`);
    const one = new MemoryMember(name, tell, { kubeconfig, context: name });
    const server = `http://${await serve(apiOf(one.store), signal)}`;
    await writeKubeconfig(kubeconfig, [{ name, cluster: { server }, user: {} }]);
    return one;
  });
  await services.writeFleet([...services.members, ...members.map(({ member }) => member)]);
  return members;
}

async function measure(fleet) {
  const { services, stores, quiet } = fleet;
  const [store] = stores;
  const hub = createCluster(store, { manager: "bench" });
  const members = await joinMembers(fleet);
  const sourceOf = (value) =>
    configMap("source", { "all.yaml": JSON.stringify(configMap("${NAME?}", { value })) }, { namespace: "default" });
  const other = (index) => {
    const name = `other-${index}`;
    const spec = { sources: [{ configMap: { name: "source" } }], vars: { NAME: name } };
    return stackOf([], spec, { name, namespace: "default" });
  };
  await applyAll(store, [sourceOf("first")]);
  await inParallel(range(OTHER_STACKS), (index) => hub.write({ do: "create", object: other(index) }));
  await quiet();

  let version = 0;
  const nextRollout = () => {
    const sources = [{ objects: [configMap("till", { version: String(++version) })] }];
    const spec = {
      stacks: [{ name: "till", namespace: "till", sources }],
      clusterSelector: { matchLabels: MEMORY_LABELS },
    };
    return ours("FleetRollout", SYSTEM_NAMESPACE, "till", spec);
  };
  const nextWrites = () =>
    Promise.all(members.map((one) => new Promise((resolve) => (one.onWrite = () => resolve(performance.now())))));
  const first = nextRollout();
  await msUntil(store, { resource: FLEET_ROLLOUT, namespace: SYSTEM_NAMESPACE }, isReady, () =>
    applyAll(store, [first]),
  );
  await quiet();
  // From here on no revision completes, so each can be aborted.
  for (const one of members) one.answers = false;

  const backlogs = [];
  const abort = (isBusy) => async () => {
    const arrived = nextWrites();
    await applyAll(store, [nextRollout()]);
    await arrived;
    await quiet();
    if (isBusy) {
      await applyAll(store, [sourceOf(String(version))]);
      const { broker } = services.pubsub;
      const before = fleet.passes.length;
      const published = () => broker.backlog + fleet.passes.length - before;
      await waitFor("the backlog", () => published() >= OTHER_STACKS);
      backlogs.push(broker.backlog);
    }
    const [written, started] = [nextWrites(), performance.now()];
    await giveOrder(hub, "till", (report) => intentOfRequest(report, { verb: "abort" }));
    const ms = Math.max(...(await written)) - started;
    await quiet();
    if (!(await store.get(keyOf(first))).status.abandoned) throw new Error("the revision was not aborted");
    return ms;
  };
  const ms = mapValues(await interleave({ quiet: abort(false), busy: abort(true) }, { rounds: 3 }), median);
  return {
    figures: { ms, messagesQueued: median(backlogs) },
    checks: [atMost("behind a backlog ÷ on a quiet system", ms.busy / ms.quiet, 3)],
  };
}

/** From an abort to the first write in the last of 100 clusters. */
export const orders = () => withOwnFleet({ configure: (member) => ({ ...member, modules: { fleet: {} } }) }, measure);
