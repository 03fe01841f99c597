import { annotationOf, isKind, type Manifest, objectNameSchema } from "../../../core/objects/object.ts";
import { kinds } from "../../../core/objects/resources.ts";
import { parseDurationMs } from "../../../core/values/time.ts";
import type { Checked, FieldError } from "../../../core/values/validation.ts";
import { BATCH_PREVIEW, BATCH_ROUTE, BATCH_SETTLE, BATCH_TRAFFIC, TRAFFIC_ANNOTATIONS } from "../names.ts";
import { invalid, readBatches } from "../pace.ts";
import type { Preview } from "./rules.ts";

// The annotations that say how traffic reaches a labelled workload's new pods. Its release has a copy of them.

/** The traffic settings from those annotations. `shares` are percentages, one for each batch. */
export type Wishes = { routes: string[]; shares: number[]; preview: Preview | undefined; settleMs: number };

export const DEFAULT_SETTLE_MS = 10_000;
const MOST_ROUTES = 16;

/** A header's name and value, as far as a route can match them. */
const HEADER = /^([A-Za-z0-9!#$%&'*+\-.^_`|~]{1,256})\s*=\s*([!-~][ -~]{0,255})$/;

const partsOf = (text: string): string[] => text.split(",").map((part) => part.trim());

function routeProblem(routes: string[]): string | undefined {
  if (routes.length > MOST_ROUTES) return `Too many: must have at most ${MOST_ROUTES} routes`;
  const wrong = routes.find((name) => !objectNameSchema.safeParse(name).success);
  return wrong === undefined
    ? undefined
    : `Invalid value: ${JSON.stringify(wrong)}: must name an HTTPRoute or GRPCRoute in this namespace`;
}

function shareProblem(parts: string[], batchCount: number | undefined): string | undefined {
  if (parts.join() === "") return 'Required value: a share for each batch, such as "5%,50%,100%"';
  if (batchCount !== undefined && parts.length !== batchCount)
    return `Invalid value: must have one share for each batch, and has ${parts.length} for ${batchCount}`;
  const wrong = parts.find((part) => !/^(100|\d{1,2})%$/.test(part));
  if (wrong !== undefined) return `Invalid value: ${JSON.stringify(wrong)}: must be a whole percentage from 0% to 100%`;
  const fallen = parts.find((part, index) => Number.parseInt(part, 10) < Number.parseInt(parts[index - 1] ?? "0", 10));
  return fallen && `Invalid value: "${fallen}": must not be below the share before it`;
}

/** The value is `undefined` if no traffic is to be moved. */
export function readWishes(object: Manifest, batchCount: number | undefined): Checked<Wishes | undefined> {
  const named = annotationOf(object, BATCH_ROUTE);
  if (named === undefined) {
    const idle = TRAFFIC_ANNOTATIONS.find((name) => annotationOf(object, name) !== undefined);
    return idle ? { errors: [invalid(BATCH_ROUTE, `Required value: the route, for ${idle}`)] } : { value: undefined };
  }
  const [routes, parts] = [[...new Set(partsOf(named))], partsOf(annotationOf(object, BATCH_TRAFFIC) ?? "")];
  const [header, settle] = [annotationOf(object, BATCH_PREVIEW), annotationOf(object, BATCH_SETTLE)];
  const [, name, value] = HEADER.exec(header?.trim() ?? "") ?? [];
  const preview = name && value ? { name: name.toLowerCase(), value } : undefined;
  const settleMs = settle === undefined ? DEFAULT_SETTLE_MS : parseDurationMs(settle);
  const problems = {
    [BATCH_ROUTE]: routeProblem(routes),
    [BATCH_TRAFFIC]: shareProblem(parts, batchCount),
    [BATCH_PREVIEW]:
      header !== undefined &&
      !preview &&
      'Invalid value: must be a header and its value, such as "x-canary=yes", of at most 256 characters each',
    [BATCH_SETTLE]: settleMs === undefined && "Invalid value: must be a duration such as 10s",
  };
  const errors = Object.entries(problems).flatMap(([annotation, text]) => (text ? [invalid(annotation, text)] : []));
  if (errors.length > 0 || settleMs === undefined) return { errors };
  return { value: { routes, shares: parts.map((part) => Number.parseInt(part, 10)), preview, settleMs } };
}

export function trafficErrors(workload: Manifest): FieldError[] {
  const { value, errors = [] } = readWishes(workload, readBatches(workload).value?.length);
  // Only a Deployment qualifies. Other kinds remove an old pod for each new one, so their stable pods could not carry
  // all the traffic.
  return value && !isKind(workload, kinds.Deployment)
    ? [invalid(BATCH_ROUTE, "Forbidden: only a Deployment can be released by share of traffic")]
    : errors;
}
