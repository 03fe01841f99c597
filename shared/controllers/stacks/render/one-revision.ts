import { annotationOf, describe, type Live } from "../../../core/objects/object.ts";
import { stampOf } from "../../../core/objects/rollout-metadata.ts";
import type { Fetched } from "../../../sdk/sources.ts";
import { Waiting } from "../names.ts";

/** An annotation on each source that `wakeline package stack` makes: `<name>/<digest>/<number of sources>`. */
export const PACKAGE_RELEASE = "wakeline.dev/package-release";

// Waits for a half-finished update. A bundle changes in one write, but ConfigMaps and Secrets change one by one.

const mixed = (message: string): Waiting => new Waiting("MixedRevisions", message);

/** Returns the sources to render. Throws unless they, the Stack and its `others` inputs are all of one revision. */
export function ofOneRevision<T extends Fetched>(stack: Live, fetched: T[], others: Live[] = []): T[] {
  const current = new Map<string, { revision: string; object: Live }>();
  for (const object of [stack, ...fetched.flatMap(({ holders }) => holders), ...others]) {
    const stamp = stampOf(object);
    if (!stamp || stamp.leftBehind) continue;
    const first = current.get(stamp.rollout) ?? { revision: stamp.revision, object };
    current.set(stamp.rollout, first);
    if (first.revision === stamp.revision) continue;
    throw mixed(
      `waiting for FleetRollout ${stamp.rollout}: ${describe(first.object)} has revision ${first.revision}, and ${describe(object)} has ${stamp.revision}`,
    );
  }
  // Leave out sources of earlier revisions. A rollout may not have deleted them, so a selector still matches them.
  const isCurrent = (holder: Live): boolean => {
    const stamp = stampOf(holder);
    return !stamp || stamp.revision === (current.get(stamp.rollout)?.revision ?? stamp.revision);
  };
  return fetched.map((item) =>
    (item.source.configMap ?? item.source.secret)?.selector
      ? { ...item, holders: item.holders.filter(isCurrent) }
      : item,
  );
}

/**
 * Waits until each package's sources are complete. An object may move between them, and half a release would prune it.
 */
export function checkWholePackages(fetched: Fetched[]): void {
  const releases = fetched
    .flatMap(({ holders }) => holders)
    .flatMap((live) => annotationOf(live, PACKAGE_RELEASE) ?? []);
  for (const release of new Set(releases)) {
    const [name, , count] = release.split("/");
    const present = releases.filter((other) => other === release).length;
    const isMixed = releases.some((other) => other !== release && other.startsWith(`${name}/`));
    if (!isMixed && present >= Number(count)) continue;
    const cause = isMixed
      ? "its sources are of different releases"
      : `the Stack has ${present} of its ${count} sources`;
    throw mixed(`waiting for the rest of package ${name}: ${cause}`);
  }
}
