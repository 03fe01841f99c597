import { sourceEntriesOf } from "../controllers/fleet/names.ts";
import { SOURCE } from "../controllers/sources/names.ts";
import { formatKey, idOf, isKind, type Manifest } from "../core/objects/object.ts";
import { selects } from "../core/objects/selector.ts";
import { sourceInterests } from "../sdk/source-interests.ts";
import { sourcesOf } from "./rollout-result.ts";

function reads(subject: Manifest, object: Manifest): boolean {
  if (isKind(object, SOURCE)) return sourcesOf(subject).map(formatKey).includes(idOf(object));
  const { namespace, name, labels } = object.metadata;
  return sourceInterests(subject, sourceEntriesOf(subject)).some(
    (interest) =>
      isKind(object, interest) &&
      interest.namespace === namespace &&
      (interest.name ?? name) === name &&
      selects(interest.selector ?? {}, labels),
  );
}

/** The rollouts and Stacks in `subjects` that have any of `objects` among their sources. */
export const readersOf = <T extends Manifest>(objects: Manifest[], subjects: T[]): T[] =>
  subjects.filter((subject) => objects.some((object) => reads(subject, object)));
