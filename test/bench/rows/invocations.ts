import { setTimeout as sleep } from "node:timers/promises";
import { STACK } from "../../../shared/controllers/stacks/names.ts";
import { HEARTBEAT_NAME } from "../../../shared/core/objects/well-known.ts";
import { configMap, stackOf } from "../../support/stacks.ts";
import { post, pushFor } from "../calls.ts";
import { atMost, median, range, timed } from "../figures.ts";
import { deployment, pathOf, stack } from "../objects.ts";
import { isWrite, sequentialRoundTrips } from "../proxies.ts";
import { applyMany } from "./burst.ts";

const IDLE_MS = 60_000;

async function settledStack(rig) {
  const live = await rig.create(await rig.namespace(), stack("wakeline", "web"));
  await rig.quiet();
  return live;
}

/** The edits go to a source: those of a Stack itself pass the webhook, and a hundred would not fit in a second. */
async function hundredEdits(rig, passesOf) {
  const namespace = await rig.namespace();
  const source = (edit) =>
    configMap("source", { "web.json": JSON.stringify(deployment("web", { revisionHistoryLimit: 10 + edit })) });
  await rig.create(namespace, source(0));
  await rig.create(namespace, stackOf([], { sources: [{ configMap: { name: "source" } }] }));
  await rig.quiet();
  let sendingMs;
  const invocations = await passesOf(async () => {
    const started = performance.now();
    for (const index of range(100)) {
      const early = started + index * 9 - performance.now();
      if (early > 0) await sleep(early);
      await rig.send("PATCH", pathOf(source(0), namespace, "source"), source(index + 1));
    }
    sendingMs = performance.now() - started;
  });
  return { invocations, sendingMs };
}

export async function edits(rig) {
  const live = await settledStack(rig);
  let editCount = 0;
  // The Deployment changes, and its pod template does not.
  const edit = () => {
    const { spec } = stack("wakeline", "web", { revisionHistoryLimit: 10 + ++editCount });
    return rig.send("PATCH", pathOf(live, live.metadata.namespace, "web"), { spec });
  };
  const passesOf = async (work) => {
    const before = rig.passes.length;
    await work();
    await rig.quiet();
    return rig.passes.length - before;
  };
  const one = Math.max(await passesOf(edit), await passesOf(edit), await passesOf(edit));
  const { invocations: hundred, sendingMs } = await hundredEdits(rig, passesOf);
  // What the bill is worked out from.
  const distantEdit = await rig.recording({ roundTripMs: 30 }, async (recorder) => {
    const [from, passes, reviews] = [performance.now(), rig.passes.length, rig.reviews.length];
    await passesOf(edit);
    const invocations = [...rig.passes.slice(passes), ...rig.reviews.slice(reviews)];
    return {
      passes: rig.passes.length - passes,
      reviews: rig.reviews.length - reviews,
      requests: recorder.between(from).length,
      // Cloud Run rounds each invocation up to 100 ms.
      billedMs: invocations.reduce((sum, { durationMs }) => sum + 100 * Math.max(1, Math.ceil(durationMs / 100)), 0),
    };
  });
  return {
    figures: { sendingMs, distantEdit },
    checks: [atMost("invocations for one edit", one, 3), atMost("invocations for 100 edits", hundred, 6)],
  };
}

export async function noChange(rig) {
  const live = await settledStack(rig);
  // The delay tells requests that overlap from those that follow each other.
  return rig.recording({ roundTripMs: 30 }, async (recorder) => {
    const passes = [];
    for (const _ of range(5)) {
      const from = performance.now();
      const ms = await timed(() => post(rig.services.urls.reconcile, pushFor(live)));
      passes.push({ ms, requests: recorder.between(from) });
    }
    const most = (count) => Math.max(...passes.map(({ requests }) => count(requests)));
    return {
      figures: { distantMs: median(passes.map(({ ms }) => ms)), requests: most(({ length }) => length) },
      checks: [
        atMost(
          "writes",
          most((requests) => requests.filter(isWrite).length),
          0,
        ),
        atMost("sequential round trips", most(sequentialRoundTrips), 3),
      ],
    };
  });
}

export async function idle(rig) {
  const countStacks = async () => (await rig.store.list({ ...STACK, metadataOnly: true })).length;
  if ((await countStacks()) < 1000) await applyMany(rig, "wakeline", 1000);
  return rig.recording({ forwarder: true }, async (recorder) => {
    const invocations = () => rig.passes.length + rig.reviews.length;
    const [from, before] = [performance.now(), invocations()];
    await sleep(IDLE_MS);
    const writes = recorder.between(from).filter(isWrite);
    const heartbeats = writes.filter(({ path }) => path.endsWith(`/leases/${HEARTBEAT_NAME}`)).length;
    return {
      figures: { stacks: await countStacks(), heartbeats },
      checks: [atMost("invocations", invocations() - before, 0), atMost("other writes", writes.length - heartbeats, 0)],
    };
  });
}
