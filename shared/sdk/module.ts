import type * as z from "zod";
import { type GroupKind, type Key, type Live, sameKind } from "../core/objects/object.ts";
import type { Resource } from "../core/objects/resources.ts";
import type { Selector } from "../core/objects/selector.ts";
import type { Json, JsonObject } from "../core/values/json.ts";
import type { Member } from "../engine/fleet-file/parse.ts";
import type { Admit } from "./contract.ts";
import type { Controller } from "./controller.ts";
import type { Definition } from "./definition.ts";
import type { Reporting } from "./reporting.ts";

/** Objects of a kind, narrowed by any of namespace, name and labels. */
export type Interest = GroupKind & { namespace?: string; name?: string; selector?: Selector };

/** Objects whose changes may wake a module's subjects. */
export type Watch = {
  resource: Resource;
  namespace?: string;
  selector?: Selector;
  /** Any change counts, and no content is fetched. Secrets must be watched this way. */
  metadataOnly?: boolean;
  /**
   * The part that controllers read: an event that leaves it equal is dropped. `undefined` means that the object is of
   * no concern at all. By default, all but `status` and bookkeeping.
   */
  reads?: (object: Live) => Json | undefined;
  /**
   * Keys that the object stands for, beside its own: its owner, say. A subject among them is woken, and so is any
   * subject with an interest in one of them.
   */
  concerns?: (object: Live) => Key[];
  /** For a kind on which another subject's pass reports, and echoes a FleetRollout's revision. */
  reporting?: Reporting;
};

/** A kind that a module reconciles. A change of the object itself always wakes it. */
export type SubjectWatch = Pick<Watch, "resource" | "selector" | "reads" | "concerns"> & {
  reporting: Reporting;
  /** Which of the module's watched objects wake this subject. */
  interests?: (subject: Live) => Interest[];
  /** Watches that run only while some subject asks for them. The module's `mayWatch` grants the rights. */
  watches?: (subject: Live) => Watch[];
};

export type Verb =
  "get" | "list" | "watch" | "create" | "patch" | "update" | "delete" | "escalate" | "bind" | "impersonate";

/** With a namespace it becomes a Role there, and otherwise part of a ClusterRole. */
export type Permission = {
  resources: readonly Pick<Resource, "group" | "plural">[];
  subresource?: string;
  verbs: readonly Verb[];
  namespace?: string;
  names?: readonly string[];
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
  /** What `admit` reads for it. */
  permissions?: readonly Permission[];
  load: () => Promise<Admit>;
};

/** What a module tells the rest of wakeline. It must be light to import: schemas and logic load on demand. */
export type Module = {
  name: string;
  subjects: readonly SubjectWatch[];
  watches: readonly Watch[];
  /** Kinds that subjects may ask the forwarder to watch. */
  mayWatch?: readonly Pick<Resource, "group" | "plural">[];
  /** What the functions need, beyond reading and reporting on subjects and recording events. */
  permissions: (member: Member) => readonly Permission[];
  webhooks?: readonly Webhook[];
  /** The schema of this module's entry in the fleet file. */
  settings?: z.ZodType;
  /** Placeholders for required settings, where there is no fleet file. */
  localSettings?: JsonObject;
  /** The kinds that this module brings: CRDs and validation derive from them. */
  definitions: () => Promise<readonly Definition[]>;
  controllers: () => Promise<readonly Controller[]>;
};

export function findSubject(
  modules: readonly Module[],
  type: GroupKind,
): { module: Module; watch: SubjectWatch } | undefined {
  for (const module of modules) {
    const watch = module.subjects.find(({ resource }) => sameKind(resource, type));
    if (watch) return { module, watch };
  }
  return undefined;
}

export function declaredResources(modules: readonly Module[]): Resource[] {
  return modules.flatMap((module) => [...module.subjects, ...module.watches].map(({ resource }) => resource));
}
