import type { Manifest } from "../../core/objects/object.ts";
import { SYSTEM_NAMESPACE } from "../../core/objects/well-known.ts";
import { groupBy } from "../../core/values/groups.ts";
import {
  at,
  digest,
  entries,
  equal,
  isObject,
  type Json,
  type JsonObject,
  objectAt,
  stringify,
  without,
} from "../../core/values/json.ts";
import { durationMs, durationSchema } from "../../core/values/time.ts";
import type { Remark } from "./fields.ts";
import type { Wish } from "./sources.ts";
import type { Unit } from "./units.ts";

// Joins the environments: one rollout for each application, with one wave for each environment that has it.

type Group = [Unit, ...Unit[]];

/** `label` tells the environments apart. It is absent if there is only one. */
export type Joining = { label: string | undefined };

const API_VERSION = "wakeline.dev/v1alpha1";
const DEFAULT_TIMEOUT_MS = 15 * 60_000;

/** The fields of a source entry that can be overridden per environment. */
const VARYING = {
  helm: ["values", "valuesFrom", "valuesFiles"],
  kustomize: ["path", "namespace", "namePrefix", "nameSuffix", "components", "images", "patches"],
};

/**
 * A Source's spec without pre-release suffixes or interval, so that environments that differ only in those share it.
 */
const withoutPrereleases = ({ spec }: Wish): Json =>
  stringify(without(spec, "interval")).replace(/("semver":"[^"]*)/, (range) => range.replace(/(\d)-[\w.]+/g, "$1"));

const sameAs = ({ id, source, program, fields, stack, needs }: Unit): string =>
  digest([id, withoutPrereleases(source), without(fields, ...VARYING[program]), stack, needs]);

/** The fields that are equal in all of the maps. */
function commonOf([first = {}, ...others]: JsonObject[]): JsonObject {
  return Object.fromEntries(
    entries(first).flatMap(([key, value]): [string, Json][] => {
      const all = [value, ...others.map((other) => at(other, key))];
      if (all.every((one) => equal(one, value))) return [[key, value]];
      const inner = all.every(isObject) ? commonOf(all) : {};
      return entries(inner).length > 0 ? [[key, inner]] : [];
    }),
  );
}

function beyond(whole: JsonObject, common: JsonObject): JsonObject {
  return Object.fromEntries(
    entries(whole).flatMap(([key, value]): [string, Json][] => {
      const shared = at(common, key);
      return equal(value, shared) ? [] : [[key, isObject(value) && isObject(shared) ? beyond(value, shared) : value]];
    }),
  );
}

/**
 * The fields that all environments share. An override's value files are applied after everything shared. So if a list
 * of them varies, the values that must come after it move into the overrides too.
 */
function commonFields(group: Group): JsonObject {
  const common = commonOf(group.map(({ fields }) => fields));
  const varies = (name: string): boolean => group.some(({ fields }) => !equal(fields[name], common[name]));
  if (varies("valuesFiles")) return without(common, "valuesFrom", "values");
  return varies("valuesFrom") ? without(common, "values") : common;
}

/** Returns a function that picks the first free name among its arguments, or else adds a number. */
function namer(): (...wishes: string[]) => string {
  const taken = new Set<string>();
  return (...wishes) => {
    const valid = wishes.map((wish) =>
      wish
        .toLowerCase()
        .replace(/[^a-z0-9]+/g, "-")
        .slice(0, 48)
        .replace(/^-|-$/g, ""),
    );
    let name = valid.find((one) => one && !taken.has(one));
    for (let count = 2; name === undefined || taken.has(name); count++) name = `${valid[0]}-${count}`;
    taken.add(name);
    return name;
  };
}

export function rolloutsOf(units: Unit[], { label }: Joining): { objects: Manifest[]; remarks: Remark[] } {
  const groups = groupBy(units, sameAs);
  const remarks: Remark[] = [];
  const [nameRollout, nameSource] = [namer(), namer()];
  const names = new Map<Group, string>();
  for (const group of groups) {
    const [kind = "", namespace, name] = group[0].id.split("/");
    const isSplit = groups.some((other) => other !== group && other[0].id === group[0].id);
    const suffix = isSplit ? `-${group[0].environment}` : "";
    names.set(
      group,
      nameRollout(
        ...[name, ...(kind === "HelmRelease" ? [`${name}-chart`] : []), `${namespace}-${name}`].map(
          (wish) => `${wish}${suffix}`,
        ),
      ),
    );
    if (isSplit)
      remarks.push({
        about: `${kind} ${namespace}/${name}`,
        text: "its source, place or dependencies differ between environments, so it has several rollouts",
      });
  }
  const sources = new Map<string, Manifest>();
  const sourceFor = ({ name, spec }: Wish, rollout: string): string | undefined => {
    const source = sources.get(digest(spec)) ?? {
      apiVersion: API_VERSION,
      kind: "Source",
      metadata: { name: nameSource(name, rollout), namespace: SYSTEM_NAMESPACE },
      spec,
    };
    return sources.set(digest(spec), source) && source.metadata.name;
  };
  const selectorFor = (environment: string): JsonObject => ({
    clusterSelector: label ? { matchLabels: { [label]: environment } } : undefined,
  });

  const rollouts = [...names].map(([group, name]): Manifest => {
    const [{ id, program, stack, needs, environment }] = group;
    const last = group.at(-1) ?? group[0];
    for (const { source, environment: other } of group.filter(({ source }) => !equal(source.spec, last.source.spec)))
      remarks.push({
        about: id.replace("/", " "),
        text: `a rollout has one version for all, so ${other} gets the Source of ${last.environment} in place of ${stringify(source.spec)}`,
        matters: true,
      });
    const vars = commonOf(group.map((unit) => unit.vars ?? {}));
    for (const unit of group.filter((one) => !equal(one.vars ?? {}, vars)))
      remarks.push({
        about: id.replace("/", " "),
        text: `give the clusters of ${unit.environment} the vars ${stringify(beyond(unit.vars ?? {}, vars))} in the fleet file`,
        matters: true,
      });
    const common = commonFields(group);
    const overrides = group.flatMap((unit) =>
      equal(beyond(unit.fields, common), {})
        ? []
        : [{ ...selectorFor(unit.environment), ...beyond(unit.fields, common) }],
    );
    const dependsOn = needs.flatMap((needed) => {
      const others = groups.filter(
        (other) =>
          other[0].id === needed && other.some((unit) => group.some((own) => own.environment === unit.environment)),
      );
      if (others.length > 1)
        remarks.push({
          about: id.replace("/", " "),
          text: `it depends on ${needed}, whose Stack has another name in each environment; only that of ${environment} is named`,
          matters: true,
        });
      return others.slice(0, 1).map((other) => ({ name: names.get(other), namespace: other[0].stack.namespace }));
    });
    const entry = {
      source: { name: sourceFor(last.source, name) },
      [program]: {
        ...(common.path === "." ? without(common, "path") : common),
        overrides: overrides.length > 0 ? overrides : undefined,
      },
    };
    const environments = group.map((unit) => unit.environment);
    const timeout = group
      .map((unit) => durationSchema.safeParse(unit.timeout).data)
      .find((one) => one && durationMs(one) > DEFAULT_TIMEOUT_MS);
    const spec = {
      clusterSelector: label ? { matchExpressions: [{ key: label, operator: "In", values: environments }] } : undefined,
      stacks: [
        {
          name,
          ...objectAt(stack),
          adopt: true,
          vars: equal(vars, {}) ? undefined : vars,
          dependsOn: dependsOn.length > 0 ? dependsOn : undefined,
          sources: [entry],
        },
      ],
      waves: environments.length > 1 ? environments.map(selectorFor) : undefined,
      timeout,
    };
    return { apiVersion: API_VERSION, kind: "FleetRollout", metadata: { name, namespace: SYSTEM_NAMESPACE }, spec };
  });
  return { objects: [...sources.values(), ...rollouts], remarks };
}
