import { formatKey, formatKind, idOf, type Live, type Ref } from "../../core/objects/object.ts";
import type { Query, Reader } from "../../sdk/contract.ts";
import { StaleRead } from "../../sdk/failures.ts";

type Input = {
  name: string;
  /** The step at which the latest read or confirmation began. */
  readAt: number;
  /** Settles when the latest reread has been compared. It rejects if the input has changed. */
  confirmed?: Promise<void>;
  versions: Map<string, string>;
  reread: () => Promise<Live[]>;
};

const versionOf = ({ metadata }: Live): string => `${metadata.uid}/${metadata.resourceVersion}`;
const present = (live: Live | undefined): Live[] => (live ? [live] : []);

/**
 * Stops a slow reconcile from overwriting newer work with something that it derived from old inputs.
 *
 * Suppose that we read an input, a newer reconcile updates the target, and we then read the target. The target's
 * `resourceVersion` is current, so the server would accept our stale write. To prevent this, each input must be seen
 * unchanged at some moment after the target was read. A counter, `step`, orders the reads and writes.
 */
export class Fence {
  /** Every object that was read as an input. */
  readonly objects: Live[] = [];
  private step = 0;
  private readonly inputs: Input[] = [];
  private readonly targetReadAt = new WeakMap<Live, number>();
  private lastReadAt = 0;
  private lastReadBeganAt = 0;
  private readonly written = new Set<string>();

  /** Wraps the read of objects that may be written later, and records the step at which they were read. */
  async observe<T extends Live | Live[] | undefined>(read: Promise<T>): Promise<T> {
    this.lastReadBeganAt = ++this.step;
    const result = await read;
    this.lastReadAt = ++this.step;
    for (const live of [result].flat()) if (live) this.targetReadAt.set(live, this.lastReadAt);
    return result;
  }

  /** Wraps a reader so that its results count as inputs, which `confirm` checks before each write. */
  track(reader: Reader): Reader {
    const input = async (name: string, read: (metadataOnly?: true) => Promise<Live[]>): Promise<Live[]> => {
      const reading = this.observe(read());
      const readAt = this.lastReadBeganAt;
      const objects = await reading;
      const versions = new Map(objects.map((live) => [idOf(live), versionOf(live)]));
      for (const live of objects) this.objects.push(live);
      this.inputs.push({ name, readAt, versions, reread: () => read(true) });
      return objects;
    };
    return {
      get: async (ref: Ref, options) => {
        const read = (metadataOnly?: true) => reader.get(ref, metadataOnly ? { metadataOnly } : options).then(present);
        return (await input(formatKey(ref), read))[0];
      },
      list: (query: Query) =>
        input(formatKind(query), (metadataOnly) => reader.list(metadataOnly ? { ...query, metadataOnly } : query)),
    };
  }

  /** Throws `StaleRead` if an input has changed. Concurrent writes share one round of reads. */
  async confirm(target: Live | undefined): Promise<void> {
    // For a create, use the start of the last read. A create has no version precondition, so a recheck after a slow
    // read would protect no better than it does against a slow write.
    const targetReadAt = target ? (this.targetReadAt.get(target) ?? this.lastReadAt) : this.lastReadBeganAt;
    // An input that is the target itself needs no reread, since the write's preconditions check it.
    const isTarget = ({ name, versions }: Input): boolean =>
      target !== undefined && name === idOf(target) && versions.get(name) === versionOf(target);
    const others = this.inputs.filter((input) => !isTarget(input));
    for (const input of others.filter(({ readAt }) => readAt < targetReadAt)) {
      input.readAt = ++this.step;
      input.confirmed = input.reread().then((objects) => this.judge(input, objects));
    }
    await Promise.all(others.map(({ confirmed }) => confirmed));
  }

  /**
   * Announces our own write, so that it does not make an input look stale. Call it before sending, since rereads run
   * concurrently. Returns the step to pass to `wrote`.
   */
  willWrite(id: string): number {
    this.written.add(id);
    return ++this.step;
  }

  /** Records the result of a write. The result can be written again, and counts as read when `before` was. */
  wrote(before: Live | undefined, result: Live, sentAt: number): void {
    this.targetReadAt.set(result, (before && this.targetReadAt.get(before)) ?? this.lastReadAt);
    if (!before) return;
    const id = idOf(result);
    for (const input of this.inputs.filter(({ versions }) => versions.get(id) === versionOf(before))) {
      input.versions.set(id, versionOf(result));
      // The server checked the write's preconditions, which proves as much as a read sent at that step.
      if (input.name === id) input.readAt = Math.max(input.readAt, sentAt);
    }
    this.written.delete(id);
  }

  private judge({ name, versions }: Input, objects: Live[]): void {
    const current = new Map(objects.map((live) => [idOf(live), versionOf(live)]));
    const changed = [...versions.keys(), ...current.keys()].some(
      (id) => !this.written.has(id) && versions.get(id) !== current.get(id),
    );
    if (changed) throw new StaleRead(`${name} changed during the pass`);
  }
}
