// Refuses a project's modules that could not run beside wakeline's own.

import * as z from "zod";
import { modulesWith } from "../controllers/index.ts";
import { dnsLabelSchema, formatKind, objectNameSchema, sameKind } from "../core/objects/object.ts";
import { kinds, type Resource, WAKELINE_GROUP } from "../core/objects/resources.ts";
import { InputError, messageOf } from "../core/values/errors.ts";
import { textAt } from "../core/values/json.ts";
import { VALIDATE_HOOK } from "../engine/admission/address.ts";
import { probeWebhook } from "../engine/admission/probe.ts";
import { bindingsOf } from "../engine/catalog.ts";
import { NOTIFIER } from "../engine/delivery.ts";
import { type Kind, kindsOf, type Module } from "../sdk/module.ts";
import { refuseWrong } from "../sdk/project/declaration.ts";
import { type Config, moduleSchema } from "../sdk/project/define-module.ts";
import { crdFault } from "./manifests/crd-faults.ts";
import { crdName } from "./manifests/crds.ts";
import { structuralSchema } from "./manifests/structural-schema.ts";

const MOST_MODULES = 100;

const configSchema = z.strictObject(
  { modules: z.array(moduleSchema).max(MOST_MODULES) },
  {
    error: ({ code }) =>
      code === "invalid_type" ? "it must `export default defineConfig({ modules: […] })`" : undefined,
  },
);

const isLabel = (name: string): boolean => /^[a-z]/.test(name) && dnsLabelSchema.safeParse(name).success;

/** The API server's rules for a CRD's names. */
function nameFault({ group, version, kind, plural }: Resource): string | undefined {
  if (
    !group.includes(".") ||
    !objectNameSchema.safeParse(group).success ||
    !group.split(".").every((part) => dnsLabelSchema.safeParse(part).success)
  )
    return `the group ${JSON.stringify(group)} must be a domain with a dot, such as example.com`;
  if (group === WAKELINE_GROUP || /(^|\.)(k8s|kubernetes)\.io$/.test(group))
    return `the group ${group} is taken: use a domain of your own`;
  if (!isLabel(version)) return `the version ${JSON.stringify(version)} must be a word such as v1 or v1alpha1`;
  if (!/^[A-Z][A-Za-z0-9]{0,58}$/.test(kind))
    return "a kind must be one word of up to 59 letters and digits that starts with a capital";
  return isLabel(plural) ? undefined : `the plural ${JSON.stringify(plural)} must be a lower-case word`;
}

async function kindFault({ resource, load }: Kind, others: Resource[]): Promise<string | undefined> {
  const rival = others.find((other) => sameKind(other, resource) || crdName(other) === crdName(resource));
  if (rival) return `the name is taken by the kind ${formatKind(rival)} (${crdName(rival)})`;
  const { spec, status } = await load();
  const fault = nameFault(resource) ?? crdFault(spec, "spec") ?? crdFault(status, "status");
  if (fault) return fault;
  const [part] =
    Object.entries({ spec, status }).find(
      ([, schema]) => (textAt(structuralSchema(schema), "type") ?? "object") !== "object",
    ) ?? [];
  return part && `${part}: a CRD's ${part} must be an object`;
}

/**
 * The names that must be unique. Controllers and relays share one namespace in messages, and field managers are named
 * after both modules and controllers.
 */
function namesOf({ name, controllers, relays = [], webhooks = [] }: Module): { names: string[]; hooks: string[] } {
  return {
    names: [name, ...[...controllers, ...relays].map((part) => part.name)],
    hooks: webhooks.map((hook) => hook.name),
  };
}

async function moduleFault(module: Module, earlier: Module[]): Promise<string | undefined> {
  const resources = [...Object.values(kinds), ...kindsOf(earlier).map(({ resource }) => resource)];
  for (const kind of module.kinds ?? []) {
    const fault = await kindFault(kind, resources);
    if (fault) return `${formatKind(kind.resource)}: ${fault}`;
    resources.push(kind.resource);
  }
  const reserved = { names: [NOTIFIER, "cli", "dev", "forwarder"], hooks: [VALIDATE_HOOK, probeWebhook.name] };
  for (const sort of ["names", "hooks"] as const) {
    for (const name of namesOf(module)[sort]) {
      const holder = earlier.find((other) => namesOf(other)[sort].includes(name));
      if (holder || reserved[sort].includes(name))
        return `the name ${name} is taken by ${holder ? `the module ${holder.name}` : "wakeline"}: give it another \`name\``;
    }
  }
  bindingsOf([...earlier, module]);
  return undefined;
}

/** The modules of a project's configuration. Throws an `InputError` that starts with `place`. */
export async function checkedModules(config: unknown, place: string): Promise<readonly Module[]> {
  refuseWrong(configSchema, config, place);
  const { modules } = config as Config;
  const earlier = modulesWith([]);
  for (const module of modules) {
    const fault = await moduleFault(module, earlier).catch(messageOf);
    if (fault) throw new InputError(`${place}: module ${module.name}: ${fault}`);
    earlier.push(module);
  }
  return modules;
}
