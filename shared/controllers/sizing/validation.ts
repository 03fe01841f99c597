import type { Manifest } from "../../core/objects/object.ts";
import {
  at,
  entries,
  equal,
  formatPath,
  type Json,
  listAt,
  numberAt,
  objectAt,
  type Path,
  stringify,
  textAt,
} from "../../core/values/json.ts";
import {
  formatQuantity,
  fromMillis,
  fromUnits,
  quantitySchema,
  toMillis,
  toUnits,
  tryQuantity,
} from "../../core/values/quantity.ts";
import type { FieldError } from "../../core/values/validation.ts";
import { readAmounts, SCALED_RESOURCES } from "./rules/amounts.ts";
import type { Settings } from "./settings.ts";

// Upstream's validation rules. They read raw JSON, so that their errors are reported together with the schema's.

type Gates = Settings["featureGates"];

const CURRENT_MODES = ["InPlace", "InPlaceOrRecreate", "Initial", "Off", "Recreate"] as const;
export const UPDATE_MODES = [...CURRENT_MODES, "Auto"] as const;
export const CONTAINER_MODES = ["Auto", "Off"] as const;

const UPDATE_POLICY = ["spec", "updatePolicy"];
const POLICIES = ["spec", "resourcePolicy", "containerPolicies"];

/** The fields behind the PerVPAConfig gate, each with its least value as upstream prints it. */
const TUNING_FLOORS = {
  oomBumpUpRatio: "1.0",
  oomMinBumpUp: "0",
  memoryAggregationIntervalSeconds: "1",
  memoryAggregationIntervalCount: "1",
};

const when = (faulty: boolean, path: Path, message: string): FieldError[] => (faulty ? [{ path, message }] : []);
const isSet = (vpa: Manifest | undefined, path: Path): boolean => (at(vpa, ...path) ?? null) !== null;
const policyPaths = (vpa: Manifest | undefined): Path[] =>
  listAt(vpa, ...POLICIES).map((_, index) => [...POLICIES, index]);
const isAmong = (value: Json | undefined, choices: readonly string[]): boolean =>
  choices.some((choice) => choice === value);

const unsupported = (value: Json | undefined, choices: readonly string[]): string =>
  `Unsupported value: ${stringify(value ?? null)}: supported values: ${choices.map((choice) => `"${choice}"`).join(", ")}`;

const needsGate = (feature: string, gate: keyof Gates): string =>
  `Forbidden: in order to use ${feature}, you must enable feature gate ${gate} in the admission-controller args`;

function tuningFields(vpa: Manifest | undefined): { path: Path; floor: string }[] {
  const inPolicies = policyPaths(vpa).flatMap((policy) =>
    Object.entries(TUNING_FLOORS).map(([field, floor]) => ({ path: [...policy, field], floor })),
  );
  return [{ path: [...UPDATE_POLICY, "evictAfterOOMSeconds"], floor: "1" }, ...inPolicies].filter(({ path }) =>
    isSet(vpa, path),
  );
}

function boostFields(vpa: Manifest | undefined): Path[] {
  return [["spec"], ...policyPaths(vpa)]
    .map((parent) => [...parent, "startupBoost"])
    .filter((path) => isSet(vpa, path));
}

function strayResources(vpa: Manifest | undefined): { path: Path; value: Json }[] {
  return policyPaths(vpa)
    .flatMap((policy) =>
      listAt(vpa, ...policy, "controlledResources").map((value, index) => ({
        path: [...policy, "controlledResources", index],
        value,
      })),
    )
    .filter(({ value }) => !isAmong(value, SCALED_RESOURCES));
}

/** Validates a `startupBoost`. An unknown `type` is left for the schema to refuse. */
function boostErrors(vpa: Manifest, boost: Path): FieldError[] {
  const cpu = [...boost, "cpu"];
  if (!isSet(vpa, cpu)) return [];
  const type = at(vpa, ...cpu, "type");
  if (!type) return [{ path: [...cpu, "type"], message: "Required value: must be either Factor or Quantity" }];
  const path = [...cpu, type === "Factor" ? "factor" : "quantity"];
  const value = at(vpa, ...path) ?? null;
  if (value === null) return [{ path, message: `Required value: required when type is ${type}` }];
  if (type === "Factor") return when(Number(value) < 1, path, `Invalid value: ${value}: must be >= 1 for type Factor`);
  const problem = boundProblem("cpu", value);
  return when(problem !== undefined, path, `Invalid value: ${problem}`);
}

/**
 * Errors for gated features. What the old object used stays allowed, so that turning a gate off does not block updates.
 */
function gateErrors(vpa: Manifest, old: Manifest | undefined, gates: Gates): FieldError[] {
  const mode = [...UPDATE_POLICY, "updateMode"];
  const isInPlace = (object: Manifest | undefined): boolean => at(object, ...mode) === "InPlace";
  const mayTune = gates.PerVPAConfig || tuningFields(old).length > 0;
  const mayBoost = gates.CPUStartupBoost || boostFields(old).length > 0;
  const tuningErrors = ({ path, floor }: { path: Path; floor: string }): FieldError[] => {
    if (!mayTune) return [{ path, message: "Forbidden: not supported when feature flag PerVPAConfig is disabled" }];
    const value = at(vpa, ...path);
    const isLow = (tryQuantity(value)?.nanos ?? Number.POSITIVE_INFINITY) < Number(floor) * 1e9;
    return when(isLow, path, `Invalid value: ${value}: must be greater than or equal to ${floor}`);
  };
  return [
    ...when(isInPlace(vpa) && !gates.InPlace && !isInPlace(old), mode, needsGate("UpdateMode InPlace", "InPlace")),
    ...tuningFields(vpa).flatMap(tuningErrors),
    ...boostFields(vpa).flatMap((path) => {
      if (!mayBoost) return [{ path, message: needsGate("startupBoost", "CPUStartupBoost") }];
      return equal(at(vpa, ...path), at(old, ...path)) ? [] : boostErrors(vpa, path);
    }),
  ];
}

function updatePolicyErrors(vpa: Manifest): FieldError[] {
  if (!isSet(vpa, UPDATE_POLICY)) return [];
  const path = [...UPDATE_POLICY, "updateMode"];
  const mode = at(vpa, ...path);
  const least = numberAt(vpa, ...UPDATE_POLICY, "minReplicas") ?? 1;
  return [
    ...(isSet(vpa, path)
      ? when(!isAmong(mode, UPDATE_MODES), path, unsupported(mode, CURRENT_MODES))
      : [{ path, message: "Required value: updateMode is required if UpdatePolicy is used" }]),
    ...when(least <= 0, [...UPDATE_POLICY, "minReplicas"], `Invalid value: ${least}: minReplicas has to be positive`),
  ];
}

function boundProblem(resource: string, value: Json): string | undefined {
  const quantity = tryQuantity(value);
  if (!quantity) return quantitySchema.safeParse(typeof value === "string" ? value : "").error?.issues[0]?.message;
  const shown = `"${formatQuantity(quantity)}"`;
  if (resource === "cpu" && fromMillis(toMillis(quantity), "decimal").nanos !== quantity.nanos)
    return `${shown}: must be a whole number of milli CPUs`;
  if (resource === "memory" && fromUnits(toUnits(quantity), "decimal").nanos !== quantity.nanos)
    return `${shown}: must be a whole number of bytes`;
  return undefined;
}

function boundErrors(vpa: Manifest, policy: Path): FieldError[] {
  const error = (field: string, resource: string, problem: string): FieldError => {
    const message = `Invalid value: ${problem}`;
    return {
      path: [...policy, field, resource],
      message,
      text: `${formatPath(policy)}.${field}[${resource}]: ${message}`,
    };
  };
  const malformed = ["minAllowed", "maxAllowed"].flatMap((field) =>
    entries(objectAt(vpa, ...policy, field)).flatMap(([resource, value]) => {
      const problem = value === null ? undefined : boundProblem(resource, value);
      return problem ? [error(field, resource, problem)] : [];
    }),
  );
  const maxima = readAmounts(at(vpa, ...policy, "maxAllowed"));
  const crossed = [...readAmounts(at(vpa, ...policy, "minAllowed"))].flatMap(([resource, min]) => {
    const max = maxima.get(resource);
    if (!max || max.nanos >= min.nanos) return [];
    const problem = `"${formatQuantity(max)}": max resource for ${resource} is lower than min of "${formatQuantity(min)}"`;
    return [error("maxAllowed", resource, problem)];
  });
  return [...malformed, ...crossed];
}

function policyErrors(vpa: Manifest, policy: Path): FieldError[] {
  const mode = at(vpa, ...policy, "mode") ?? "Auto";
  const contradicts = mode === "Off" && at(vpa, ...policy, "controlledValues") === "RequestsAndLimits";
  return [
    ...when(!textAt(vpa, ...policy, "containerName"), [...policy, "containerName"], "Required value"),
    ...when(!isAmong(mode, CONTAINER_MODES), [...policy, "mode"], unsupported(mode, CONTAINER_MODES)),
    ...boundErrors(vpa, policy),
    ...when(
      contradicts,
      [...policy, "controlledValues"],
      "Forbidden: controlledValues shouldn't be specified if container scaling mode is off",
    ),
  ];
}

export function vpaErrors(vpa: Manifest, old: Manifest | undefined, gates: Gates): FieldError[] {
  const recommenders = listAt(vpa, "spec", "recommenders").length;
  const inherited = strayResources(old).map(({ value }) => value);
  return [
    ...updatePolicyErrors(vpa),
    ...policyPaths(vpa).flatMap((policy) => policyErrors(vpa, policy)),
    ...strayResources(vpa).flatMap(({ path, value }) =>
      when(!inherited.includes(value), path, unsupported(value, SCALED_RESOURCES)),
    ),
    ...gateErrors(vpa, old, gates),
    ...when(recommenders > 1, ["spec", "recommenders"], `Too many: ${recommenders}: must have at most 1 item`),
  ];
}

/** The warnings for an object that has no errors. */
export function vpaWarnings(vpa: Manifest): string[] {
  const isAuto = at(vpa, ...UPDATE_POLICY, "updateMode") === "Auto";
  return [
    ...(isAuto ? ['updateMode "Auto" is deprecated: use "Recreate", which is the same, or "InPlaceOrRecreate"'] : []),
    ...strayResources(vpa).map(({ path, value }) => `${formatPath(path)}: ${unsupported(value, SCALED_RESOURCES)}`),
  ];
}
