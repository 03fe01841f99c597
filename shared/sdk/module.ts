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

/** A kind that a module brings. Its CRD, its validation and its readiness all follow from this. */
export type Kind = {
  resource: Resource;
  reporting: Reporting;
  load: () => Promise<Definition>;
  announcer?: Announcer;
  /** Upstream added it late, so a cluster with upstream's CRDs may lack it. */
  isOptional?: boolean;
  /**
   * Which of Kubernetes' own roles may read and write it. `view` is only for a kind that can hold no Secret, and `edit` may
   * write only one that reaches no further than that role does.
   */
  roles?: { read: "view" | "edit"; write?: "edit" };
  /** It is never written to another cluster. */
  staysHome?: boolean;
  /** CEL over `object`. Where it holds, the CRD's schema has checked everything, and the webhook is not called. */
  schemaSuffices?: string;
};

/** A set of objects for the forwarder to follow, and what counts as a change of one. */
export type Watch = {
  resource: Resource;
  namespace?: string;
  selector?: Selector;
  /** No content is fetched. Secrets must be watched this way. */
  metadataOnly?: boolean;
  /**
   * The part that the controller reads: an event that leaves it equal is dropped. `undefined` means that the object is
   * of no concern at all. By default all but `status` and bookkeeping, or with `metadataOnly` any change.
   */
  reads?: (object: Live, readinessOf: Pass["readinessOf"]) => Json | undefined;
  /**
   * Whether the object is in a state that usually passes by itself, as while an autoscaler adds pods. If the object was
   * ready and nothing else has changed, that state counts only once it has lasted half a minute.
   */
  isPassing?: (object: Live, wasPassing: boolean) => boolean;
  /** Whether the object is as its creator has just written it, and will change again by itself. Its arrival then wakes nobody. */
  isJustCreated?: (object: Live) => boolean;
  /** At this time the object counts as gone, unless it has been replaced by then. So a silence is a change. */
  lapsesAt?: (object: Live) => Date;
  /** Keys that the object stands for, such as its owner's. They wake that subject, and whoever has an interest in them. */
  concerns?: (object: Live) => Key[];
  /** Tells this watch from another of the same objects that reads something else. */
  variant?: string;
};

/** Objects whose changes wake one subject: a kind, narrowed by any of namespace, name and labels. */
export type Interest = GroupKind & {
  namespace?: string;
  name?: string;
  selector?: Selector;
  /** A watch that runs only while some subject has such an interest. The module must grant the forwarder its rights. */
  watch?: Watch;
  /** The subject declares it when it first writes those objects. What it may have missed of them can wait a moment. */
  isEarly?: true;
};

/** Looks at a subject for a change that no watch would show. They come ever more slowly, and start anew with each `cause`. */
export type Polling = { cause: string; firstMs: number; mostLooks?: number };

export type Controller = {
  /** A DNS label, unique among all modules. It is stored in messages, annotations and field managers. */
  name: string;
  /** Its subjects. A change of one always wakes it. Several controllers may have the same kind. */
  for: Watch & {
    /** Narrows the subjects by what no selector can say. The other objects cost no pass. */
    only?: (object: Live) => boolean;
  };
  /** Other objects, which wake a subject through their `concerns` or the subject's `interests`. */
  watches?: readonly Watch[];
  interests?: (subject: Live) => Interest[];
  /** The orders or the rollback that a subject holds, if any. When this changes, its pass does not wait behind a backlog. */
  orders?: (subject: Live) => string | undefined;
  polls?: (subject: Live) => Polling | undefined;
  /** The finalizer that it puts on its subjects, if any. */
  finalizer?: {
    name: string;
    /** `letGo` is all the clean-up, and is called whenever the subject is deleted. */
    waitsForNothing?: true;
    /**
     * Called, paused or not, before the engine removes the finalizer of a subject whose namespace is being deleted. It
     * frees what else it holds there, and names what stays behind elsewhere. `undefined` means not yet.
     */
    letGo: (subject: Live, cluster: Cluster) => Promise<string[] | undefined>;
  };
  /**
   * Its annotations have no `.<name>` at the end, and its field manager is named after its module. That is how the first
   * controllers stored them, and only one controller of a kind can have it.
   */
  plainAnnotationNames?: true;
  /** The status of its subjects is someone else's, so its failure is kept in an annotation, and reported from there. */
  recordsFailure?: true;
  /** It only prepares the work of another controller, so `status` and the page do not list its subjects. */
  isAuxiliary?: true;
  load: () => Promise<Run>;
};

/** Passes changes on to a subject in another cluster, as a notice from this one. It runs no pass, so deletions count too. */
export type Relay = {
  /** Stands in a message where a controller's name would. */
  name: string;
  /** For a cluster with these modules. Their `concerns` are the subjects. The module must grant the forwarder its rights. */
  watches: (modules: readonly Module[]) => Watch[];
  to: (members: readonly Member[]) => Member | undefined;
  /** For news that other clusters leave in the cluster that it is for: the notices that a concern stands for. */
  unpack?: (key: Key, members: readonly Member[], cluster: Reader) => Promise<{ key: Key; sender: string }[]>;
};

/** An apply on its way to the cluster. */
export type Draft = {
  /** What is sent. */
  object: Manifest;
  /** What the applied digest is taken of. A new digest causes an apply even where nothing has drifted. */
  recorded: Manifest;
  /** Gives `recorded` another digest, while it is not sent as it stands. */
  variant?: string;
};

/** How a module takes part in other modules' passes. Hooks run whether or not their module is on in the cluster. */
export type Hooks = {
  /** Answers before the kind's own rule does, or gives `undefined`. */
  readiness?: (object: Manifest) => Readiness | undefined;
  /** The object of this module that wrote `object` and keeps it in force, where no owner reference says so. */
  ownerOf?: (object: Manifest) => Owner | undefined;
  /** The object whose health includes that of `object`, where no owner reference says so. */
  partOf?: (object: Manifest) => Key | undefined;
  /** The commits that a piece of news is about. */
  commitsOf?: (question: CommitQuestion) => Promise<Commit[]>;
  /** Amends an apply to an object that exists. */
  beforeApply?: (draft: Draft, live: Live) => Draft;
  /** A merge patch that mends an apply or a patch which the server has refused. The write is then sent once more. */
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

/** With a namespace it becomes a Role there, and otherwise part of a ClusterRole. */
export type Permission = {
  resources: readonly Pick<Resource, "group" | "plural">[];
  subresource?: string;
  verbs: readonly Verb[];
  namespace?: string;
  names?: readonly string[];
  /** For a watch that an interest asks for. By default the functions hold the right. */
  holder?: "forwarder";
};

/** A mutating webhook. Validation of a module's own kinds needs no declaration. */
export type Webhook = {
  /** A DNS label, unique among all modules. */
  name: string;
  resources: readonly Resource[];
  operations: readonly ("CREATE" | "UPDATE")[];
  objectSelector?: Selector;
  /** The namespaces whose objects reach the webhook: all but `skip`, and of those, if it is given, `only`. */
  namespaces?: (settings: JsonObject) => { skip: readonly string[]; only?: readonly string[] };
  /** An update that leaves the spec alone does not reach the webhook. */
  onlySpecChanges?: boolean;
  /** It is called again if a later webhook changes the object, and must then judge the object afresh. */
  isReinvoked?: boolean;
  /** What `admit` reads for it. */
  permissions?: readonly Permission[];
  load: () => Promise<Admit>;
};

/** What a module tells the rest of wakeline. It must be light to import: schemas and logic load on demand. */
export type Module = Hooks & {
  name: string;
  /** Set by wakeline on the modules of a `wakeline.config.ts`. Their kinds are nobody else's. */
  isFromProject?: true;
  /** It is on wherever one of these modules is, without being listed. */
  comesWith?: readonly string[];
  kinds?: readonly Kind[];
  /** Of a kind that the module brings, its first controller is the one that writes the status. */
  controllers: readonly Controller[];
  /** What is needed beyond running the declared watches, reading and reporting on subjects, and recording events. */
  permissions: (member: Member) => readonly Permission[];
  /** Its functions get what add-ons have added to the cluster's `edit` role, and the forwarder what they have added to `view`. */
  usesAddedRoles?: true;
  /** What the public functions, which can only read, need beyond the rights of `webhooks`. */
  publicPermissions?: readonly Permission[];
  webhooks?: readonly Webhook[];
  /** The spec of a ValidatingAdmissionPolicy that is installed with the webhooks, and holds while they are away. */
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

/** Every kind that the modules bring or watch. */
export function declaredResources(modules: readonly Module[]): Resource[] {
  const watches = modules.flatMap(({ controllers }) => controllers.flatMap(watchesOf));
  return [...kindsOf(modules), ...watches].map(({ resource }) => resource);
}

/** `listed` are the names of a cluster's modules, as the fleet file has them. */
export const isOn = (listed: readonly string[], { name, comesWith = [] }: Module): boolean =>
  [name, ...comesWith].some((one) => listed.includes(one));

export function modulesOf(member: Member, modules: readonly Module[]): Module[] {
  return modules.filter((module) => isOn(Object.keys(member.modules), module));
}

/** The user as which a part of wakeline acts for a module, where the cluster keeps a project's modules apart. */
export function ownUserOf(module: Module, member: Member, part: "functions" | "admit"): string | undefined {
  return member.isolateProjectModules && module.isFromProject ? `wakeline:${part}:${module.name}` : undefined;
}

/** Which wakeline object, if any, an object belongs to. */
export function ownerRegistry(modules: readonly Module[]): Pass["ownerOf"] {
  return (object) => {
    const { apiVersion = "", kind, name = "" } = controllerOf(object) ?? {};
    const { group } = parseApiVersion(apiVersion);
    const type = kindsOf(modules).find(({ resource }) => resource.group === group && resource.kind === kind)?.resource;
    if (type) return keyFor(type, type.namespaced ? object.metadata.namespace : undefined, name);
    return modules.map(({ ownerOf }) => ownerOf?.(object)).find(Boolean);
  };
}

/** What is wrong with an object of a kind that one of the modules brings, as far as can be told without a fleet file. */
export async function errorsOfOwnKind(object: Manifest, modules: readonly Module[]): Promise<FieldError[] | undefined> {
  const isIts = ({ resource }: Kind): boolean => isKind(object, resource);
  const module = modules.find(({ kinds = [] }) => kinds.some(isIts));
  const definition = await module?.kinds?.find(isIts)?.load();
  return (
    definition && validate(definition, { object, oldObject: object, settings: module?.localSettings ?? {} }).errors
  );
}
