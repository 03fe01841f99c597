import { at, textAt } from "../../core/json.ts";
import { keyFor, type Live } from "../../core/object.ts";
import { kinds, wakelineResource } from "../../core/resources.ts";
import { selectorSchema } from "../../core/selector.ts";
import type { Interest, Module } from "../../runtime/module.ts";
import { conditionReporting } from "../../runtime/reporting.ts";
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
