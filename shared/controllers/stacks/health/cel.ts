import { createContext, Script } from "node:vm";
import { type CelInput, celEnv, isCelError, parse as parseCel, plan } from "@bufbuild/cel";
import { isStatusBehind } from "../../../core/objects/kind-readiness.ts";
import { isKind, type Live, parseApiVersion } from "../../../core/objects/object.ts";
import { failed, PENDING, progressing, type Readiness, ready } from "../../../core/objects/readiness.ts";
import { InputError, messageOf } from "../../../core/values/errors.ts";
import { entries, isObject, type Json } from "../../../core/values/json.ts";
import { shorten } from "../../../core/values/text.ts";
import { PassFailure } from "../../../sdk/failures.ts";
import type { HealthCheck } from "../schema.ts";

// Evaluates the CEL in `spec.healthChecks`. The library is large, so only a Stack that has checks loads this file.

const LIMITS = { nesting: 32, expressionMs: 500, passMs: 5000 };

type Program = (bindings: Record<string, CelInput>) => unknown;

const STEPS = ["inProgress", "failed", "current"] as const;

// Expressions are called through a script, because Node can enforce a timeout only on code that a script runs.
const CALL = new Script("work()");
const context = createContext({});

/** `undefined` if the work took too long. */
function withinTime<T>(work: () => T): { result: T } | undefined {
  context.work = work;
  try {
    return { result: CALL.runInContext(context, { timeout: LIMITS.expressionMs }) };
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ERR_SCRIPT_EXECUTION_TIMEOUT") return undefined;
    throw error;
  } finally {
    context.work = undefined;
  }
}

function nestingOf(text: string): number {
  let [depth, deepest] = [0, 0];
  for (const [bracket] of text.matchAll(/[()[\]{}]/g)) {
    depth += "([{".includes(bracket) ? 1 : -1;
    deepest = Math.max(deepest, depth);
  }
  return deepest;
}

function compile(text: string, place: string): Program {
  if (nestingOf(text) > LIMITS.nesting)
    throw new InputError(`${place}: nesting is limited to ${LIMITS.nesting} levels`);
  const environment = celEnv();
  let compiled: { result: Program } | undefined;
  try {
    compiled = withinTime(() => plan(environment, parseCel(text)));
  } catch (error) {
    throw new InputError(`${place}: not valid CEL: ${shorten(messageOf(error), 300)}`);
  }
  // A busy instance can also cause this timeout, so the failure is retried.
  if (!compiled)
    throw new PassFailure({
      reason: "InvalidInput",
      message: `${place}: reading it passed the limit of ${LIMITS.expressionMs} ms`,
      stalled: true,
    });
  return compiled.result;
}

/** Converts whole numbers to CEL integers, as Kubernetes does. CEL tells integers from doubles, and JSON does not. */
function toCel(value: Json): CelInput {
  if (Array.isArray(value)) return value.map(toCel);
  if (isObject(value)) return new Map(entries(value).map(([key, item]) => [key, toCel(item)]));
  return Number.isSafeInteger(value) ? BigInt(value as number) : value;
}

/** Returns a function that gives an object's health, or `undefined` if no check covers its kind. Throws on bad CEL. */
export function compileChecks(
  checks: readonly HealthCheck[],
): (live: Live, confidential: boolean) => Readiness | undefined {
  const compiled = checks.map((check, index) => ({
    type: { group: parseApiVersion(check.apiVersion).group, kind: check.kind },
    steps: STEPS.flatMap((step) => {
      const [text, place] = [check[step], `spec.healthChecks[${index}].${step}`];
      return text === undefined ? [] : [{ step, place, program: compile(text, place) }];
    }),
  }));
  let spentMs = 0;
  return (live, confidential) => {
    const { steps } = compiled.find(({ type }) => isKind(live, type)) ?? {};
    if (!steps || live.metadata.deletionTimestamp) return undefined;
    if (isStatusBehind(live)) return progressing(PENDING, "its controller has not seen the change yet");
    const bindings = Object.fromEntries(entries(live).map(([field, value]) => [field, toCel(value)]));
    for (const { step, place, program } of steps) {
      const startedAt = performance.now();
      const answer = spentMs < LIMITS.passMs ? withinTime(() => program(bindings)) : undefined;
      spentMs += performance.now() - startedAt;
      if (!answer)
        return failed(
          "HealthCheck",
          `${place} passed the time limit of ${LIMITS.expressionMs} ms, or ${LIMITS.passMs} ms for all checks`,
        );
      const { result } = answer;
      // An error usually means that the status is not there yet. Hide its text for a secret object: it can quote a
      // value.
      if (isCelError(result))
        return progressing(
          "HealthCheck",
          `${place} cannot be evaluated${confidential ? "" : `: ${shorten(result.message, 200)}`}`,
        );
      if (typeof result !== "boolean") return failed("HealthCheck", `${place} must give true or false`);
      if (result)
        return step === "current"
          ? ready()
          : (step === "failed" ? failed : progressing)("HealthCheck", `${place} is true`);
    }
    return progressing("HealthCheck", `${steps.at(-1)?.place} is false`);
  };
}
