import { mergePatch } from "../../core/merge/merge-patch.ts";
import { annotationOf, type Manifest } from "../../core/objects/object.ts";
import { RESTART_ANNOTATIONS } from "../../core/objects/well-known.ts";
import { digest, type JsonObject } from "../../core/values/json.ts";
import { EARLIER_TEMPLATES, templateOf } from "./names.ts";

// A labelled workload remembers the templates that it ran before, so that a release can tell an undo from a change.

/** The same number of revisions as a Deployment keeps by default. */
const MOST_REMEMBERED = 10;

export function templateBesideRestarts(workload: Manifest): JsonObject {
  const annotations = Object.fromEntries(RESTART_ANNOTATIONS.map((name) => [name, null]));
  return mergePatch(templateOf(workload), { metadata: { annotations } });
}

const digestOf = (workload: Manifest): string => digest(templateBesideRestarts(workload), 10);

const earlierOf = (workload: Manifest): string[] =>
  (annotationOf(workload, EARLIER_TEMPLATES) ?? "").split(",").filter(Boolean);

export const isUndo = (workload: Manifest): boolean => earlierOf(workload).includes(digestOf(workload));

/**
 * The annotation's value once the current template is promoted. An undo drops the templates that came after its target,
 * so they count as new if they are applied again.
 */
export function earlierTemplates(workload: Manifest, stable: JsonObject | undefined): string | null {
  const [earlier, present] = [earlierOf(workload), digestOf(workload)];
  const left = stable ? [digestOf({ ...workload, spec: { template: stable } })] : [];
  const all = [...earlier, ...left];
  const kept = all.includes(present) ? all.slice(0, all.indexOf(present)) : all;
  return kept.slice(-MOST_REMEMBERED).join() || null;
}
