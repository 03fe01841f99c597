import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { STACK, STACK_LABEL } from "../../../shared/controllers/stacks/names.ts";
import { LAST_APPLIED } from "../../../shared/core/objects/well-known.ts";
import { inParallel } from "../../../shared/sdk/parallel.ts";
import { atMost, mapValues, range } from "../figures.ts";
import { deployment, GROUPS, pathOf } from "../objects.ts";
import { CLUSTER, CONCURRENCY, FORWARDER } from "../rig.ts";
import { applyMany } from "./burst.ts";

const OBJECTS = 10_000;
/** Lets both processes collect the garbage of their lists. */
const REST_MS = 10_000;

export function megabytes(pid, field) {
  const [, kibibytes] = new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"));
  return (kibibytes * 1024) / 1e6;
}

/** Each watches its own Stacks with their Deployments, and shared Deployments that bring the count up. */
async function fill(rig) {
  const stacksOf = async (group) => (await rig.store.list({ ...STACK, group, metadataOnly: true })).length;
  for (const contender of ["wakeline", "resident"]) await applyMany(rig, contender, 1);
  const stacks = { wakeline: await stacksOf(GROUPS.wakeline), resident: await stacksOf(GROUPS.resident) };
  const shared = OBJECTS - 2 * Math.min(stacks.wakeline, stacks.resident);
  const namespace = await rig.namespace();
  const labels = { [STACK_LABEL]: "none", [`${GROUPS.resident}/stack`]: "none" };
  await Promise.all([rig.services.stopProcess(FORWARDER), rig.resident.stop()]);
  // They would spend minutes on ReplicaSets and statuses, which is why these rows are the cluster's last.
  await rig.planes.stopControllers(CLUSTER);
  const create = (name) => rig.create(namespace, { ...deployment(name), metadata: { name, labels } });
  await inParallel(range(shared), (index) => create(`shared-${index}`), CONCURRENCY);
  await rig.quiet();
  return mapValues(stacks, (count) => 2 * count + shared);
}

/** Fills the cluster, unless another row has, and gives the number of objects that each contender watches. */
export function filled(rig) {
  rig.filling ??= fill(rig);
  return rig.filling;
}

/** The memory of a process that has just started, beside that of a new resident operator. */
export async function settledMemory(rig, { pid }) {
  await rig.restartResident();
  await rig.quiet();
  await sleep(REST_MS);
  const pids = { wakeline: pid, resident: rig.resident.pid };
  const read = (field) => mapValues(pids, (id) => megabytes(id, field));
  // The pages of Node's own program count as resident until the kernel takes them back, which it may do at any time.
  return { rssMb: read("VmRSS"), ofItFilesMb: read("RssFile"), peakMb: read("VmHWM") };
}

export async function memory(rig) {
  const objects = await filled(rig);
  await rig.restartForwarder();
  const { rssMb, ...rest } = await settledMemory(rig, rig.services.process(FORWARDER));
  return {
    figures: { rssMb, ...rest, objects },
    checks: [atMost("÷ resident", rssMb.wakeline / rssMb.resident, 0.5), atMost("MB", rssMb.wakeline, 120)],
  };
}

/** A ConfigMap that no Stack names, as `kubectl apply` leaves it: with a copy of its data in its metadata. */
function largeMap(index) {
  const data = { text: String(index).padEnd(200_000, "x") };
  const metadata = { name: `large-${index}`, annotations: { [LAST_APPLIED]: JSON.stringify({ data }) } };
  return { apiVersion: "v1", kind: "ConfigMap", metadata, data };
}

export async function largeObjects(rig) {
  const namespace = await rig.namespace();
  const peakMb = () => megabytes(rig.services.process(FORWARDER).pid, "VmHWM");
  await rig.restartForwarder();
  const before = peakMb();
  await inParallel(range(500), (index) => rig.create(namespace, largeMap(index)), 8);
  await rig.quiet();
  const watching = peakMb();
  await rig.restartForwarder();
  const listing = peakMb();
  // Each by itself: deleting them as a collection takes longer than one request may.
  const remove = (index) => rig.send("DELETE", pathOf(largeMap(index), namespace, `large-${index}`), {});
  await inParallel(range(500), remove, 8);
  return {
    figures: { peakMb: { before, watching, listing } },
    checks: [atMost("peak MB", Math.max(watching, listing), 150)],
  };
}
