// When the kinds of Gateway API are ready. None has a `Ready` condition, and each condition has its own generation.

import { at, type Json, listAt, numberAt, textAt } from "../values/json.ts";
import { conditionsOf, findCondition } from "./conditions.ts";
import type { Manifest } from "./object.ts";
import {
  awaitCondition,
  failed,
  PENDING,
  progressing,
  type Readiness,
  ready,
  UNSEEN,
  wordsOf,
  worstOf,
} from "./readiness.ts";

/** Conditions that report a fault when they are true. */
const FAULTS = ["Conflicted", "PartiallyInvalid"];
/** Conditions to wait for. One that is false may only lack a Service or a certificate that the same change adds. */
const AWAITED = ["Accepted", "ResolvedRefs", "Programmed"];

/** Judges the conditions of an object, of a listener, or of a route at one parent. */
function partReadiness(part: Json | undefined, required: string[], { metadata: { generation } }: Manifest): Readiness {
  const conditions = conditionsOf(part).filter(({ type }) => [...AWAITED, ...FAULTS].includes(type));
  const isOld = (condition: Json): boolean =>
    (numberAt(condition, "observedGeneration") ?? Infinity) < (generation ?? 0);
  const current = { conditions: conditions.filter((condition) => !isOld(condition)) };
  const accepted = findCondition(current, "Accepted");
  const fault =
    accepted?.status === "False" && accepted.reason !== PENDING
      ? accepted
      : current.conditions.find(({ type, status }) => FAULTS.includes(type) && status === "True");
  if (fault) return failed(fault.reason ?? "Refused", wordsOf(fault));
  const awaited = AWAITED.filter((type) => required.includes(type) || findCondition(part, type));
  if (conditions.some((condition) => awaited.includes(condition.type) && isOld(condition))) return UNSEEN;
  return worstOf(awaited.map((type) => awaitCondition(current, type)));
}

const within = (place: string, readiness: Readiness): Readiness =>
  readiness.state === "ready" ? readiness : { ...readiness, message: `${place}: ${readiness.message}` };

export const gatewayClassReadiness = (object: Manifest): Readiness =>
  partReadiness(object.status, ["Accepted"], object);

export function gatewayReadiness(gateway: Manifest): Readiness {
  const listeners = listAt(gateway, "status", "listeners").map((listener) =>
    within(`listener ${textAt(listener, "name")}`, partReadiness(listener, [], gateway)),
  );
  return worstOf([partReadiness(gateway.status, ["Accepted", "Programmed"], gateway), ...listeners]);
}

/** Whether a status entry is for this parentRef. Some controllers omit `sectionName` and `port` from the status. */
function isAnswerFor(asked: Json, answered: Json | undefined, namespace: string | undefined): boolean {
  const defaults = { kind: "Gateway", namespace, name: undefined };
  return (
    Object.entries(defaults).every(
      ([field, usual]) => (at(asked, field) ?? usual) === (at(answered, field) ?? usual),
    ) &&
    ["sectionName", "port"].every(
      (field) => [undefined, at(asked, field)].includes(at(answered, field)) || at(asked, field) === undefined,
    )
  );
}

/** A route is ready once every parent in its spec has accepted it. Status entries of former parents are ignored. */
export function routeReadiness(route: Manifest): Readiness {
  const answers = listAt(route, "status", "parents");
  const parts = listAt(route, "spec", "parentRefs").flatMap((parent) => {
    const place = `${textAt(parent, "kind") ?? "Gateway"} ${textAt(parent, "name")}`;
    const own = answers.filter((answer) => isAnswerFor(parent, at(answer, "parentRef"), route.metadata.namespace));
    if (own.length === 0) return [progressing(PENDING, `${place} has not accepted it yet`)];
    return own.map((answer) => within(place, partReadiness(answer, ["Accepted"], route)));
  });
  return worstOf([ready(), ...parts]);
}
