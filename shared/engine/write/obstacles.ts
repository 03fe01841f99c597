// An apply leaves alone what it does not mention. Some such fields make the result invalid, and must go.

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
import { at, entries, isObject, type Json, type JsonObject, objectAt, textAt } from "../../core/values/json.ts";

/** Fields of which an object may have only one, by the name of the field or list that holds the object. */
const ALTERNATIVES: [holder: RegExp, fields: RegExp][] = [
  [/^env$/, /^(value|valueFrom)$/],
  [/^valueFrom$/, /Ref$/],
  [/Probe$|^(postStart|preStop)$/, /^(exec|httpGet|tcpSocket|grpc|sleep)$/],
  [/^volumes$/, /^(?!name$)/],
  [/^volumeMounts$/, /^subPath(Expr)?$/],
  [/^spec$/, /^(minAvailable|maxUnavailable)$/],
];

/** Fields that are valid only while the `type` beside them has this value. */
const NEEDS_TYPE = new Map([
  ["rollingUpdate", "RollingUpdate"],
  ["localhostProfile", "Localhost"],
]);

function standsInTheWay(field: string, wanted: JsonObject, holder: string): boolean {
  const type = textAt(wanted, "type");
  if (NEEDS_TYPE.has(field)) return type !== undefined && type !== NEEDS_TYPE.get(field);
  const [, group] = ALTERNATIVES.find(([name, fields]) => name.test(holder) && fields.test(field)) ?? [];
  return group !== undefined && entries(wanted).some(([name, value]) => value !== null && group.test(name));
}

/** Ports are keyed by number, but their names must differ too, and only a Service's single port may have none. */
function clashes(port: Json, wanted: Json[]): boolean {
  const name = textAt(port, "name");
  const isOfService = at(port, "port") !== undefined;
  const clashesWith = (other: string | undefined): boolean => (name && other ? name === other : isOfService);
  return wanted.some((other) => clashesWith(textAt(other, "name")));
}

function find(wanted: Json | undefined, live: Json | undefined, known: FieldSet, holder: string): string[][] {
  const beneath = (step: string, found: string[][]): string[][] => found.map((steps) => [step, ...steps]);
  if (Array.isArray(wanted) && Array.isArray(live)) {
    return live.flatMap((item) => {
      const step = stepOfItem(known, item);
      if (!step?.startsWith("k:")) return [];
      const ours = wanted.find((other) => hasKey(other, keyAt(step)));
      if (ours) return beneath(step, find(ours, item, objectAt(known, step), holder));
      return holder === "ports" && clashes(item, wanted) ? [[step]] : [];
    });
  }
  if (!isObject(wanted) || !isObject(live)) return [];
  return entries(live).flatMap(([field, value]) => {
    const step = `f:${field}`;
    const ours = at(wanted, field) ?? undefined;
    if (ours === undefined) return standsInTheWay(field, wanted, holder) ? [[step]] : [];
    return beneath(step, find(ours, value, objectAt(known, step), field));
  });
}

/** The live fields that cannot stand beside `wanted`: a server's default, or what someone set by hand. */
export function obstaclesTo(wanted: Manifest, live: Live): FieldSet {
  const known = unionOf(fieldRecordsOf(live).map(({ fields }) => fields));
  return unionOf(find({ spec: wanted.spec }, { spec: live.spec }, known, "").map(setAt));
}
