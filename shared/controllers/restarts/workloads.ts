import { formatKey, idOf, type Live } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import type { Reader } from "../../sdk/contract.ts";
import { type WorkloadName, workloadKey } from "./selection.ts";

/** A reconcile usually needs only the rolling workload and the next one. Beyond this many reads, a list is cheaper. */
const MOST_SINGLE_READS = 4;

/** The one namespace that these are in, or `undefined` if they are in several. */
export function commonNamespace(targets: readonly WorkloadName[]): string | undefined {
  const [only, ...more] = new Set(targets.map(({ namespace }) => namespace));
  return more.length > 0 ? undefined : only;
}

/** Reads a Restart's workloads on demand for one reconcile, and caches them. The number of requests is bounded. */
export class Workloads {
  private readonly singles = new Map<string, Promise<Live | undefined>>();
  private readonly lists = new Map<string, Promise<Map<string, Live>>>();
  private readonly namespace: string | undefined;

  constructor(
    private readonly reader: Reader,
    targets: readonly WorkloadName[],
  ) {
    this.namespace = commonNamespace(targets);
  }

  async get(target: WorkloadName): Promise<Live | undefined> {
    const key = workloadKey(target);
    const id = formatKey(key);
    if (!this.singles.has(id) && this.singles.size < MOST_SINGLE_READS) this.singles.set(id, this.reader.get(key));
    if (this.singles.has(id)) return this.singles.get(id);
    if (!this.lists.has(target.kind)) this.lists.set(target.kind, this.list(target.kind));
    return (await this.lists.get(target.kind))?.get(id);
  }

  private async list(kind: WorkloadName["kind"]): Promise<Map<string, Live>> {
    const all = await this.reader.list({ ...kinds[kind], namespace: this.namespace });
    return new Map(all.map((live) => [idOf(live), live]));
  }
}
