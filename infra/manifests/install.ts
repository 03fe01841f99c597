import type { Manifest } from "../../shared/core/object.ts";
import { type Member, modulesOf } from "../../shared/runtime/fleet.ts";
import type { Module } from "../../shared/runtime/module.ts";
import { crdsFor } from "./crds.ts";
import { flowControl } from "./flow-control.ts";
import { type ForwarderOptions, forwarderManifests } from "./forwarder.ts";
import { baseRbac, moduleRbac } from "./rbac.ts";

/** What a cluster needs for the modules that its entry in the fleet file switches on, in the order to apply it. */
export async function installManifests(
  member: Member,
  allModules: readonly Module[],
  options: ForwarderOptions & { crds: boolean },
): Promise<Manifest[]> {
  const modules = modulesOf(member, allModules);
  const users = [...new Set(member.cloud?.functionAccounts)];
  return [
    ...(options.crds ? await crdsFor(modules) : []),
    ...baseRbac(users),
    ...flowControl(users),
    ...modules.flatMap((module) => moduleRbac(module, member, users)),
    ...forwarderManifests(member, options),
  ];
}
