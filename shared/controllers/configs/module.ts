import { annotationOf, isKind, keyFor, type Live } from "../../core/objects/object.ts";
import { progressing } from "../../core/objects/readiness.ts";
import { kinds } from "../../core/objects/resources.ts";
import { selectorSchema } from "../../core/objects/selector.ts";
import { at, objectAt, textAt } from "../../core/values/json.ts";
import type { Interest, Module } from "../../sdk/module.ts";
import { conditionReporting, type Reporting } from "../../sdk/reporting.ts";
import { isFinished, RESTART } from "../restarts/names.ts";
import { LAYERED_CONFIG, OUTPUT_OF } from "./names.ts";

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

/** `Ready` speaks of the output alone. Its consumers have it only once their restart has succeeded. */
const configReporting: Reporting = {
  ...conditionReporting,
  readiness(config) {
    const readiness = conditionReporting.readiness(config);
    const status = objectAt(config, "status");
    if (readiness.state !== "ready") return readiness;
    if (status.lastRestartFailure !== undefined) return { ...readiness, state: "failed" };
    if (status.restartOwed) return progressing("RestartOwed", "its restart waits for the cooldown to end");
    return status.restarting ? progressing("Restarting", `Restart ${status.lastRestart} has not finished`) : readiness;
  },
};

export const configs: Module = {
  name: "configs",
  kinds: [
    {
      resource: LAYERED_CONFIG,
      roles: { read: "view", write: "edit" },
      reporting: configReporting,
      load: async () => (await import("./schema.ts")).layeredConfig,
    },
  ],
  controllers: [
    {
      name: "layered-config",
      for: { resource: LAYERED_CONFIG },
      watches: [
        { resource: kinds.ConfigMap, metadataOnly: true },
        { resource: RESTART, reads: isFinished },
      ],
      interests,
      plainAnnotationNames: true,
      load: async () => (await import("./controller.ts")).layeredConfigController,
    },
  ],
  ownerOf(object) {
    const name = isKind(object, kinds.ConfigMap) ? annotationOf(object, OUTPUT_OF) : undefined;
    return name ? keyFor(LAYERED_CONFIG, object.metadata.namespace, name) : undefined;
  },
  permissions: () => [
    { resources: [kinds.ConfigMap], verbs: ["get", "list", "create", "patch"] },
    { resources: [RESTART], verbs: ["get", "list", "create", "delete"] },
  ],
};
