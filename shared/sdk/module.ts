import type * as z from "zod";
import {
  controllerOf,
  type GroupKind,
  isKind,
  type Key,
  keyFor,
  type Live,
  type Manifest,
  parseApiVersion,
} from "../core/objects/object.ts";
import type { Readiness } from "../core/objects/readiness.ts";
import type { Resource } from "../core/objects/resources.ts";
import { type Selector, selects } from "../core/objects/selector.ts";
import type { Json, JsonObject } from "../core/values/json.ts";
import type { FieldError } from "../core/values/validation.ts";
import type { Admit, Cluster, Owner, Pass, Reader, Refusal } from "./contract.ts";
import type { Run } from "./controller.ts";
import { type Definition, validate } from "./definition.ts";
import type { Member } from "./member.ts";
import type { Announcer, Commit, CommitQuestion } from "./news.ts";
import type { Reporting } from "./reporting.ts";

/** A custom kind that a module defines. Its CRD, validation and readiness are derived from this. */
export type Kind = {
  resource: Resource;
  reporting: Reporting;
  load: () => Promise<Definition>;
  announcer?: Announcer;
  /** The upstream project added this kind in a later release, so a cluster with upstream's CRDs may lack it. */
  isOptional?: boolean;
  /**
   * Which built-in Kubernetes roles may read and write the kind. Use `view` only if the kind cannot hold a Secret. Let
   * `edit` write it only if that gives no more power than the role already has.
   */
  roles?: { read: "view" | "edit"; write?: "edit" };
  /** Objects of this kind are never written to another cluster. */
  staysHome?: boolean;
  /**
   * A CEL expression over `object`. If it is true, the CRD's schema is validation enough, and the webhook is skipped.
   */
  schemaSuffices?: string;
};

/** A set of objects for the forwarder to watch, and what counts as a change to one of them. */
export type Watch = {
  resource: Resource;
  namespace?: string;
  selector?: Selector;
  /** No content is fetched. Secrets must be watched this way. */
  metadataOnly?: boolean;
  /**
   * Picks the part of the object that the controller reads. An event that leaves this part unchanged is dropped. Return
   * `undefined` to ignore the object altogether. The default is everything but `status` and bookkeeping; with
   * `metadataOnly`, every change counts.
   */
  reads?: (object: Live, readinessOf: Pass["readinessOf"]) => Json | undefined;
  /**
   * Whether the object is in a transient state, for example while an autoscaler adds pods. If the object was ready and
   * nothing else has changed, the state is reported only after it has lasted 30 seconds.
   */
  isPassing?: (object: Live, wasPassing: boolean) => boolean;
  /** Whether the object has just been created and is about to change again. Its creation then triggers no reconcile. */
  isJustCreated?: (object: Live) => boolean;
  /**
   * When the object expires. It then counts as deleted, unless an update has moved the time. This turns a lack of
   * updates into a change.
   */
  lapsesAt?: (object: Live) => Date;
  /**
   * Other keys that a change of this object affects, such as its owner's. The change wakes the subjects with those
   * keys, and any subject with an interest in them.
   */
  concerns?: (object: Live) => Key[];
  /** Distinguishes this watch from another that covers the same objects with a different `reads`. */
  variant?: string;
};

/** Objects whose changes wake one subject: a kind, narrowed by any of namespace, name and labels. */
export type Interest = GroupKind & {
  namespace?: string;
  name?: string;
  selector?: Selector;
  /** A watch that runs only while some subject has such an interest. The module must grant the forwarder its rights. */
  watch?: Watch;
  /**
   * The subject declares this interest at the time it first writes those objects. The extra reconcile that a new
   * interest triggers, to catch missed changes, can then be delayed briefly.
   */
  isEarly?: true;
};

/**
 * Reconciles a subject periodically, to find changes that no watch reports. The interval grows with each poll, and
 * starts over when `cause` changes. `mostLooks` limits the number of polls.
 */
export type Polling = { cause: string; firstMs: number; mostLooks?: number };

export type Controller = {
  /** A DNS label, unique among all modules. It is stored in messages, annotations and field managers. */
  name: string;
  /** The controller's subjects: the objects that it reconciles when they change. Controllers may share a kind. */
  for: Watch & {
    /** Filters the subjects in ways that a selector cannot. Objects that fail it are not reconciled. */
    only?: (object: Live) => boolean;
  };
  /** Other objects, which wake a subject through their `concerns` or the subject's `interests`. */
  watches?: readonly Watch[];
  interests?: (subject: Live) => Interest[];
  /**
   * Identifies the user's orders or the rollback pending on a subject, if any. When the value changes, the subject is
   * reconciled ahead of any backlog.
   */
  orders?: (subject: Live) => string | undefined;
  polls?: (subject: Live) => Polling | undefined;
  /** The finalizer that the controller puts on its subjects, if any. */
  finalizer?: {
    name: string;
    /** `letGo` does all the clean-up. It is then called for every deletion, not only when the namespace is deleted. */
    waitsForNothing?: true;
    /**
     * Called before the engine removes the finalizer from a subject whose namespace is being deleted, even if the
     * subject is paused. It releases whatever else the controller holds in that namespace, and returns the names of
     * what is left behind elsewhere. Return `undefined` to keep the finalizer for now.
     */
    letGo: (subject: Live, cluster: Cluster) => Promise<string[] | undefined>;
  };
  /**
   * The controller's annotations have no `.<name>` suffix, and its field manager is named after the module. This keeps
   * the names that the earliest controllers stored. Only one controller per kind may set it.
   */
  plainAnnotationNames?: true;
  /** Someone else owns the subjects' status, so this controller's failure is stored in an annotation instead. */
  recordsFailure?: true;
  /** The controller only prepares work for another one, so `wakeline status` and the UI do not list its subjects. */
  isAuxiliary?: true;
  load: () => Promise<Run>;
};

/**
 * Forwards changes to a subject in another cluster, in a message that names this cluster as its sender. A relay runs no
 * reconcile here, so it also forwards deletions.
 */
export type Relay = {
  /** Used in messages in place of a controller's name. */
  name: string;
  /**
   * What to watch in a cluster that has these modules. Each watch's `concerns` gives the subjects to wake. The module
   * must grant the forwarder the rights for these watches.
   */
  watches: (modules: readonly Module[]) => Watch[];
  to: (members: readonly Member[]) => Member | undefined;
  /**
   * For changes that other clusters write into the receiving cluster itself. Expands a key from `concerns` into the
   * subjects to wake, each with the cluster that sent the change.
   */
  unpack?: (key: Key, members: readonly Member[], cluster: Reader) => Promise<{ key: Key; sender: string }[]>;
};

/** An apply that is about to be sent, which `beforeApply` hooks may amend. */
export type Draft = {
  /** What is sent. */
  object: Manifest;
  /** The manifest whose digest is recorded as applied. A new digest causes an apply even if nothing has drifted. */
  recorded: Manifest;
  /** Mixed into the digest of `recorded`. Set it while what is sent differs from `recorded`. */
  variant?: string;
};

/** Lets a module take part in other modules' reconciles. Hooks run even where their module is not enabled. */
export type Hooks = {
  /** Overrides the readiness rule of the object's kind. Return `undefined` to use that rule. */
  readiness?: (object: Manifest) => Readiness | undefined;
  /** The object of this module that wrote `object` and maintains it, for owners that have no owner reference. */
  ownerOf?: (object: Manifest) => Owner | undefined;
  /** The object whose health includes that of `object`, where no owner reference says so. */
  partOf?: (object: Manifest) => Key | undefined;
  /** The commits that a notification is about. */
  commitsOf?: (question: CommitQuestion) => Promise<Commit[]>;
  /** Amends an apply to an object that exists. */
  beforeApply?: (draft: Draft, live: Live) => Draft;
  /** Returns a merge patch that fixes an apply or a patch which the server refused. The write is then retried once. */
  afterRefusal?: (refusal: Refusal, live: Live) => JsonObject | undefined;
};

export const VERBS = [
  "get",
  "list",
  "watch",
  "create",
  "patch",
  "update",
  "delete",
  "deletecollection",
  "escalate",
  "bind",
  "impersonate",
] as const;
export type Verb = (typeof VERBS)[number];

/** An RBAC rule. With a namespace it goes into a Role there, and otherwise into a ClusterRole. */
export type Permission = {
  resources: readonly Pick<Resource, "group" | "plural">[];
  subresource?: string;
  verbs: readonly Verb[];
  namespace?: string;
  names?: readonly string[];
  /** Grants the right to the forwarder, for a watch that an interest requests. By default the functions get it. */
  holder?: "forwarder";
};

/** A mutating webhook. Validation of a module's own kinds needs no declaration. */
export type Webhook = {
  /** A DNS label, unique among all modules. */
  name: string;
  resources: readonly Resource[];
  operations: readonly ("CREATE" | "UPDATE")[];
  objectSelector?: Selector;
  /** Which namespaces the webhook covers: those in `only`, or all if it is absent, except those in `skip`. */
  namespaces?: (settings: JsonObject) => { skip: readonly string[]; only?: readonly string[] };
  /** An update that leaves the spec alone does not reach the webhook. */
  onlySpecChanges?: boolean;
  /** The webhook is called again if a later webhook changes the object. It must then review the object from scratch. */
  isReinvoked?: boolean;
  /** The rights that the `admit` function needs for this webhook's reads. */
  permissions?: readonly Permission[];
  load: () => Promise<Admit>;
};

/** A module's declaration. Keep it cheap to import: schemas and logic are loaded on demand. */
export type Module = Hooks & {
  name: string;
  /** Set by wakeline on modules that come from a `wakeline.config.ts`. The project alone owns their kinds. */
  isFromProject?: true;
  /** The module is enabled wherever one of these modules is, without being listed in the fleet file. */
  comesWith?: readonly string[];
  kinds?: readonly Kind[];
  /** For each kind that the module defines, the first controller of that kind writes the status. */
  controllers: readonly Controller[];
  /**
   * Extra rights. Those for the declared watches, for reading and reporting on subjects, and for events are implied.
   */
  permissions: (member: Member) => readonly Permission[];
  /**
   * Also grants the rules that add-ons aggregate into built-in roles: those of `edit` to the functions, and those of
   * `view` to the forwarder.
   */
  usesAddedRoles?: true;
  /** Rights for the publicly reachable functions, which are read-only, in addition to those in `webhooks`. */
  publicPermissions?: readonly Permission[];
  webhooks?: readonly Webhook[];
  /**
   * The spec of a ValidatingAdmissionPolicy that is installed with the webhooks. It still applies when they are down.
   */
  policy?: () => Promise<JsonObject>;
  relays?: readonly Relay[];
  /** The schema of this module's entry in the fleet file. */
  settings?: z.ZodType;
  /** Top-level lists of the fleet file that this module reads, each with the schema of an item. Items have unique names. */
  fleetLists?: Record<string, z.ZodType<{ name: string }>>;
  /** Placeholders for required settings, where there is no fleet file. */
  localSettings?: JsonObject;
};

export const policyName = (module: string): string => `wakeline-${module}`;

export const kindsOf = (modules: readonly Module[]): Kind[] => modules.flatMap((module) => module.kinds ?? []);

export function isSubjectOf({ for: { namespace, selector = {}, only } }: Controller, object: Live): boolean {
  const isInScope = (namespace ?? object.metadata.namespace) === object.metadata.namespace;
  return isInScope && selects(selector, object.metadata.labels) && (only?.(object) ?? true);
}

export async function listSubjects(reader: Reader, controller: Controller, within?: string): Promise<Live[]> {
  const { resource, selector, namespace = within } = controller.for;
  if (within !== undefined && within !== namespace) return [];
  return (await reader.list({ ...resource, selector, namespace })).filter((live) => isSubjectOf(controller, live));
}

export const watchesOf = (controller: Controller): Watch[] => [controller.for, ...(controller.watches ?? [])];

/** Every kind that the modules define or watch. */
export function declaredResources(modules: readonly Module[]): Resource[] {
  const watches = modules.flatMap(({ controllers }) => controllers.flatMap(watchesOf));
  return [...kindsOf(modules), ...watches].map(({ resource }) => resource);
}

/** Whether a module is enabled. `listed` holds the module names in the cluster's entry of the fleet file. */
export const isOn = (listed: readonly string[], { name, comesWith = [] }: Module): boolean =>
  [name, ...comesWith].some((one) => listed.includes(one));

export function modulesOf(member: Member, modules: readonly Module[]): Module[] {
  return modules.filter((module) => isOn(Object.keys(member.modules), module));
}

/** The user to impersonate for a project's module, if the cluster sets `isolateProjectModules`. */
export function ownUserOf(module: Module, member: Member, part: "functions" | "admit"): string | undefined {
  return member.isolateProjectModules && module.isFromProject ? `wakeline:${part}:${module.name}` : undefined;
}

/** Returns a function that finds the wakeline object, if any, that owns an object. */
export function ownerRegistry(modules: readonly Module[]): Pass["ownerOf"] {
  return (object) => {
    const { apiVersion = "", kind, name = "" } = controllerOf(object) ?? {};
    const { group } = parseApiVersion(apiVersion);
    const type = kindsOf(modules).find(({ resource }) => resource.group === group && resource.kind === kind)?.resource;
    if (type) return keyFor(type, type.namespaced ? object.metadata.namespace : undefined, name);
    return modules.map(({ ownerOf }) => ownerOf?.(object)).find(Boolean);
  };
}

/** Validates an object whose kind one of the modules defines, as far as is possible without a fleet file. */
export async function errorsOfOwnKind(object: Manifest, modules: readonly Module[]): Promise<FieldError[] | undefined> {
  const isIts = ({ resource }: Kind): boolean => isKind(object, resource);
  const module = modules.find(({ kinds = [] }) => kinds.some(isIts));
  const definition = await module?.kinds?.find(isIts)?.load();
  return (
    definition && validate(definition, { object, oldObject: object, settings: module?.localSettings ?? {} }).errors
  );
}
