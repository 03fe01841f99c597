// Finds mistakes that a cluster accepts, but that switch off what their author meant. `render` and `diff` warn of them.

import { GATE } from "../controllers/gates/names.ts";
import { BATCHES, isBatched, RELEASE_LABEL } from "../controllers/releases/names.ts";
import { readGating } from "../controllers/releases/pace.ts";
import { matchesAnnotation } from "../core/objects/bookkeeping.ts";
import { annotationOf, describe, keyFor, type Manifest } from "../core/objects/object.ts";
import { isRollingWorkload } from "../core/objects/workload.ts";
import type { Reader } from "../sdk/contract.ts";
import { unlessForbidden } from "../sdk/failures.ts";
import { inParallel } from "../sdk/parallel.ts";
import { ANNOTATIONS } from "./known-annotations.ts";

const PREFIX = "wakeline.dev/";

const KNOWN = Object.values(ANNOTATIONS).flatMap((meanings) =>
  Object.keys(meanings).flatMap((names) => names.split(", ").map((name) => PREFIX + name)),
);

function unknownNames({ metadata: { labels, annotations } }: Manifest): string[] {
  return Object.keys({ ...labels, ...annotations })
    .filter((name) => name.startsWith(PREFIX) && !KNOWN.some((known) => matchesAnnotation(name, known)))
    .map((name) => `${name} is no annotation or label that wakeline knows, so it has no effect`);
}

async function releaseMistakes(workload: Manifest, cluster: Reader): Promise<string[]> {
  if (!isRollingWorkload(workload)) return [];
  if (!isBatched(workload))
    return annotationOf(workload, BATCHES)
      ? [`${BATCHES} has no effect without the label ${RELEASE_LABEL}: batched`]
      : [];
  const missing = await inParallel(readGating(workload).value?.gates ?? [], async (name) => {
    const isAbsent = cluster.get(keyFor(GATE, workload.metadata.namespace, name)).then((gate) => !gate);
    return (await unlessForbidden(isAbsent))
      ? [`the Gate ${name} was not found, and each release waits until it exists`]
      : [];
  });
  return missing.flat();
}

/** `cluster` must already hold the objects that come with these. */
export async function misspellingsIn(objects: readonly Manifest[], cluster: Reader): Promise<string[]> {
  const found = await inParallel(objects, async (object) =>
    [...unknownNames(object), ...(await releaseMistakes(object, cluster))].map(
      (text) => `${describe(object)}: ${text}`,
    ),
  );
  return found.flat();
}
