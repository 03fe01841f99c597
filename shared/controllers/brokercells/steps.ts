import {
  accepted,
  annotate,
  annotationOf,
  applyChild,
  at,
  type Cluster,
  type Event,
  inParallel,
  kinds,
  type Live,
  listAt,
  type Manifest,
  mergePatch,
  messageOf,
  textAt,
} from "../../sdk/public.ts";
import { cellLabels } from "./objects.ts";

const NOUNS: Record<string, string> = {
  ConfigMap: "configmap",
  Deployment: "deployment",
  Service: "service",
  HorizontalPodAutoscaler: "HPA",
};

/** Applies one child, and words the event for it as upstream does. */
export async function ensure(
  cluster: Cluster,
  object: Manifest,
  live: Live | undefined,
  events: Event[],
): Promise<Live | undefined> {
  const written = await applyChild(cluster, { object, live });
  if (written.result === "created" || written.result === "updated") {
    const verb = written.result === "created" ? "Created" : "Updated";
    const { namespace, name } = object.metadata;
    events.push({
      type: "Normal",
      reason: object.kind + verb,
      message: `${verb} ${NOUNS[object.kind]} ${namespace}/${name}`,
    });
  }
  return written.live;
}

const CONTAINERS = ["spec", "template", "spec", "containers"];

/** An apply removes only what an earlier apply set. A limit that upstream's controller or a person set would stay. */
export async function removeSurplusResources(cluster: Cluster, wanted: Manifest, live: Live): Promise<void> {
  const ours = at(wanted, ...CONTAINERS, 0);
  const containers = listAt(live, ...CONTAINERS).map((container) => {
    if (textAt(container, "name") !== textAt(ours, "name")) return container;
    let trimmed = container;
    for (const side of ["requests", "limits"]) {
      for (const resource of ["cpu", "memory"]) {
        const path = ["resources", side, resource];
        if (at(container, ...path) === undefined || at(ours, ...path) !== undefined) continue;
        trimmed = mergePatch(trimmed, { resources: { [side]: { [resource]: null } } });
      }
    }
    return trimmed;
  });
  const patch = { spec: { template: { spec: { containers } } } };
  accepted(await cluster.write({ do: "patch", live, patch, repairs: "the containers' resources" }));
}

/** Touching a pod makes its kubelet refresh the volume now rather than within a minute. Returns what went wrong. */
export async function refreshVolumes(cluster: Cluster, cell: Live): Promise<string[]> {
  const touch = async (pod: Live): Promise<string[]> => {
    const current = annotationOf(pod, "volumeGeneration") ?? "";
    const volumeGeneration = String((/^[+-]?\d{1,18}$/.test(current) ? BigInt(current) : 0n) + 1n);
    try {
      await annotate(cluster, pod, { volumeGeneration });
      return [];
    } catch (error) {
      return [`cannot refresh the volume of Pod ${pod.metadata.namespace}/${pod.metadata.name}: ${messageOf(error)}`];
    }
  };
  try {
    const selector = { matchLabels: cellLabels(cell) };
    const pods = await cluster.list({ ...kinds.Pod, namespace: cell.metadata.namespace, selector, metadataOnly: true });
    return (await inParallel(pods, touch)).flat();
  } catch (error) {
    return [`cannot refresh the pods' volumes: ${messageOf(error)}`];
  }
}
