import { applyOver } from "../../core/merge/apply.ts";
import { mergePatch } from "../../core/merge/merge-patch.ts";
import {
  describe,
  formatKey,
  formatKind,
  type GroupKind,
  idOf,
  keyOf,
  type Live,
  type Manifest,
  type Ref,
} from "../../core/objects/object.ts";
import { findResource, guessPlural, kinds, type Resource } from "../../core/objects/resources.ts";
import { selects } from "../../core/objects/selector.ts";
import { type Capabilities, withKindsOf } from "../../core/render/capabilities.ts";
import {
  at,
  compareText,
  digest,
  equal,
  type JsonObject,
  listAt,
  numberAt,
  stringify,
  textAt,
  without,
} from "../../core/values/json.ts";
import { timestamp } from "../../core/values/time.ts";
import type { Reply, Store } from "../../engine/write/store.ts";
import type { Change, GetOptions, Query } from "../../sdk/contract.ts";
import { withFieldRecords } from "./field-records.ts";

export type MemoryOptions = {
  now: () => Date;
  declared?: readonly Resource[];
  /** The capabilities shown to charts, plus any stored CRDs. By default, Kubernetes with no add-ons. */
  capabilities?: Capabilities;
  /** Maintain `generation` and `managedFields` as the API server does. `render` does not set this. */
  keepsBooks?: boolean;
  /** Returns the object to store, or the reason to refuse it. */
  admit?: (object: Manifest, oldObject: Live | undefined, manager: string) => Promise<Manifest | string>;
  onChange?: (event: { type: "changed" | "deleted"; object: Live }) => void;
};

const refusal = (code: number, message: string): Reply => ({ ok: false, code, message });

/** A deep copy. Like sending the object over the wire, it drops `undefined` members. */
function copy<T extends Manifest>(object: T): T {
  const text = stringify(object);
  return /\d{16}/.test(text) ? structuredClone(object) : JSON.parse(text);
}

/** A cluster in memory, with the API server's preconditions and finalizers, and no controllers or defaults of its own. */
export class MemoryStore implements Store {
  private readonly byKind = new Map<string, Map<string, Live>>();
  /** What each manager last applied, by uid and manager. */
  private readonly applied = new Map<string, JsonObject>();
  private readonly incarnations = new Map<string, number>();
  /** Rises with every stored change. */
  version = 1;

  constructor(private readonly options: MemoryOptions) {}

  /** Stores an object as it is given, status included. */
  seed(object: Manifest): Live {
    const id = idOf(object);
    const incarnation = this.incarnations.get(id) ?? 0;
    this.incarnations.set(id, incarnation + 1);
    const hex = digest([id, incarnation, object.metadata.generateName ?? null], 32);
    const name = object.metadata.name ?? `${object.metadata.generateName}${hex.slice(0, 5)}`;
    const uid = object.metadata.uid ?? hex.replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
    return this.store({ ...object, metadata: { ...object.metadata, name, uid, resourceVersion: "" } });
  }

  all(): Live[] {
    return [...this.byKind.values()].flatMap((objects) => [...objects.values()]);
  }

  actingAs(): Store {
    return this;
  }

  /** Any kind is served. Without a CRD to say otherwise, it is taken to be namespaced. */
  async resolve(type: GroupKind & { version?: string }): Promise<Resource> {
    const { group, kind } = type;
    const known = findResource(type, this.options.declared ?? []);
    if (known) return { ...known, version: type.version ?? known.version };
    const crd = this.crdOf(type);
    const version = type.version ?? textAt(crd, "spec", "versions", 0, "name") ?? "v1";
    const plural = textAt(crd, "spec", "names", "plural") ?? guessPlural(kind);
    const namespaced = crd ? textAt(crd, "spec", "scope") !== "Cluster" : !kind.startsWith("Cluster");
    return { group, kind, version, plural, namespaced };
  }

  async capabilities(): Promise<Capabilities> {
    const given = this.options.capabilities ?? (await import("../../core/render/plain-cluster.ts")).plainCluster();
    return withKindsOf([...this.objectsOf(kinds.CustomResourceDefinition).values()], given);
  }

  async get(ref: Ref, { metadataOnly, subresource }: GetOptions = {}): Promise<Live | undefined> {
    const live = this.objectsOf(ref).get(formatKey(ref));
    return live && (subresource ? this.scaleOf(live) : view(live, metadataOnly));
  }

  async list({ namespace, selector = {}, metadataOnly, ...type }: Query): Promise<Live[]> {
    const matches = ({ metadata }: Live): boolean =>
      (!namespace || metadata.namespace === namespace) && selects(selector, metadata.labels);
    const found = [...this.objectsOf(type)].filter(([, live]) => matches(live));
    return found.sort(([left], [right]) => compareText(left, right)).map(([, live]) => view(live, metadataOnly));
  }

  async send(change: Change & { manager: string }): Promise<Reply> {
    const target = "object" in change ? change.object : change.live;
    const read = "live" in change ? change.live : undefined;
    const stored = (): Live | undefined => this.objectsOf(keyOf(target)).get(idOf(target));
    const current = stored();
    const conflict = refusal(409, `${describe(target)} ${read ? "has been modified" : "already exists"}`);
    if (read && !current && change.do !== "apply") return refusal(404, `${describe(target)} not found`);
    if (
      read?.metadata.uid !== current?.metadata.uid ||
      read?.metadata.resourceVersion !== current?.metadata.resourceVersion
    )
      return conflict;
    if (change.do === "delete" || change.do === "evict") {
      if (current && !change.dryRun) this.remove(current);
      return { ok: true };
    }
    const proposed = this.propose(change, current);
    const isSubresource = change.do === "patch" && change.subresource !== undefined;
    const admitted = isSubresource
      ? proposed
      : ((await this.options.admit?.(proposed, current, change.manager)) ?? proposed);
    if (typeof admitted === "string") return refusal(422, admitted);
    if (stored() !== current) return conflict;
    if (change.dryRun)
      return {
        ok: true,
        live: { ...admitted, metadata: { name: "", uid: "", resourceVersion: "", ...admitted.metadata } },
      };
    const writer = {
      manager: change.manager,
      time: timestamp(this.options.now()),
      applied: change.do === "apply" ? change.object : undefined,
    };
    const owned = this.options.keepsBooks && !isSubresource ? withFieldRecords(current, admitted, writer) : admitted;
    const live = current ? this.update(current, owned as Live) : this.create(owned);
    if (change.do === "apply") this.applied.set(`${live.metadata.uid}/${change.manager}`, change.object);
    return { ok: true, live: copy(live) };
  }

  private propose(
    change: Extract<Change, { do: "apply" | "create" | "patch" }> & { manager: string },
    current: Live | undefined,
  ): Manifest {
    if (change.do === "create") return { ...change.object, status: undefined };
    if (change.do === "apply") {
      const previous = this.applied.get(`${current?.metadata.uid}/${change.manager}`) ?? {};
      return applyOver(current ?? {}, previous, { ...change.object, status: undefined }) as Manifest;
    }
    const patch = change.subresource === "status" ? { status: change.patch.status } : without(change.patch, "status");
    return mergePatch(current, patch) as Manifest;
  }

  private create(object: Manifest): Live {
    const lifecycle = this.options.keepsBooks
      ? { generation: 1, creationTimestamp: timestamp(this.options.now()) }
      : {};
    return this.seed({ ...object, metadata: { ...object.metadata, uid: undefined, ...lifecycle } });
  }

  private update(current: Live, next: Live): Live {
    if (equal(current, next)) return current;
    if (next.metadata.deletionTimestamp && !next.metadata.finalizers?.length) return this.drop(next);
    const raises =
      this.options.keepsBooks && !equal(without(current, "metadata", "status"), without(next, "metadata", "status"));
    return this.store(
      raises ? { ...next, metadata: { ...next.metadata, generation: (current.metadata.generation ?? 0) + 1 } } : next,
    );
  }

  private remove(live: Live): void {
    const { finalizers, deletionTimestamp } = live.metadata;
    if (!finalizers?.length) this.drop(live);
    else if (!deletionTimestamp)
      this.store({ ...live, metadata: { ...live.metadata, deletionTimestamp: timestamp(this.options.now()) } });
  }

  private stamp(live: Live): Live {
    return copy({ ...live, metadata: { ...live.metadata, resourceVersion: String(++this.version) } });
  }

  private store(live: Live): Live {
    const object = this.stamp(live);
    this.objectsOf(keyOf(object)).set(idOf(object), object);
    this.options.onChange?.({ type: "changed", object });
    return object;
  }

  private drop(live: Live): Live {
    const object = this.stamp(live);
    this.objectsOf(keyOf(object)).delete(idOf(object));
    this.options.onChange?.({ type: "deleted", object });
    return object;
  }

  private objectsOf(type: GroupKind): Map<string, Live> {
    const objects = this.byKind.get(formatKind(type)) ?? new Map<string, Live>();
    this.byKind.set(formatKind(type), objects);
    return objects;
  }

  private crdOf({ group, kind }: GroupKind): Live | undefined {
    const crds = [...this.objectsOf(kinds.CustomResourceDefinition).values()];
    return crds.find((crd) => textAt(crd, "spec", "group") === group && textAt(crd, "spec", "names", "kind") === kind);
  }

  /** Without a CRD to say where the selector is, an object that reports one in its status is taken to be scalable. */
  private scaleOf(live: Live): Live | undefined {
    const crd = this.crdOf(keyOf(live));
    const scale = listAt(crd, "spec", "versions")
      .map((version) => at(version, "subresources", "scale"))
      .find(Boolean);
    const selector = crd
      ? textAt(live, ...(textAt(scale, "labelSelectorPath") ?? "").split(".").slice(1))
      : (textAt(live, "status", "selector") ?? textAt(live, "status", "labelSelector"));
    if (crd ? !scale : selector === undefined) return undefined;
    const spec = { replicas: numberAt(live, "spec", "replicas") };
    const status = { replicas: numberAt(live, "status", "replicas") ?? 0, selector };
    return { apiVersion: "autoscaling/v1", kind: "Scale", metadata: live.metadata, spec, status };
  }
}

function view(live: Live, metadataOnly: boolean | undefined): Live {
  const { apiVersion, kind, metadata } = live;
  return copy(metadataOnly ? { apiVersion, kind, metadata } : live);
}
