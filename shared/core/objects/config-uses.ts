import { type JsonObject, listAt, objectAt, textAt } from "../values/json.ts";
import { containersOf, podSpecOf } from "./containers.ts";
import { formatKey, keyFor, type Manifest } from "./object.ts";
import { kinds } from "./resources.ts";

/** `isOptional`: pods start without it. */
export type ConfigUse = { kind: "ConfigMap" | "Secret"; name: string; isOptional: boolean };

const FIELD_OF = { ConfigMap: "configMap", Secret: "secret" } as const;

type Reference = { kind: ConfigUse["kind"]; holder: JsonObject; field: string; name: string };

function referencesIn(workload: Manifest): Reference[] {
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
    const holders = users.flatMap((user) => [word, `${word}Ref`, `${word}KeyRef`].map((key) => objectAt(user, key)));
    return holders.flatMap((holder) => {
      const field = textAt(holder, "name") === undefined ? "secretName" : "name";
      const name = textAt(holder, field);
      return name ? [{ kind, holder, field, name }] : [];
    });
  });
}

/** Each place where a workload's pods mount a ConfigMap or Secret, or take variables from one. */
export function configUses(workload: Manifest): ConfigUse[] {
  return referencesIn(workload).map(({ kind, name, holder }) => ({ kind, name, isOptional: holder.optional === true }));
}

/**
 * Renames the ConfigMaps and Secrets that a workload uses. `nameFor` gets a formatted key; `undefined` keeps the name.
 */
export function withConfigNames(workload: Manifest, nameFor: (id: string) => string | undefined): Manifest {
  const renamed = structuredClone(workload);
  for (const { kind, holder, field, name } of referencesIn(renamed))
    holder[field] = nameFor(formatKey(keyFor(kinds[kind], workload.metadata.namespace, name))) ?? name;
  return renamed;
}

/** The formatted keys of the ConfigMaps and Secrets that a workload uses, sorted and without repeats. */
export function configKeys(workload: Manifest): string[] {
  const keys = configUses(workload).map(({ kind, name }) => keyFor(kinds[kind], workload.metadata.namespace, name));
  return [...new Set(keys.map(formatKey))].sort();
}
