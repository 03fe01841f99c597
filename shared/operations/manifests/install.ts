import type { Manifest } from "../../core/objects/object.ts";
import { WAKELINE_GROUP } from "../../core/objects/resources.ts";
import { at } from "../../core/values/json.ts";
import type { Member } from "../../sdk/member.ts";
import { type Module, modulesOf } from "../../sdk/module.ts";
import { crdsFor } from "./crds.ts";
import { flowControl } from "./flow-control.ts";
import { type ForwarderOptions, forwarderManifests } from "./forwarder.ts";
import { baseRbac, moduleRbac } from "./rbac.ts";

/** What a cluster needs for the modules that its entry in the fleet file switches on, in the order to apply it. */
export async function installManifests(
  member: Member,
  allModules: readonly Module[],
  options: ForwarderOptions & { crds: "all" | "own" | "none" },
): Promise<Manifest[]> {
  const modules = modulesOf(member, allModules);
  const isWanted = (crd: Manifest): boolean => options.crds === "all" || at(crd, "spec", "group") === WAKELINE_GROUP;
  return [
    ...(options.crds === "none" ? [] : await crdsFor(modules)).filter(isWanted),
    ...baseRbac(member),
    ...flowControl(member),
    ...modules.flatMap((module) => moduleRbac(module, member)),
    ...forwarderManifests(member, options),
  ];
}
