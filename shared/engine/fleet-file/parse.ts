import * as z from "zod";
import { InputError } from "../../core/values/errors.ts";
import { at, isObject, type Json, without } from "../../core/values/json.ts";
import { zoneFor } from "../../core/values/schedule.ts";
import { check, type FieldError, formatFieldError } from "../../core/values/validation.ts";
import { holdsIn } from "../../core/values/windows.ts";
import { lineFinder, parseYaml } from "../../core/values/yaml.ts";
import {
  type FleetSettings,
  fleetSettingsSchema,
  joinFleetSettings,
  NO_FLEET_SETTINGS,
} from "../../sdk/fleet-settings.ts";
import { addedKindsSchema, dialsOut, hasModule, type Member, memberSchema } from "../../sdk/member.ts";
import type { Module } from "../../sdk/module.ts";
import { FLEET_LIMITS, sizeErrors } from "./limits.ts";

export const fileSchema = fleetSettingsSchema.extend({
  revision: z.int().nonnegative().default(0).describe("Raise it with each edit, and never lower it."),
  stackKinds: addedKindsSchema
    .default([])
    .describe("Kinds that stacks may write with no account, in every cluster, each as `<plural>.<group>`."),
  clusters: z.array(memberSchema).default([]).describe("The clusters."),
});

const MOST_LIST_ITEMS = 100;

export type FleetFile = {
  revision: number;
  members: Member[];
  settings?: FleetSettings;
  /** The items of the modules' `fleetLists`, parsed. */
  lists?: Record<string, { name: string }[]>;
  /** For each cluster, the revision of the file that lists it. The files of a folder are not all updated at once. */
  revisions?: Map<string, number>;
};

export const revisionFor = ({ revision, revisions }: FleetFile, { name }: Member): number =>
  revisions?.get(name) ?? revision;

function dialOutErrors(member: Member): FieldError[] {
  if (member.admitConnection?.dialOut)
    return [{ path: ["admitConnection", "dialOut"], message: "belongs in connection" }];
  if (!dialsOut(member)) return [];
  return [
    ...(member.hub ? [{ path: ["hub"], message: "the hub cannot dial out" }] : []),
    ...(member.admitConnection ? [{ path: ["admitConnection"], message: "a cluster that dials out has none" }] : []),
    ...(hasModule(member, "fleet")
      ? []
      : [{ path: ["modules"], message: "a cluster that dials out needs the module fleet" }]),
  ];
}

function moduleErrors(member: Member, modules: readonly Module[]): FieldError[] {
  return Object.entries(member.modules).flatMap(([name, settings]) => {
    const path = ["modules", name];
    const module = modules.find((candidate) => candidate.name === name);
    if (module) return check(module.settings ?? z.strictObject({}), settings, path).errors ?? [];
    const names = modules.map((known) => known.name).join(", ");
    const hint = "a project's own need --config, or the bundles of `wakeline build`";
    return [{ path, message: `unknown module; the modules are ${names} (${hint})` }];
  });
}

function roleErrors({ stackAccounts, stackAccountRoles = {} }: Member): FieldError[] {
  const unlisted = Object.keys(stackAccountRoles).filter((account) => !stackAccounts.includes(account));
  return unlisted.map((account) => ({ path: ["stackAccountRoles", account], message: "is not in stackAccounts" }));
}

function rivalErrors(member: Member, others: Member[]): FieldError[] {
  if (others.some(({ name }) => name === member.name))
    return [{ path: ["name"], message: `${member.name} is listed twice` }];
  const hub = member.hub && others.find((other) => other.hub);
  return hub ? [{ path: ["hub"], message: `${hub.name} is the hub already` }] : [];
}

/** Adds a document's items of the modules' lists to `lists`. */
function addItems(lists: NonNullable<FleetFile["lists"]>, document: Json, modules: readonly Module[]): FieldError[] {
  return modules
    .flatMap(({ fleetLists = {} }) => Object.entries(fleetLists))
    .flatMap(([key, schema]) => {
      const { value = [], errors = [] } = check(z.array(schema).max(MOST_LIST_ITEMS), at(document, key) ?? [], [key]);
      const all = [...(lists[key] ?? []), ...value];
      lists[key] = all;
      const repeats = value.flatMap((item, index) =>
        all.find(({ name }) => name === item.name) === item
          ? []
          : [{ path: [key, index, "name"], message: `${item.name} is listed twice` }],
      );
      return [...errors, ...repeats];
    });
}

/**
 * Refuses a `Local` window for a cluster with no time zone. It could never open, and would block the cluster for good.
 */
function refuseZoneless({ settings, members }: FleetFile, path: string): void {
  for (const window of settings?.windows ?? []) {
    const member = members.find((one) => holdsIn(window, one) && zoneFor(window.timeZone, one) === undefined);
    if (member)
      throw new InputError(
        `${path}: the window ${window.name} is in Local time, and cluster ${member.name} has no timeZone`,
      );
  }
}

/** Joins the files of a fleet. Its revision is the highest among them. */
export function parseFleet(files: { path: string; text: string }[], modules: readonly Module[]): FleetFile {
  const lists: FleetFile["lists"] = {};
  const fleet: FleetFile = { revision: 0, members: [], revisions: new Map(), lists };
  const listKeys = modules.flatMap(({ fleetLists = {} }) => Object.keys(fleetLists));
  const stackKinds: string[] = [];
  let bytes = 0;
  for (const { path, text } of files) {
    bytes += Buffer.byteLength(text);
    if (bytes > FLEET_LIMITS.bytes)
      throw new InputError(`${path}: the fleet file is limited to ${FLEET_LIMITS.bytes / 2 ** 20} MiB in all`);
    parseYaml(text, path, { duplicateKeys: "refuse" }).forEach((document: Json, index) => {
      const { value, errors = [] } = check(
        fileSchema,
        isObject(document) ? without(document, ...listKeys) : (document ?? {}),
      );
      errors.push(...sizeErrors(document), ...addItems(lists, document, modules));
      value?.clusters.forEach((member, position) => {
        const found = [
          ...moduleErrors(member, modules),
          ...roleErrors(member),
          ...dialOutErrors(member),
          ...rivalErrors(member, fleet.members),
        ];
        errors.push(...found.map((error) => ({ ...error, path: ["clusters", position, ...error.path] })));
        fleet.members.push(member);
        fleet.revisions?.set(member.name, value.revision);
      });
      for (const list of ["notifications", "inboundWebhooks"] as const) {
        const names = (fleet.settings?.[list] ?? []).map(({ name }) => name);
        value?.[list].forEach(({ name }, position) => {
          if (names.includes(name)) errors.push({ path: [list, position, "name"], message: `${name} is listed twice` });
          names.push(name);
        });
      }
      if (errors.length > 0) {
        const lineOf = lineFinder(text);
        throw new InputError(
          errors.map((error) => `${path}:${lineOf(index, error.path)}: ${formatFieldError(error)}`).join("\n"),
        );
      }
      fleet.revision = Math.max(fleet.revision, value?.revision ?? 0);
      stackKinds.push(...(value?.stackKinds ?? []));
      if (value) fleet.settings = joinFleetSettings(fleet.settings ?? NO_FLEET_SETTINGS, value);
    });
  }
  // Refuse an empty fleet. An editor may truncate the file before writing, and every message would then be dropped.
  if (fleet.members.length === 0) throw new InputError(`${files[0]?.path ?? "the fleet folder"}: lists no cluster`);
  for (const member of stackKinds.length > 0 ? fleet.members : [])
    member.stackKinds = [...new Set([...stackKinds, ...(member.stackKinds ?? [])])];
  refuseZoneless(fleet, files[0]?.path ?? "");
  return fleet;
}

/** A cluster with every module on and placeholder settings: for `render`, the emulator and a bare kubeconfig. */
export function localMember(name: string, modules: readonly Module[]): Member {
  const settings = modules.map((module) => [module.name, module.localSettings ?? {}]);
  return { ...memberSchema.parse({ name: "local", hub: true, modules: Object.fromEntries(settings) }), name };
}
