import type { Located } from "../../core/objects/documents.ts";
import { keyOf, objectNameSchema } from "../../core/objects/object.ts";
import { kinds, type Resource, WAKELINE_GROUP } from "../../core/objects/resources.ts";
import { InputError } from "../../core/values/errors.ts";
import { listAt, textAt } from "../../core/values/json.ts";

// Checks that `render` makes because there is no API server to make them.

/** Refuses an unknown kind in our group. Other unknown kinds pass through, so a typo would silently do nothing. */
export function refuseMisspeltKind({ object, locate }: Located, declared: Resource[]): void {
  const { group, kind } = keyOf(object);
  const known = [...new Set(declared.filter((type) => type.group === group).map((type) => type.kind))];
  if (group !== WAKELINE_GROUP || known.includes(kind)) return;
  throw new InputError(`${locate(["kind"])}: kind: ${group} has no ${kind}; its kinds are ${known.sort().join(", ")}`);
}

/** RBAC takes names such as `system:node`, and so do Events and APIServices. */
const FREELY_NAMED = /^(Cluster)?Role(Binding)?$|^Event$|^APIService$/;

/**
 * Finds numbers in quotes. There are no schemas of built-in kinds offline, so only the most common cases are checked.
 */
function quotedNumbers({ object, locate }: Located): string[] {
  const { group, kind } = keyOf(object);
  const paths: (string | number)[][] =
    group === "apps"
      ? [["spec", "replicas"]]
      : group === "" && kind === "Service"
        ? listAt(object, "spec", "ports").map((_, index) => ["spec", "ports", index, "port"])
        : [];
  return paths
    .filter((path) => textAt(object, ...path) !== undefined)
    .map((path) => `${locate(path)}: ${path.at(-1)}: a cluster would refuse text here; remove the quotes`);
}

/** Finds a misspelt target kind. A cluster accepts such an autoscaler, which then finds no workload. */
function misspeltTarget({ object, locate }: Located): string[] {
  const path = ["spec", "targetRef", "kind"];
  const given = textAt(object, ...path) ?? "";
  const letters = given.normalize("NFKC").replaceAll(/\W/g, "").toLowerCase();
  const meant = Object.values(kinds).find(({ kind }) => kind.toLowerCase() === letters)?.kind;
  return meant && meant !== given ? [`${locate(path)}: kind: no cluster has ${given}; it is spelt ${meant}`] : [];
}

/** Mistakes that no controller here would notice. They are only warnings, so that a fragment can still be rendered. */
export const clusterWouldRefuse = (located: Located, declared: Resource[]): string[] => [
  ...wrongKindOrName(located, declared),
  ...quotedNumbers(located),
  ...misspeltTarget(located),
];

function wrongKindOrName({ object, locate }: Located, declared: Resource[]): string[] {
  const { group, kind, name } = keyOf(object);
  const known = [...declared, ...Object.values(kinds)].find(
    (type) => type.group === group && type.kind.toLowerCase() === kind.toLowerCase(),
  );
  if (!/^[A-Za-z][-A-Za-z0-9]*$/.test(kind))
    return [`${locate(["kind"])}: kind: a cluster would refuse ${JSON.stringify(kind)}; a kind is one word`];
  if (!known) return [];
  if (known.kind !== kind)
    return [`${locate(["kind"])}: kind: a cluster would refuse ${kind}; it is spelt ${known.kind}`];
  if (name === "" || FREELY_NAMED.test(kind) || objectNameSchema.safeParse(name).success) return [];
  const rule = "a name has at most 253 lower-case letters, digits, '-' and '.'";
  return [`${locate(["metadata", "name"])}: metadata.name: a cluster would refuse ${JSON.stringify(name)}; ${rule}`];
}
