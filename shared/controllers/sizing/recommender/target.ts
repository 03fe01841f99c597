import type { Live, Manifest } from "../../../core/objects/object.ts";
import { at, type Json, listAt, textAt } from "../../../core/values/json.ts";
import { podNamePattern } from "./pod-names.ts";

/** A resource on which a HorizontalPodAutoscaler scales the workload: in one container, or in all. */
export type Scaled = { autoscaler: string; resource: string; container?: string };

/** What the cluster says of a workload that is to get a recommendation. */
export type Target = { namespace: string; pattern: string; pods: Live[]; containers: string[]; scaled: Scaled[] };

export const podTemplateOf = (workload: Manifest): Json | undefined =>
  at(workload, "spec", "jobTemplate", "spec", "template") ?? at(workload, "spec", "template");

export const containerNames = (pod: Json | undefined): string[] =>
  listAt(pod, "spec", "containers").flatMap((container) => textAt(container, "name") ?? []);

export function scaledBy(autoscaler: Manifest): Scaled[] {
  return listAt(autoscaler, "spec", "metrics").flatMap((metric) => {
    const source = at(metric, "resource") ?? at(metric, "containerResource");
    const [resource, container] = [textAt(source, "name"), textAt(source, "container")];
    return resource ? [{ autoscaler: autoscaler.metadata.name ?? "", resource, container }] : [];
  });
}

export function scalerOf(scaled: readonly Scaled[], line: { container: string; resource: string }): Scaled | undefined {
  return scaled.find((one) => one.resource === line.resource && (one.container ?? line.container) === line.container);
}

/** `selected` are the pods that its selector matches. `autoscalers` are its namespace's HorizontalPodAutoscalers. */
export function targetOf(
  { kind, name, namespace = "" }: { kind: string; name: string; namespace?: string },
  workload: Manifest,
  selected: readonly Live[],
  autoscalers: readonly Manifest[],
): Target {
  const pattern = podNamePattern({ kind, name });
  const isOwn = new RegExp(`^(${pattern})$`);
  const pods = selected.filter(({ metadata }) => isOwn.test(metadata.name));
  const aimsHere = (autoscaler: Manifest): boolean =>
    at(autoscaler, "spec", "scaleTargetRef", "kind") === kind &&
    at(autoscaler, "spec", "scaleTargetRef", "name") === name;
  // Include the pods' containers, since a webhook may inject some that the template lacks.
  const containers = [...new Set([podTemplateOf(workload), ...pods].flatMap(containerNames))].sort();
  return { namespace, pattern, pods, containers, scaled: autoscalers.filter(aimsHere).flatMap(scaledBy) };
}
