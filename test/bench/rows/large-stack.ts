import { gzipSync } from "node:zlib";
import { apiFeed } from "../../../shared/adapters/kube/api-feed.ts";
import { STACK } from "../../../shared/controllers/stacks/names.ts";
import { isTrue } from "../../../shared/core/objects/conditions.ts";
import { inParallel } from "../../../shared/sdk/parallel.ts";
import { configMap, stackOf, web } from "../../support/stacks.ts";
import { cpuMeter } from "../cpu.ts";
import { atMost, interleave, mapValues, median, range, timed } from "../figures.ts";
import { pathOf } from "../objects.ts";
import { isWrite, sequentialRoundTrips } from "../proxies.ts";
import { CONCURRENCY } from "../rig.ts";

const maps = (count, first = "a") =>
  range(count).map((index) => configMap(`map-${index}`, { value: index === 0 ? first : "a" }));

const sourceOf = (objects) => ({
  ...configMap("source"),
  binaryData: {
    "all.yaml.gz": gzipSync(objects.map((object) => JSON.stringify(object)).join("\n---\n")).toString("base64"),
  },
});

const STACK_OF_SOURCE = stackOf([], { sources: [{ configMap: { name: "source" } }] });

/** Gives the time at which the Stack was seen to be Ready. */
async function install(rig, namespace, objects) {
  await rig.create(namespace, sourceOf(objects));
  const [feed, scope, abort] = [apiFeed(rig.store), { resource: STACK, namespace }, new AbortController()];
  const { version } = await feed.page(scope);
  const from = performance.now();
  await rig.create(namespace, STACK_OF_SOURCE);
  for await (const { object } of feed.watch(scope, version, { signal: abort.signal, timeoutSeconds: 180 }))
    if (isTrue(object?.status, "Ready")) return { from, to: performance.now() };
  throw new Error("the Stack did not become ready");
}

const edit = (rig, namespace, objects) =>
  rig.send("PATCH", pathOf(sourceOf([]), namespace, "source"), sourceOf(objects));

async function installMs(rig, count) {
  const { from, to } = await install(rig, await rig.namespace(), maps(count));
  await rig.quiet();
  return to - from;
}

async function directMs(rig, count) {
  const namespace = await rig.namespace();
  const options = { type: "application/apply-patch+yaml", query: { fieldManager: "floor" } };
  const apply = (object) => rig.send("PATCH", pathOf(object, namespace, object.metadata.name), object, options);
  const ms = await timed(() => inParallel(maps(count), apply, CONCURRENCY));
  await rig.quiet();
  return ms;
}

export async function largeStack(rig) {
  const metered = (measure, count) => async () => {
    const cpu = cpuMeter();
    return { ms: await measure(rig, count), cpuMs: cpu(count) };
  };
  const contenders = {
    objects200: metered(installMs, 200),
    objects2000: metered(installMs, 2000),
    direct2000: metered(directMs, 2000),
  };
  const middle = mapValues(await interleave(contenders, { rounds: 3 }), (samples) => {
    const ms = median(samples.map((sample) => sample.ms));
    return samples.find((sample) => sample.ms === ms);
  });
  const ms = mapValues(middle, (sample) => sample.ms);
  const reads = await rig.recording({}, async (recorder) => {
    const readsSince = async (from) => {
      await rig.quiet();
      return recorder.between(from).filter((request) => !isWrite(request)).length;
    };
    const namespace = await rig.namespace();
    const afterReady = await readsSince((await install(rig, namespace, maps(2000))).to);
    const from = performance.now();
    await edit(rig, namespace, maps(2000, "b"));
    return { afterReady, forOneChange: await readsSince(from) };
  });
  return {
    figures: { ms, cpuMsPerObject: mapValues(middle, (sample) => sample.cpuMs) },
    checks: [
      atMost("reads after Ready", reads.afterReady, 50),
      atMost("reads for a change of one", reads.forOneChange, 60),
      atMost("÷ the same writes sent directly", ms.objects2000 / ms.direct2000, 2.5),
      atMost("2,000 ÷ 200 objects", ms.objects2000 / ms.objects200, 12),
    ],
  };
}

/** From the edit of a 100-object Stack's source to the write of its one changed image. */
export const distantChange = (rig) =>
  rig.recording({ roundTripMs: 30 }, async (recorder) => {
    const objects = (version) => [
      ...maps(90),
      ...range(10).map((index) => web({ image: `web:${index === 0 ? version : 0}` }, { replicas: 0 }, `web-${index}`)),
    ];
    const namespace = await rig.namespace();
    await install(rig, namespace, objects(0));
    await rig.quiet();
    const trips = [];
    for (const version of [1, 2, 3]) {
      const from = performance.now();
      await edit(rig, namespace, objects(version));
      await rig.quiet();
      const write = recorder.between(from).find((request) => isWrite(request) && request.path.endsWith("/web-0"));
      trips.push(sequentialRoundTrips(recorder.between(from, write.began)));
    }
    return { figures: {}, checks: [atMost("round trips to the write", Math.max(...trips), 6)] };
  });
