import { applyOver } from "../../core/merge/apply.ts";
import { mergePatch } from "../../core/merge/merge-patch.ts";
import {
  formatKey,
  type GroupKind,
  idOf,
  isKind,
  keyOf,
  type Live,
  type Manifest,
  type Ref,
  refOf,
  sameKind,
} from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { selects } from "../../core/objects/selector.ts";
import { type Capabilities, withKindsOf } from "../../core/render/capabilities.ts";
import type { Reply, Store } from "../../engine/write/store.ts";
import type { Change, GetOptions, Query } from "../../sdk/contract.ts";

/** An object before and after the recorded writes. `undefined` means that it does not exist. */
export type Difference = {
  before: Live | undefined;
  after: Live | undefined;
  confidential: boolean;
  /** How `before` was deleted, if it was. If `after` is also set, the object was replaced instead of updated. */
  deletion?: "Background" | "Foreground" | "Orphan";
};

/** A live cluster with writes laid over it in memory. The cluster itself gets only reads and dry runs. */
export class OverlayStore implements Store {
  constructor(
    private readonly real: Store,
    readonly recorded = { differences: new Map<string, Difference>(), writes: 0 },
  ) {}

  actingAs(user: string): Store {
    return new OverlayStore(this.real.actingAs(user), this.recorded);
  }

  resolve(type: GroupKind & { version?: string }): ReturnType<Store["resolve"]> {
    return this.real.resolve(type);
  }

  async capabilities(): Promise<Capabilities> {
    const added = [...this.recorded.differences.values()].flatMap(({ after }) => after ?? []);
    return withKindsOf(added, await this.real.capabilities());
  }

  async get(ref: Ref, options?: GetOptions): Promise<Live | undefined> {
    const difference = options?.subresource ? undefined : this.recorded.differences.get(formatKey(ref));
    return difference ? difference.after : this.real.get(ref, options);
  }

  async list(query: Query): Promise<Live[]> {
    const { differences } = this.recorded;
    const untouched = (await this.real.list(query)).filter((live) => !differences.has(idOf(live)));
    const matches = (live: Live): boolean =>
      sameKind(keyOf(live), query) &&
      (!query.namespace || live.metadata.namespace === query.namespace) &&
      selects(query.selector ?? {}, live.metadata.labels);
    return [...untouched, ...[...differences.values()].flatMap(({ after }) => after ?? []).filter(matches)];
  }

  async send(change: Change & { manager: string }): Promise<Reply> {
    if (change.dryRun) return this.real.send(change);
    if (change.do === "create" && isKind(change.object, kinds.Event)) return { ok: true };
    if (change.do === "delete" || change.do === "evict") {
      await this.put(change.live, undefined, false, (change.do === "delete" && change.propagation) || "Background");
      return { ok: true };
    }
    if (change.do === "patch") {
      const isUntouched = !change.subresource && !this.recorded.differences.has(idOf(change.live));
      // Dry-run the patch if possible. Only the server knows which removed fields it would default again.
      const tried = isUntouched ? await this.real.send({ ...change, dryRun: true }) : undefined;
      if (tried && !tried.ok && tried.code !== 409) return tried;
      const result =
        (tried?.ok && tried.live) || (mergePatch(await this.get(refOf(change.live)), change.patch) as Manifest);
      return { ok: true, live: await this.put(change.live, result, change.confidential) };
    }
    const current = await this.get(refOf(change.object));
    const before = await this.original(change.object);
    // Dry-run against the original object, to get the server's defaults and field ownership. A replacement cannot be
    // dry-run, because the server does not know of the recorded deletion.
    const isReplacement = before !== undefined && current === undefined;
    const tried = isReplacement
      ? undefined
      : await this.real.send({ ...change, ...(change.do === "apply" && { live: before }), dryRun: true });
    if (tried && !tried.ok && tried.code !== 404 && tried.code !== 409) return tried;
    const result = (tried?.ok && tried.live) || (applyOver(current ?? {}, {}, change.object) as Manifest);
    return { ok: true, live: await this.put(change.object, result, change.confidential) };
  }

  /** Records `result` as the content of the object that `target` names. */
  async put(
    target: Manifest,
    result: Manifest | undefined,
    confidential = false,
    deletion?: Difference["deletion"],
  ): Promise<Live | undefined> {
    const id = idOf(target);
    const before = await this.original(target);
    const identity = {
      uid: before?.metadata.uid ?? `new-${id}`,
      resourceVersion: `recorded-${++this.recorded.writes}`,
    };
    const after = result && ({ ...result, metadata: { ...result.metadata, ...identity } } as Live);
    const earlier = this.recorded.differences.get(id);
    this.recorded.differences.set(id, {
      before,
      after,
      confidential: confidential || (earlier?.confidential ?? false),
      deletion: deletion ?? earlier?.deletion,
    });
    return after;
  }

  private async original(target: Manifest): Promise<Live | undefined> {
    const difference = this.recorded.differences.get(idOf(target));
    return difference ? difference.before : this.real.get(refOf(target));
  }
}
