import { withoutStatus } from "../../core/objects/bookkeeping.ts";
import { formatKey, formatKind, type Key, keyFor, keyOf, type Labels, type Live } from "../../core/objects/object.ts";
import { selects } from "../../core/objects/selector.ts";
import { digest } from "../../core/values/json.ts";
import type { Pass } from "../../sdk/contract.ts";
import type { Interest, Watch } from "../../sdk/module.ts";
import { scopeName } from "./stream.ts";

/** A trace is all that the forwarder remembers of an object. `digest` covers the part that the watch reads. */
export type Trace = { digest: string; labels?: Labels; concerns: Key[] };

/** Returns `undefined` if the watch ignores the object. */
export function traceOf(object: Live, watch: Watch, readinessOf: Pass["readinessOf"]): Trace | undefined {
  const read = watch.reads
    ? watch.reads(object, readinessOf)
    : watch.metadataOnly
      ? object.metadata.resourceVersion
      : withoutStatus(object);
  if (read === undefined) return undefined;
  const { uid, labels } = object.metadata;
  const concerns = watch.concerns?.(object) ?? [];
  return {
    digest: digest(
      [uid, read, labels, concerns].map((part) => part ?? null),
      16,
    ),
    labels,
    concerns,
  };
}

/** The index key of an interest. It includes one required label, so that a change need not test every subject. */
function bucketOf({ selector, ...scope }: Interest): string {
  const [label = []] = Object.entries(selector?.matchLabels ?? {});
  return `${formatKind(scope)}/${scope.namespace ?? ""}/${scope.name ?? ""}/${label.join("=")}`;
}

/** Identifies a watch that an interest requests. */
export const watchName = (watch: Watch): string => `${scopeName(watch)} ${watch.variant}`;

/**
 * An interest as the router stores it. `via` is only the name of its watch, since the watch retains far more memory.
 */
type Filed = Omit<Interest, "watch" | "isEarly"> & { via?: string };

const identify = (interest: Filed): string =>
  `${bucketOf(interest)} ${JSON.stringify(interest.selector)} ${interest.via}`;

/** Indexes one controller's subjects by their interests, to find which subjects a change must wake. */
export class Router {
  private readonly subjects = new Map<string, { key: Key; interests: Filed[] }>();
  private readonly buckets = new Map<string, Set<string>>();

  /**
   * Registers a subject. If it is new or has a new interest, it may have missed changes. The result then says how soon
   * to reconcile it.
   */
  setSubject(subject: Live, interests: Interest[]): "now" | "soon" | undefined {
    const key = keyOf(subject);
    const id = formatKey(key);
    const earlier = this.subjects.get(id);
    const known = new Set(earlier?.interests.map(identify));
    this.removeSubject(key);
    const kept = interests.map(
      ({ group, kind, namespace, name, selector, watch }): Filed => ({
        group,
        kind,
        namespace,
        name,
        selector,
        via: watch && watchName(watch),
      }),
    );
    this.subjects.set(id, { key, interests: kept });
    for (const bucket of kept.map(bucketOf)) this.buckets.set(bucket, (this.buckets.get(bucket) ?? new Set()).add(id));
    const gained = interests.filter((_, index) => !known.has(identify(kept[index] as Filed)));
    if (!earlier || gained.some(({ isEarly }) => !isEarly)) return "now";
    return gained.length > 0 ? "soon" : undefined;
  }

  /** Returns whether the subject was known. */
  removeSubject(key: Key): boolean {
    const id = formatKey(key);
    for (const bucket of this.subjects.get(id)?.interests.map(bucketOf) ?? []) {
      this.buckets.get(bucket)?.delete(id);
      if (this.buckets.get(bucket)?.size === 0) this.buckets.delete(bucket);
    }
    return this.subjects.delete(id);
  }

  knows(key: Key): boolean {
    return this.subjects.has(formatKey(key));
  }

  allSubjects(): Key[] {
    return [...this.subjects.values()].map(({ key }) => key);
  }

  /**
   * The subjects to wake when an object changes. Unknown subjects are left out, since their own event is still to come.
   *
   * `isSubject` means that the object is itself a subject, and is woken too. `via` names the watch that saw the change.
   * An interest that has its own watch ignores other watches, because they may report changes that its own filters out.
   */
  wokenBy(key: Key, { labels, concerns }: Trace, isSubject: boolean, via?: string): Key[] {
    const ids = [
      ...(isSubject ? [formatKey(key)] : []),
      ...this.interestedIn(key, labels, via),
      ...concerns.flatMap((named) => [formatKey(named), ...this.interestedIn(named, undefined, undefined)]),
    ];
    return ids.flatMap((id) => this.subjects.get(id)?.key ?? []);
  }

  private interestedIn(key: Key, labels: Labels | undefined, via: string | undefined): string[] {
    const scopes = [key.namespace, ""].flatMap((namespace) =>
      [key.name, ""].map((name) => keyFor(key, namespace, name)),
    );
    const endings = ["", ...Object.entries(labels ?? {}).map((label) => label.join("="))];
    const buckets = [...new Set(scopes.map(bucketOf))].flatMap((scope) => endings.map((ending) => scope + ending));
    return buckets.flatMap((bucket) => {
      const matches = (interest: Filed): boolean =>
        bucketOf(interest) === bucket &&
        (via === undefined || (interest.via ?? via) === via) &&
        selects(interest.selector ?? {}, labels);
      return [...(this.buckets.get(bucket) ?? [])].filter((id) => this.subjects.get(id)?.interests.some(matches));
    });
  }
}
