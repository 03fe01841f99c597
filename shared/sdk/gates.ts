import { type Check, type GateRun, gateSpecSchema, type Reading } from "../core/metrics/gate.ts";
import {
  dueSlot,
  judge,
  NOTE_LIMIT,
  newRun,
  type Pacing,
  recorded,
  scheduled,
  timedOut,
} from "../core/metrics/measurements.ts";
import { fillQuery, type QueryValues } from "../core/metrics/placeholders.ts";
import type { Manifest } from "../core/objects/object.ts";
import { digest, type Json } from "../core/values/json.ts";
import { shorten } from "../core/values/text.ts";
import { durationMs } from "../core/values/time.ts";
import { check, formatFieldErrors } from "../core/values/validation.ts";
import { failureOf } from "./failures.ts";
import type { Member } from "./member.ts";
import type { Outside } from "./outside.ts";
import { type Prometheus, prometheusOf } from "./prometheus.ts";
import { readableNamespaces } from "./prometheus-settings.ts";

/** A reference to a gate. `object` is the gate if it exists, and `place` says where it was looked for. */
export type NamedGate = {
  name: string;
  object: Manifest | undefined;
  place: string;
  /** The namespaces to measure; by default the gate's own. The placeholder `NAMESPACE` is set only if there is one. */
  namespaces?: readonly string[];
};

export type Measuring = {
  gates: readonly NamedGate[];
  /** The gate runs that earlier calls returned. */
  runs: readonly GateRun[] | undefined;
  /** What is being measured, such as a revision and a batch. Runs recorded for another subject are ignored. */
  subject: Json;
  /** The cluster whose Prometheus is asked. */
  member: Member;
  /** Values for query placeholders, in addition to `CLUSTER` and `NAMESPACE`. */
  values: QueryValues;
  /** How long a gate may go without a verdict. */
  timeoutMs: number;
};

type Surroundings = { outside: Outside; now: Date };

/**
 * How long to wait after the pods are ready, so that the query no longer covers the time before. The PromQL parser is
 * large, so it is loaded only when needed.
 */
async function delayOf({ initialDelay }: Pacing, { query }: Check): Promise<number | undefined> {
  if (initialDelay !== undefined) return durationMs(initialDelay);
  return (await import("../core/metrics/look-back.ts")).lookBackMs(query);
}

type Asking = { pacing: Pacing; values: QueryValues; slot: Date; prometheus: Prometheus };

async function read(one: Check, { pacing, values, slot, prometheus }: Asking): Promise<Reading> {
  const { name, min, max } = one;
  const error = (text: string): Reading => ({ name, min, max, result: "Error", message: shorten(text, NOTE_LIMIT) });
  if ((await delayOf(pacing, one)) === undefined)
    return error(
      "the query does not show how long it sees the time before the new pods, so the gate needs an initialDelay",
    );
  const { query, problems } = fillQuery(one.query, values);
  if (problems.length > 0) return error(problems.join("; "));
  return prometheus.instant(query, slot).then(
    (samples) => judge(one, samples),
    (cause) => error(failureOf(cause).message),
  );
}

async function measure(gate: NamedGate, measuring: Measuring, { outside, now }: Surroundings): Promise<GateRun> {
  const { name, object, place, namespaces = [object?.metadata.namespace ?? ""] } = gate;
  const { member, subject, timeoutMs } = measuring;
  const { value: spec, errors } = check(gateSpecSchema, object?.spec, ["spec"]);
  const pacing = spec ?? {};
  const of = digest([subject, spec ?? null], 12);
  const stored = measuring.runs?.find((run) => run.name === name && run.of === of);
  const checks = spec?.checks ?? [];
  let run = stored ?? newRun(name, of, pacing);
  if (run.state === "Measuring" && !run.nextAt) {
    const delays = await Promise.all(checks.map(async (one) => (await delayOf(pacing, one)) ?? 0));
    run = scheduled(run, pacing, Math.max(0, ...delays), now);
  }
  const slot = dueSlot(run, pacing, now);
  if (!slot) return timedOut(run, timeoutMs, now);
  const values = {
    ...measuring.values,
    CLUSTER: member.name,
    ...(namespaces.length === 1 && { NAMESPACE: namespaces[0] }),
  };
  const prometheus = prometheusOf(
    member,
    outside,
    readableNamespaces(member.prometheus, object?.metadata.namespace ?? ""),
  );
  const readings = await Promise.all(checks.map((one) => read(one, { pacing, values, slot, prometheus })));
  const message = errors && shorten(object ? formatFieldErrors(errors) : `it does not exist in ${place}`, NOTE_LIMIT);
  return timedOut({ ...recorded(run, pacing, slot, readings), message }, timeoutMs, now);
}

/** Takes the measurements that are due, and returns the updated runs. If none is due, Prometheus is not queried. */
export function measureGates(measuring: Measuring, surroundings: Surroundings): Promise<GateRun[]> {
  return Promise.all(measuring.gates.map((gate) => measure(gate, measuring, surroundings)));
}
