import type { GateRun } from "../../core/metrics/gate.ts";
import { oneOf } from "../../core/metrics/placeholders.ts";
import { keyFor, type Live } from "../../core/objects/object.ts";
import type { Pass } from "../../sdk/contract.ts";
import { measureGates } from "../../sdk/gates.ts";
import { allOf } from "../../sdk/parallel.ts";
import { GATE } from "../gates/names.ts";
import { isStaying } from "./pod-labels.ts";
import type { ReleaseStatus } from "./schema.ts";
import { canaryName } from "./traffic/rules.ts";
import type { Workload } from "./workloads/workload.ts";

type Batch = { status: ReleaseStatus; workload: Workload; names: string[]; timeoutMs: number };

/** Takes the gate measurements that are due for the current batch. Call it only when that batch is ready. */
export async function measureBatch({ status, workload, names, timeoutMs }: Batch, pass: Pass): Promise<GateRun[]> {
  const { namespace, name: workloadName } = workload.live.metadata;
  const gates = await allOf(
    names.map(async (name) => ({
      name,
      object: await pass.inputs.get(keyFor(GATE, namespace, name)),
      place: `the namespace ${namespace}`,
    })),
  );
  const namesOf = (pods: Live[]): string[] => pods.filter(isStaying).map(({ metadata }) => metadata.name);
  const updated = new Set(workload.updatedPods);
  const { share, services = [] } = status.traffic ?? {};
  const canaries = services.map(canaryName);
  const values = {
    WORKLOAD: workloadName,
    NEW_PODS: oneOf(namesOf(workload.updatedPods)),
    STABLE_PODS: oneOf(namesOf(workload.pods.filter((pod) => !updated.has(pod)))),
    ...(canaries.length > 0 && { CANARY_SERVICE: canaries.length === 1 ? canaries[0] : oneOf(canaries) }),
  };
  const { currentBatch = 0, gates: runs } = status.canaryStatus ?? {};
  const subject = [workload.updateRevision ?? null, currentBatch, ...(share === undefined ? [] : [share])];
  return measureGates({ gates, runs, subject, member: pass.member, values, timeoutMs }, pass);
}
