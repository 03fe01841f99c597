import type { GroupKind, Key, Live, Manifest, Ref } from "../core/objects/object.ts";
import type { Readiness } from "../core/objects/readiness.ts";
import type { Resource } from "../core/objects/resources.ts";
import type { Selector } from "../core/objects/selector.ts";
import type { Capabilities } from "../core/render/capabilities.ts";
import type { JsonObject } from "../core/values/json.ts";
import type { FieldError } from "../core/values/validation.ts";
import type { Clock } from "./clock.ts";
import type { FleetSettings } from "./fleet-settings.ts";
import type { Member } from "./member.ts";
import type { Outside } from "./outside.ts";
import type { Renderer } from "./renderer.ts";

export type Query = GroupKind & {
  version?: string;
  /** All namespaces if absent. */
  namespace?: string;
  selector?: Selector;
  metadataOnly?: boolean;
};

export type GetOptions = { metadataOnly?: boolean; subresource?: "scale" };

/** Reads from a cluster. A failed read throws. A kind that the cluster does not serve reads as having no objects. */
export interface Reader {
  get(ref: Ref, options?: GetOptions): Promise<Live | undefined>;
  list(query: Query): Promise<Live[]>;
}

/** The steps of a JSON pointer. `*` stands for every item or member. */
export type FieldPath = readonly string[];

export type Applying = {
  object: Manifest;
  live: Live | undefined;
  /** Fields that belong to someone else once the object exists. An update neither sets nor removes them. */
  leave?: readonly FieldPath[];
  /** When the object changes, also remove fields that kubectl, Helm, Argo CD or Flux set and that `object` lacks. */
  takeOver?: boolean;
};

/**
 * A write, as data. `live` is the object as this reconcile read it. Its `uid` and `resourceVersion` are sent as
 * preconditions, so the write fails if the object has changed since.
 */
export type Change = (
  | ({ do: "apply" } & Applying)
  | { do: "create"; object: Manifest }
  | {
      do: "patch";
      live: Live;
      patch: JsonObject;
      subresource?: "status" | "resize";
      /**
       * Names the field that this patch maintains. If another writer keeps undoing the patch, the engine slows it down,
       * as it does an apply.
       */
      repairs?: string;
    }
  | { do: "delete"; live: Live; propagation?: "Background" | "Foreground" | "Orphan" }
  | { do: "evict"; live: Live }
) & {
  dryRun?: true;
  /** The field manager; by default the controller's own. */
  manager?: string;
  /** The object holds values from a Secret, so a refusal must not quote it. Implied for Secrets. */
  confidential?: boolean;
};

export type RefusalCause =
  | "invalid"
  | "exists"
  | "missing"
  | "rights"
  | "quota"
  | "allocated"
  | "policy"
  | "webhook"
  | "webhook-down"
  | "no-dry-run"
  | "other";

/** `by` names the webhook or admission policy, if one refused. */
export type Refusal = {
  result: "refused";
  live?: undefined;
  code: number;
  cause: RefusalCause;
  by?: string;
  message: string;
};

export type Written =
  | { result: "created" | "updated" | "unchanged" | "deleted" | "evicted"; live: Live }
  /**
   * The write was held back. With `isBraked`, the cause is not a pause: the engine is slowing the write down, because
   * another writer keeps undoing it.
   */
  | { result: "paused"; live?: Live; isBraked?: true }
  | Refusal;

export interface Cluster extends Reader {
  /** Looks a kind up in API discovery. Returns `undefined` if the cluster does not serve it. */
  resolve(type: GroupKind & { version?: string }): Promise<Resource | undefined>;
  /** The cluster's version, and every kind that it currently serves. */
  capabilities(): Promise<Capabilities>;
  /**
   * Sends a write, unless it would change nothing. A refusal by the server is returned, not thrown. A conflict throws
   * `StaleRead`, and the engine then reruns the reconcile.
   */
  write(change: Change): Promise<Written>;
  /** Whether `object` is what was last applied to `live`. Changes that others have made since are ignored. */
  wasApplied(applying: Applying & { manager?: string }): boolean;
  /** Whether an apply would be sent: `object` is not what was last applied, or someone has changed a field of it. */
  wouldChange(applying: Applying & { manager?: string }): boolean;
  /** The same cluster, accessed by impersonating a service account. */
  actingAs(account: { namespace: string; name: string }): Cluster;
}

export interface Fleet {
  members: readonly Member[];
  settings: FleetSettings;
  /** The revision of the fleet file that lists the cluster. */
  revisionOf(member: Member): number;
  /** Another cluster. Its reads and writes throw `Unreachable` when it is down. */
  open(member: Member): Cluster;
  /** A timer. Use it only to time out a cluster that does not answer, since a reconcile must never sleep. */
  after: Clock["after"];
}

export type Random = (byteCount: number) => Uint8Array;

/** The part of a module that a reconcile can see. */
export type ModuleKinds = {
  kinds?: readonly { resource: Resource; staysHome?: boolean }[];
  isFromProject?: true;
};

/** A pass is one reconcile of one object. This is everything that a controller gets for it, beside the object. */
export type Pass = {
  /** For the objects that the reconcile writes or only observes. */
  cluster: Cluster;
  /**
   * Read through this whatever decides the content of writes, such as a source ConfigMap. Before a write whose target
   * was read later, the engine checks that these objects and the subject are unchanged. That keeps a slow instance from
   * undoing the work of a newer one.
   */
  inputs: Reader;
  /** This cluster's entry in the fleet file. */
  member: Member;
  fleet: Fleet;
  outside: Outside;
  renderer: Renderer;
  /** This module's settings for this cluster. */
  settings: JsonObject;
  /** The current time. It does not advance during the reconcile. */
  now: Date;
  /** A write after this time throws `OutOfTime`. The next reconcile then continues from the cluster's state. */
  deadline: Date;
  /** How much of the time until the deadline has gone: 0 at the start, 1 at the deadline. */
  budgetUsed: () => number;
  /**
   * True in `render` and `diff`, where writes are only simulated. Nothing becomes ready there, so a controller should
   * make all its writes without waiting.
   */
  isRehearsal: boolean;
  /** The modules that are enabled in this cluster. */
  modules: readonly ModuleKinds[];
  /** The wakeline object that owns `object`, according to its owner reference or the modules' hooks. */
  ownerOf: (object: Manifest) => Owner | undefined;
  random: Random;
  /** The readiness of an object of any kind. The CLI uses the same rules. */
  readinessOf: (object: Manifest) => Readiness;
  /**
   * The other cluster whose message triggered this reconcile, if any. It is only a hint about which cluster to read,
   * and says nothing about that cluster's state.
   */
  sender?: string;
};

/** `isRemote`: the owner is in another cluster, so it cannot be looked up. */
export type Owner = Key & { isRemote?: true };

/** The subject is the object being reconciled. Its spec and status are already parsed. */
export type Subject<Spec, Status> = { live: Live; spec: Spec; status: Status | undefined };

export type Event = { type: "Normal" | "Warning"; reason: string; message: string; about?: Live };

/**
 * Why a reconcile failed. A controller returns it in its outcome, or throws it in a `PassFailure`. Either way the
 * engine reports it in the subject's status and in an event, and schedules the retry.
 */
export type Failure = {
  reason: string;
  message: string;
  /** The subject counts as failed, and is not retried. Use it when only a change to a watched object can help. */
  terminal?: boolean;
  /** The subject counts as failed, but is still retried. Use it when the fix may not trigger a reconcile. */
  stalled?: boolean;
  /**
   * The reconcile itself worked, and reports that something else failed, such as a child. `render` and `diff` do not
   * treat this as a refusal.
   */
  isResult?: boolean;
};

/** What a controller returns from a reconcile. The engine saves it on the subject. */
export type Outcome = {
  /** The whole status, except `observedGeneration` and the failure. If absent, the stored status is kept. */
  status?: JsonObject;
  /** A merge patch for the subject's annotations. It is saved before the status, even after the deadline. */
  annotations?: JsonObject;
  failure?: Failure;
  /** Recorded only if the reconcile wrote something, so that a repeated reconcile adds no events. */
  events?: Event[];
  /** Added to the reconcile's log line. `render` prints them to standard error. */
  warnings?: string[];
  /**
   * When to requeue the subject. The time is stored on the subject, so return the same one from each reconcile: a new
   * time causes a write.
   */
  wakeAt?: Date;
  /** The reconcile ran out of time. The status is saved, and the subject is requeued immediately. */
  unfinished?: boolean;
  /** Leaves the work to a reconcile at this time. Only the time is saved, and the status is not changed. */
  postponeTo?: Date;
  /** Save the status, then run again at once. */
  again?: boolean;
  /**
   * Work is still in progress that the kind's status cannot show, such as pods being replaced. A refresh request is not
   * acknowledged until that work ends.
   */
  unsettled?: boolean;
};

export type Reconcile<Spec, Status> = (subject: Subject<Spec, Status>, pass: Pass) => Promise<Outcome>;

export type Review = {
  operation: "CREATE" | "UPDATE";
  object: Manifest;
  oldObject?: Manifest;
  /** The field manager that the client named. Any client can claim any name, so do not trust it. */
  manager?: string;
  dryRun: boolean;
};

/**
 * The result of an admission review. Any error refuses the request. `object` is the mutated object to store; if it is
 * absent, the request's object is stored unchanged.
 */
export type Verdict = { errors?: FieldError[]; object?: Manifest; warnings?: string[] };

export type AdmissionContext = {
  reads: Reader & Pick<Cluster, "resolve">;
  settings: JsonObject;
  member: Member;
  /** True when a real API server sent the review. The system clock then measures the time between reviews. */
  isLive?: boolean;
};

export type Admit = (review: Review, context: AdmissionContext) => Promise<Verdict>;

/**
 * How long after its reads a stalled instance may still write. This exceeds a function's timeout of two minutes. A
 * create has no `resourceVersion` precondition, so anything that guards against a late create must be kept this long.
 */
export const STRAGGLER_MS = 180_000;
