// An apply leaves alone the fields that it does not mention. An obstacle is such a field that would make the result
// invalid, like `rollingUpdate` beside `type: Recreate`. This file finds obstacles, so that they can be removed.

import {
  type FieldSet,
  fieldRecordsOf,
  hasKey,
  keyAt,
  setAt,
  stepOfItem,
  unionOf,
} from "../../core/objects/field-sets.ts";
import type { Live, Manifest } from "../../core/objects/object.ts";
import { at, entries, isObject, type Json, type JsonObject, listAt, objectAt, textAt } from "../../core/values/json.ts";

const HANDLERS = /^(exec|httpGet|tcpSocket|grpc|sleep)$/;

/** A probe or a lifecycle hook is invalid without its handler, so it must be removed with it. */
const HAS_HANDLER = /Probe$|^(postStart|preStop)$/;

/** Mutually exclusive fields. `holder` matches the name of the field or list that contains them. */
const ALTERNATIVES: [holder: RegExp, fields: RegExp][] = [
  [/^env$/, /^(value|valueFrom)$/],
  [/^valueFrom$/, /Ref$/],
  [HAS_HANDLER, HANDLERS],
  [/^volumes$/, /^(?!name$)/],
  [/^volumeMounts$/, /^subPath(Expr)?$/],
  [/^spec$/, /^(minAvailable|maxUnavailable)$/],
];

/** Fields that are valid only while the `type` beside them has this value. */
const NEEDS_TYPE = new Map([
  ["rollingUpdate", "RollingUpdate"],
  ["localhostProfile", "Localhost"],
]);

/**
 * A position in the walk. `holder` names the containing field or list. `known` has the fields beneath it that any
 * manager owns, and `ours` those that only we own.
 */
type Place = { holder: string; known: FieldSet; ours: FieldSet };

function standsInTheWay(field: string, wanted: JsonObject, live: JsonObject, { holder, ours }: Place): boolean {
  const type = textAt(wanted, "type");
  if (NEEDS_TYPE.has(field)) return type !== undefined && type !== NEEDS_TYPE.get(field);
  // If we stop setting a Service's type, it reverts to ClusterIP.
  if (field === "loadBalancerSourceRanges" && holder === "spec")
    return type === undefined ? "f:type" in ours : type !== "LoadBalancer";
  if (field === "type") return isObject(wanted.rollingUpdate) && (live.type === "Recreate" || live.type === "OnDelete");
  if (HAS_HANDLER.test(field) && entries(objectAt(ours, `f:${field}`)).some(([step]) => HANDLERS.test(step.slice(2))))
    return true;
  const [, group] = ALTERNATIVES.find(([name, fields]) => name.test(holder) && fields.test(field)) ?? [];
  return group !== undefined && entries(wanted).some(([name, value]) => value !== null && group.test(name));
}

/**
 * Whether a live port conflicts with the desired ones. Ports are merged by number, but their names must be unique too.
 * A Service's port may be unnamed only if it is the only one.
 */
function clashes(port: Json, wanted: Json[]): boolean {
  const name = textAt(port, "name");
  const isOfService = at(port, "port") !== undefined;
  const clashesWith = (other: string | undefined): boolean => (name && other ? name === other : isOfService);
  return wanted.some((other) => clashesWith(textAt(other, "name")));
}

/** The names of the volumes that this apply removes from a pod. Their mounts must go too, whoever added them. */
function goingVolumes(wanted: JsonObject, { ours }: Place): string[] {
  const had = Object.keys(objectAt(ours, "f:volumes")).flatMap((step) => textAt(keyAt(step), "name") ?? []);
  return had.filter((name) => !listAt(wanted, "volumes").some((volume) => at(volume, "name") === name));
}

function find(wanted: Json | undefined, live: Json | undefined, place: Place, going: string[] = []): string[][] {
  const { holder, known, ours } = place;
  const beneath = (step: string, item: Json, liveItem: Json, name: string, volumes: string[]): string[][] => {
    const inner = { holder: name, known: objectAt(known, step), ours: objectAt(ours, step) };
    return find(item, liveItem, inner, volumes).map((steps) => [step, ...steps]);
  };
  if (Array.isArray(wanted) && Array.isArray(live)) {
    return live.flatMap((item) => {
      const step = stepOfItem(known, item);
      if (!step?.startsWith("k:")) return [];
      const same = wanted.find((other) => hasKey(other, keyAt(step)));
      if (same) return beneath(step, same, item, holder, going);
      const isInTheWay =
        holder === "ports"
          ? clashes(item, wanted)
          : holder === "volumeMounts" && going.includes(textAt(item, "name") ?? "");
      return isInTheWay ? [[step]] : [];
    });
  }
  if (!isObject(wanted) || !isObject(live)) return [];
  const volumes = [...going, ...goingVolumes(wanted, place)];
  return entries(live).flatMap(([field, value]) => {
    const step = `f:${field}`;
    const given = at(wanted, field) ?? (field === "volumeMounts" ? [] : undefined);
    if (given === undefined) return standsInTheWay(field, wanted, live, place) ? [[step]] : [];
    return beneath(step, given, value, field, volumes);
  });
}

/**
 * The live fields that would be invalid beside `wanted`, such as a server default or a manual edit. `ours` are the
 * fields that only we own, which the apply removes unless `wanted` has them.
 */
export function obstaclesTo(wanted: Manifest, live: Live, ours: FieldSet): FieldSet {
  const known = unionOf(fieldRecordsOf(live).map(({ fields }) => fields));
  return unionOf(find({ spec: wanted.spec }, { spec: live.spec }, { holder: "", known, ours }).map(setAt));
}
