// The package's public API. Every export must be supported for good, so keep it small.
import { modulesWith } from "../shared/controllers/index.ts";
import { parseManifests } from "../shared/core/objects/documents.ts";
import type { Key, Labels, Manifest } from "../shared/core/objects/object.ts";
import { stringify } from "../shared/core/values/json.ts";
import { localMember } from "../shared/engine/fleet-file/parse.ts";
import { checkedModules } from "../shared/operations/project.ts";
import { render as renderLocated } from "../shared/operations/render/render.ts";
import type { Module } from "../shared/sdk/module.ts";

export { mergeKubelet } from "../shared/core/merge/kubelet/merge.ts";
export {
  explainLayers,
  type Layer,
  type Merged,
  mergeGeneric,
  type Origin,
} from "../shared/core/merge/layers.ts";
export { mergePatch } from "../shared/core/merge/merge-patch.ts";
export type { Key, Manifest } from "../shared/core/objects/object.ts";
export { InputError } from "../shared/core/values/errors.ts";
export type { Json, JsonObject } from "../shared/core/values/json.ts";
export {
  compareQuantities,
  formatQuantity,
  parseQuantity,
  type Quantity,
  QuantityError,
} from "../shared/core/values/quantity.ts";
export { nextRun, type Schedule } from "../shared/core/values/schedule.ts";
export { formatYaml, parseYaml } from "../shared/core/values/yaml.ts";

export type RenderOptions = {
  /** The cluster to render for, as the fleet file would describe it. Every module is on. */
  cluster?: { name?: string; labels?: Labels; vars?: Labels };
  /** For objects that name none. Default `default`. */
  namespace?: string;
  /** The clock stands still at this time. */
  now?: Date;
  /** A project's own modules, to run alongside the built-in ones. */
  modules?: readonly Module[];
};

export type RenderResult = {
  objects: Manifest[];
  /** The objects whose last reconcile failed. */
  failures: { key: Key; reason: string; message: string }[];
  warnings: string[];
};

/** `wakeline render`, on YAML text or objects. Throws an `InputError` for what a cluster would refuse. */
export async function render(
  input: string | Manifest[],
  { cluster = {}, namespace = "default", now, modules: own = [] }: RenderOptions = {},
): Promise<RenderResult> {
  const modules = modulesWith(await checkedModules({ modules: own }, "render"));
  const text = typeof input === "string" ? input : stringify({ apiVersion: "v1", kind: "List", items: input }, 2);
  const { name = "local", labels = {}, vars = {} } = cluster;
  const member = { ...localMember(name, modules), labels, vars };
  const { objects, failures, warnings } = await renderLocated(parseManifests(text, "input"), {
    modules,
    member,
    namespace,
    now,
  });
  const failed = failures.map(({ key, failure: { reason, message } }) => ({ key, reason, message }));
  return { objects, failures: failed, warnings };
}
