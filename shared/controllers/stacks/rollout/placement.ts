import * as z from "zod";
import type { Labels, Manifest } from "../../../core/objects/object.ts";
import { jsonAnnotation } from "../../../core/objects/records.ts";
import { PLACEMENT, stampOf } from "../../../core/objects/rollout-metadata.ts";
import { type Selector, selectorSchema, selects, selectsEverything } from "../../../core/objects/selector.ts";
import { canonical } from "../../../core/values/json.ts";

// A cluster's labels choose a Stack's overrides, and also whether the cluster is in a rollout. So a misspelt label would
// take it out of the rollout and strip its overrides too, pruning whatever they had added. The Stack may see the label
// before the hub does. So the hub leaves a placement on it: the cluster's labels, and the selectors that they met.

const placementSchema = z.object({
  labels: z.record(z.string(), z.string()),
  rollout: selectorSchema,
  waves: z.array(selectorSchema),
});
type Placement = z.infer<typeof placementSchema>;

type Selecting = { clusterSelector?: Selector };

const admits = ({ rollout, waves }: Placement, labels: Labels): boolean =>
  selects(rollout, labels) && waves.some((selector) => selects(selector, labels));

/**
 * The annotation's value, which is empty if no label could take a cluster out of the rollout. It is `undefined` if
 * `labels` already do, as the hub still visits a cluster while no wave has any. The earlier value must then stay.
 */
export function placementOf(labels: Labels, spec: Selecting & { waves?: Selecting[] }): string | undefined {
  const { clusterSelector: rollout = {}, waves: given = [{}] } = spec;
  const waves = given.map(({ clusterSelector = {} }) => clusterSelector);
  const placement = { labels, rollout, waves: waves.some(selectsEverything) ? [{}] : waves };
  if (!admits(placement, labels)) return undefined;
  return [rollout, ...placement.waves].every(selectsEverything) ? "" : canonical(placement);
}

/** The labels that still choose the Stack's overrides, if the `present` ones have taken its cluster out of the rollout. */
export function formerLabels(stack: Manifest, present: Labels): Labels | undefined {
  const placement = stampOf(stack) && jsonAnnotation(placementSchema, stack, PLACEMENT);
  return placement && !admits(placement, present) ? placement.labels : undefined;
}

export const FORMER_LABELS_NOTE = `the cluster's labels no longer match its rollout, so the former ones choose the overrides; remove the annotation ${PLACEMENT} to end that`;
