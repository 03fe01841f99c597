import { QUERY_PLACEHOLDERS } from "../../core/metrics/placeholders.ts";
import { isKind, type Manifest } from "../../core/objects/object.ts";
import { wakelineResource } from "../../core/objects/resources.ts";
import type { Variables } from "../../core/render/placeholders.ts";

export const GATE = wakelineResource("Gate");

/** The variables for rendering an object. A Gate's own placeholders stand for themselves until it is measured. */
export function variablesFor(object: Manifest, variables: Variables): Variables {
  if (!isKind(object, GATE)) return variables;
  return new Map([...QUERY_PLACEHOLDERS.map((name) => [name, `\${${name}?}`] as const), ...variables]);
}
