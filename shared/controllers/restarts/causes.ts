// Why a Restart exists, as its owner and its annotations tell.

import { annotationOf, controllerOf, type Manifest } from "../../core/objects/object.ts";
import { stampOf } from "../../core/objects/rollout-metadata.ts";
import { shorten } from "../../core/values/text.ts";
import { CAUSES, RELOAD } from "../reloads/names.ts";
import { owningStack } from "../stacks/names.ts";
import { CAUSE, KEEPS_WINDOWS, RESTART_SCHEDULE, SKIPS_WINDOWS } from "./names.ts";

export const isReload = (restart: Manifest): boolean => controllerOf(restart)?.kind === RELOAD.kind;

/**
 * Whether the fleet file's windows apply. They do not for a Restart that a person or a change of manifests asks for.
 */
export function keepsFleetWindows(restart: Manifest): boolean {
  const isAutomatic = isReload(restart) || controllerOf(restart)?.kind === RESTART_SCHEDULE.kind;
  return (isAutomatic || annotationOf(restart, KEEPS_WINDOWS) === "true") && !annotationOf(restart, SKIPS_WINDOWS);
}

export function causeOf(restart: Manifest): string {
  const [owner, stack, rollout] = [controllerOf(restart), owningStack(restart), stampOf(restart)?.rollout];
  if (isReload(restart)) return shorten(`a reload for ${annotationOf(restart, CAUSES)}`, 256);
  if (owner) return `${owner.kind} ${restart.metadata.namespace}/${owner.name}`;
  if (stack) return `Stack ${stack.namespace}/${stack.name}`;
  return rollout ? `FleetRollout ${rollout}` : shorten(annotationOf(restart, CAUSE) ?? "by hand", 256);
}
