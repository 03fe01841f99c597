import { withoutStatus } from "../../core/objects/bookkeeping.ts";
import { formatKey, formatKind, type Key, keyFor, keyOf, type Labels, type Live } from "../../core/objects/object.ts";
import { selects } from "../../core/objects/selector.ts";
import { digest } from "../../core/values/json.ts";
import type { Interest, Watch } from "../../sdk/module.ts";

/** All that the forwarder remembers of an object. */
export type Trace = { digest: string; labels?: Labels; concerns: Key[] };

/** `undefined` if the object is of no concern to the watch. */
export function traceOf(object: Live, watch: Watch): Trace | undefined {
  const read = watch.reads
    ? watch.reads(object)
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

const bucketOf = (key: Interest): string => `${formatKind(key)}/${key.namespace ?? ""}/${key.name ?? ""}`;

/** Knows one module's subjects and their interests, and so whom a change must wake. */
export class Router {
  private readonly subjects = new Map<string, { key: Key; interests: Interest[] }>();
  private readonly buckets = new Map<string, Set<string>>();

  /** Returns whether the subject is new or its interests have changed. */
  setSubject(subject: Live, interests: Interest[]): boolean {
    const key = keyOf(subject);
    const id = formatKey(key);
    if (JSON.stringify(this.subjects.get(id)?.interests) === JSON.stringify(interests)) return false;
    this.removeSubject(key);
    this.subjects.set(id, { key, interests });
    for (const bucket of interests.map(bucketOf))
      this.buckets.set(bucket, (this.buckets.get(bucket) ?? new Set()).add(id));
    return true;
  }

  removeSubject(key: Key): void {
    const id = formatKey(key);
    for (const bucket of this.subjects.get(id)?.interests.map(bucketOf) ?? []) {
      this.buckets.get(bucket)?.delete(id);
      if (this.buckets.get(bucket)?.size === 0) this.buckets.delete(bucket);
    }
    this.subjects.delete(id);
  }

  allSubjects(): Key[] {
    return [...this.subjects.values()].map(({ key }) => key);
  }

  /** A subject that is not known yet is left out: its own event is still to come, and wakes it. */
  wokenBy(key: Key, { labels, concerns }: Trace): Key[] {
    const ids = [key, ...concerns].flatMap((named) => [
      formatKey(named),
      ...this.interestedIn(named, named === key ? labels : undefined),
    ]);
    return ids.flatMap((id) => this.subjects.get(id)?.key ?? []);
  }

  private interestedIn(key: Key, labels: Labels | undefined): string[] {
    const { namespace, name } = key;
    const scopes = [
      keyFor(key, namespace, name),
      keyFor(key, namespace, ""),
      keyFor(key, "", name),
      keyFor(key, "", ""),
    ];
    return [...new Set(scopes.map(bucketOf))].flatMap((bucket) => {
      const matches = (interest: Interest): boolean =>
        bucketOf(interest) === bucket && selects(interest.selector ?? {}, labels);
      return [...(this.buckets.get(bucket) ?? [])].filter((id) => this.subjects.get(id)?.interests.some(matches));
    });
  }
}
