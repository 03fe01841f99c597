import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { applyAll } from "../../../infra/local/join.ts";
import { apiFeed } from "../../../shared/adapters/kube/api-feed.ts";
import { readContext } from "../../../shared/adapters/kube/kubeconfig.ts";
import { MemoryStore } from "../../../shared/adapters/memory/memory-store.ts";
import { ASSIGNMENT } from "../../../shared/controllers/fleet/mailbox/names.ts";
import { modules } from "../../../shared/controllers/index.ts";
import { STACK } from "../../../shared/controllers/stacks/names.ts";
import { keyOf } from "../../../shared/core/objects/object.ts";
import { bindingsFor, bindingsOf } from "../../../shared/engine/catalog.ts";
import { runPass } from "../../../shared/engine/pass/pass.ts";
import { createCluster } from "../../../shared/engine/write/executor.ts";
import { Courier } from "../../../shared/operations/dial-out/courier.ts";
import { enrol } from "../../../shared/operations/dial-out/enrol.ts";
import { HubLine } from "../../../shared/operations/dial-out/hub-line.ts";
import { takeSnapshot } from "../../../shared/operations/dial-out/snapshot.ts";
import { waitFor } from "../../../shared/operations/wait.ts";
import { systemClock as clock } from "../../../shared/sdk/clock.ts";
import { memberSchema } from "../../../shared/sdk/member.ts";
import { declaredResources } from "../../../shared/sdk/module.ts";
import { inParallel } from "../../../shared/sdk/parallel.ts";
import { configMap } from "../../support/stacks.ts";
import { ours } from "../../support/workloads.ts";
import { atMost, range, timed } from "../figures.ts";
import { withOwnFleet } from "../own-fleet.ts";

const MEMBERS = Number(process.env.BENCH_MEMBERS ?? 500);
const IDLE_SECONDS = 60;
const bindings = bindingsOf(modules);

/** A member with the real courier, credentials and controllers. Its own cluster is in memory, and has no forwarder. */
class StandIn {
  requests = 0;
  isInTouch = false;

  constructor(name) {
    this.member = memberSchema.parse({
      name,
      labels: { site: "shop" },
      modules: { fleet: {} },
      connection: { dialOut: {} },
    });
    const onChange = ({ object }) => {
      if (object.kind !== STACK.kind && object.kind !== ASSIGNMENT.kind) return;
      this.courier.changed(keyOf(object));
      this.isDue = true;
      this.work ??= this.reconcile();
    };
    this.store = new MemoryStore({ now: clock.now, declared: declaredResources(modules), keepsBooks: true, onChange });
    this.home = createCluster(this.store, { manager: "stand-in" });
  }

  async reconcile() {
    const { member, store } = this;
    const fleet = { revision: 0, members: [member] };
    const environment = {
      modules,
      fleet,
      connect: () => store,
      now: clock.now,
      random: randomBytes,
      budgetMs: 600_000,
    };
    do {
      await sleep(0);
      this.isDue = false;
      for (const type of [ASSIGNMENT, STACK])
        for (const key of (await store.list(type)).map(keyOf))
          await runPass({ member, key, binding: bindingsFor(bindings, key)[0] }, environment);
    } while (this.isDue);
    this.work = undefined;
  }

  async dial(signal) {
    const line = new HubLine(this.home, clock);
    const request = line.store.http.request.bind(line.store.http);
    line.store.http.request = (call) => {
      this.requests++;
      return request(call);
    };
    this.courier = new Courier({
      cluster: this.member.name,
      home: this.home,
      hub: line.store,
      hubFeed: apiFeed(line.store),
      line,
      isCurrent: () => true,
      snapshot: () => takeSnapshot(this.member, this.home),
      onEntry: async () => {},
      clock,
      random: Math.random,
      log: (severity) => Object.assign(this, { isInTouch: severity === "INFO" }),
    });
    await this.courier.run(signal);
    await line.close();
  }
}

async function measure({ planes, services, stores: [store], signal }) {
  const hub = {
    name: "dev-1",
    cluster: createCluster(store, { manager: "bench" }),
    context: readContext(planes.kubeconfig, "dev-1"),
  };
  const standIns = range(MEMBERS).map((index) => new StandIn(`shop-${index}`));
  await services.writeFleet([...services.members, ...standIns.map(({ member }) => member)]);
  const enrolMs = await timed(() => inParallel(standIns, ({ member, home }) => enrol(member, hub, home), 8));
  // Spread over one heartbeat, as members that started at different times are.
  for (const standIn of standIns) {
    void standIn.dial(signal);
    await sleep(20_000 / MEMBERS);
  }
  await waitFor("every member to call", () => standIns.every(({ isInTouch }) => isInTouch), { timeoutMs: 600_000 });

  let invocations = 0;
  services.on("log", ({ message }) => message === "reconciled" && invocations++);
  const requests = () => standIns.reduce((sum, standIn) => sum + standIn.requests, 0);
  const quiet = async () => {
    for (let before; before !== invocations; await sleep(5000)) before = invocations;
  };
  const rollOut = async (number) => {
    await quiet();
    const before = invocations;
    const stacks = [
      { name: "till", namespace: "till", sources: [{ objects: [configMap("till", { number: String(number) })] }] },
    ];
    const rollout = ours("FleetRollout", "wakeline-system", "till", {
      stacks,
      clusterSelector: { matchLabels: { site: "shop" } },
    });
    const tookMs = await timed(async () => {
      await applyAll(store, [rollout]);
      for (const deadline = Date.now() + 900_000; ; await sleep(1000)) {
        const { status } = await store.get(keyOf(rollout));
        const isReady = status?.revision?.startsWith(`${number}-`) && status.conditions[0].status === "True";
        if (isReady) return;
        if (Date.now() > deadline) throw new Error(`the rollout stands at ${JSON.stringify(status?.conditions)}`);
      }
    });
    console.error(`dial-out: revision ${number} took ${Math.round(tookMs / 1000)} s`);
    await quiet();
    return { seconds: tookMs / 1000, invocations: invocations - before };
  };
  const [firstRevision, nextRevision] = [await rollOut(1), await rollOut(2)];
  const have = await inParallel(
    standIns,
    async (one) => (await one.store.get(keyOf(configMap("till", {}, { namespace: "till" }))))?.data.number,
  );
  const before = { invocations, requests: requests() };
  await sleep(IDLE_SECONDS * 1000);
  const idle = {
    invocations: invocations - before.invocations,
    requestsPerSecond: (requests() - before.requests) / IDLE_SECONDS,
  };
  return {
    figures: { members: MEMBERS, enrolSeconds: enrolMs / 1000, firstRevision, nextRevision, idle },
    checks: [
      atMost("members without the revision", have.filter((number) => number !== "2").length, 0),
      atMost(`invocations in ${IDLE_SECONDS} idle seconds`, idle.invocations, 0),
    ],
  };
}

/** Stand-in members dial one real API server, whose functions have production's rate limit. */
export const dialOut = () =>
  withOwnFleet({ configure: (member) => ({ ...member, modules: { fleet: {} }, requestsPerSecond: 200 }) }, measure);
