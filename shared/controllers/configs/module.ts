import { keyFor, type Live } from "../../core/objects/object.ts";
import { kinds, wakelineResource } from "../../core/objects/resources.ts";
import { selectorSchema } from "../../core/objects/selector.ts";
import { at, textAt } from "../../core/values/json.ts";
import type { Interest, Module } from "../../sdk/module.ts";
import { conditionReporting } from "../../sdk/reporting.ts";
import { isFinished, RESTART } from "../restarts/module.ts";

export const LAYERED_CONFIG = wakelineResource("LayeredConfig");

function interests(config: Live): Interest[] {
  const { namespace } = config.metadata;
  const names = ["base", "output"].flatMap((field) => textAt(config, "spec", field, "name") ?? []);
  const selector = selectorSchema.safeParse(at(config, "spec", "dropIns")).data;
  const dropIns = selector ? [{ ...keyFor(kinds.ConfigMap, namespace, ""), selector }] : [];
  const restart = textAt(config, "status", "lastRestart");
  return [
    ...names.map((name) => keyFor(kinds.ConfigMap, namespace, name)),
    ...dropIns,
    ...(restart ? [keyFor(RESTART, namespace, restart)] : []),
  ];
}

export const configs: Module = {
  name: "configs",
  subjects: [{ resource: LAYERED_CONFIG, reporting: conditionReporting, interests }],
  watches: [
    { resource: kinds.ConfigMap, metadataOnly: true },
    { resource: RESTART, reads: isFinished },
  ],
  permissions: () => [
    { resources: [kinds.ConfigMap], verbs: ["get", "list", "create", "patch"] },
    { resources: [RESTART], verbs: ["get", "list", "create", "delete"] },
  ],
  definitions: async () => [(await import("./schema.ts")).layeredConfig],
  controllers: async () => [(await import("./controller.ts")).layeredConfigController],
};
