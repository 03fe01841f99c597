import { at, listAt, objectAt, textAt } from "../values/json.ts";
import { containersOf, podSpecOf } from "./containers.ts";
import { formatKey, keyFor, type Manifest } from "./object.ts";
import { kinds } from "./resources.ts";

/** `isOptional`: pods start without it. */
export type ConfigUse = { kind: "ConfigMap" | "Secret"; name: string; isOptional: boolean };

const FIELD_OF = { ConfigMap: "configMap", Secret: "secret" } as const;

/** Each place where a workload's pods mount a ConfigMap or Secret, or take variables from one. */
export function configUses(workload: Manifest): ConfigUse[] {
  const volumes = listAt(podSpecOf(workload), "volumes");
  const containers = containersOf(workload);
  const users = [
    ...volumes,
    ...volumes.flatMap((volume) => listAt(volume, "projected", "sources")),
    ...containers.flatMap((container) => listAt(container, "envFrom")),
    ...containers.flatMap((container) => listAt(container, "env")).map((item) => objectAt(item, "valueFrom")),
  ];
  return (["ConfigMap", "Secret"] as const).flatMap((kind) => {
    const word = FIELD_OF[kind];
    const references = users.flatMap((user) => [word, `${word}Ref`, `${word}KeyRef`].map((field) => at(user, field)));
    return references.flatMap((reference) => {
      const name = textAt(reference, "name") ?? textAt(reference, "secretName");
      return name ? [{ kind, name, isOptional: at(reference, "optional") === true }] : [];
    });
  });
}

/** The formatted keys of those objects, each once and in order. */
export function configKeys(workload: Manifest): string[] {
  const keys = configUses(workload).map(({ kind, name }) => keyFor(kinds[kind], workload.metadata.namespace, name));
  return [...new Set(keys.map(formatKey))].sort();
}
