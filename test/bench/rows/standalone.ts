import { join } from "node:path";
import { writePrivate } from "../../../infra/local/kubeconfig.ts";
import { packagePath } from "../../../infra/local/paths.ts";
import { modules } from "../../../shared/controllers/index.ts";
import { formatYaml } from "../../../shared/core/values/yaml.ts";
import { readFleet } from "../../../shared/engine/fleet-file/source.ts";
import { NODE_FLAGS } from "../../../shared/operations/manifests/standalone.ts";
import { atMost, mapValues, median } from "../figures.ts";
import { FORWARDER } from "../rig.ts";
import { sample } from "./latency.ts";
import { filled, megabytes, settledMemory } from "./memory.ts";

/** Puts `serve all`, from the image's bundle, in the place of the forwarder and `admit` while `work` runs. */
async function serving(rig, work) {
  const { services, planes } = rig;
  const { revision, members } = readFleet(services.fleetFile, modules);
  const clusters = members.map((member) => ({ ...member, connection: undefined, admitConnection: undefined }));
  const fleet = join(rig.dir, "standalone.yaml");
  await writePrivate(fleet, formatYaml({ revision, clusters }));
  const { files, url } = services.admit;
  const args = [
    ...NODE_FLAGS,
    ...[packagePath("dist/functions/forward/wakeline.js"), "serve", "all", "--fleet", fleet],
    ...["--port", new URL(url).port, "--tls-cert-file", files.cert, "--tls-private-key-file", files.key],
  ];
  for (const name of [FORWARDER, "admit"]) await services.stopProcess(name);
  // With the same credentials as the resident operator.
  const child = await rig.launch("all", args, { KUBECONFIG: planes.kubeconfig }, '"forwarding"', (line) => {
    if (line.includes('"reconciled"')) rig.passes.push(JSON.parse(line));
  });
  try {
    await rig.quiet();
    return await work(child);
  } finally {
    await child.stop();
    for (const name of ["admit", FORWARDER]) await services.startProcess(name);
    await rig.quiet();
  }
}

export const standalone = (rig) =>
  serving(rig, async ({ pid }) => {
    const { spans, p50Ms, p99Ms } = await sample(rig, { rounds: 100, warmUp: 20 }, ["wakeline", "resident"]);
    const createP50Ms = mapValues(spans, (list) => median(list.map(({ createMs }) => createMs)));
    const rssMb = mapValues({ wakeline: pid, resident: rig.resident.pid }, (id) => megabytes(id, "VmRSS"));
    return {
      figures: { p50Ms, p99Ms, createP50Ms, rssMb },
      checks: [atMost("p50 ÷ resident", p50Ms.wakeline / p50Ms.resident, 1.3)],
    };
  });

export async function standaloneMemory(rig) {
  const objects = await filled(rig);
  const { rssMb, peakMb } = await serving(rig, (child) => settledMemory(rig, child));
  return { figures: { rssMb, peakMb, objects }, checks: [atMost("÷ resident", rssMb.wakeline / rssMb.resident, 0.6)] };
}
