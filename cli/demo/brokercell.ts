import { BROKER_CELL } from "../../shared/controllers/brokercells/names.ts";
import { isTrue } from "../../shared/core/objects/conditions.ts";
import { keyFor, type Live } from "../../shared/core/objects/object.ts";
import { kinds } from "../../shared/core/objects/resources.ts";
import { waitFor } from "../../shared/operations/wait.ts";
import type { Stage } from "./stage.ts";

const NAMESPACE = "events";

export async function brokerCellScene(stage: Stage): Promise<void> {
  const { hub } = stage;
  const cell = keyFor(BROKER_CELL, NAMESPACE, "default");
  const pods = (): Promise<Live[]> => hub.cluster.list({ ...kinds.Pod, namespace: NAMESPACE });

  await stage.step("Apply a BrokerCell to dev-1", async () => {
    await hub.apply("brokercell.yaml");
    await hub.until(cell, (live) => isTrue(live.status, "Ready"));
    const counts = await Promise.all(
      stage.actors.map(({ cluster }) => cluster.list({ ...kinds.Deployment, namespace: NAMESPACE })),
    );
    return `Ready. Deployments: ${counts.map(({ length }, index) => `${length} in ${stage.emulator.names[index]}`).join(", ")}`;
  });

  await stage.step("Ask for a restart of its fanout", async () => {
    const before = new Set((await pods()).map(({ metadata }) => metadata.uid));
    await hub.patch(cell, {
      metadata: { annotations: { "events.cloud.google.com/fanoutRestartRequestedAt": new Date().toISOString() } },
    });
    const isNew = (pod: Live): boolean => !before.has(pod.metadata.uid);
    const after = await waitFor("the new pods", async () => {
      const now = await pods();
      return now.length === before.size && now.some(isNew) ? now : undefined;
    });
    return after.map((pod) => `${pod.metadata.labels?.role} ${isNew(pod) ? "replaced" : "untouched"}`).join(", ");
  });

  await stage.step("Delete its Service", async () => {
    const key = keyFor(kinds.Service, NAMESPACE, "default-brokercell-ingress");
    const { uid } = (await hub.until(key)).metadata;
    await hub.delete(key);
    return `${(await hub.until(key, (live) => live.metadata.uid !== uid)).metadata.name} is back`;
  });
}
