import { SYSTEM_NAMESPACE } from "../../core/objects/marks.ts";
import { isKind, keyFor } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { type Module, modulesOf } from "../../sdk/module.ts";
import { conditionReporting } from "../../sdk/reporting.ts";
import { sourceInterests } from "../../sdk/source-interests.ts";
import { rolloutAnnouncer } from "./announcer.ts";
import { carriedKinds } from "./carried.ts";
import { confirmationHooks, copiesRelay } from "./confirmation.ts";
import { FLEET_MODULE, FLEET_ROLLOUT, sourceEntriesOf, stampOf } from "./names.ts";

/** `others` are the modules whose kinds a rollout may hold. */
export function fleetModule(others: readonly Module[]): Module {
  return {
    name: FLEET_MODULE,
    kinds: [
      {
        resource: FLEET_ROLLOUT,
        reporting: conditionReporting,
        announcer: rolloutAnnouncer,
        staysHome: true,
        load: async () => (await import("./schema.ts")).fleetRollout,
      },
    ],
    controllers: [
      {
        name: "fleet-rollout",
        for: { resource: FLEET_ROLLOUT },
        watches: [kinds.ConfigMap, kinds.Secret].map((resource) => ({
          resource,
          namespace: SYSTEM_NAMESPACE,
          metadataOnly: true,
        })),
        interests: (rollout) => sourceInterests(rollout, sourceEntriesOf(rollout)),
        plainMarks: true,
        load: async () => (await import("./controller.ts")).rolloutController(carriedKinds(others)),
      },
    ],
    relays: [copiesRelay],
    permissions(member) {
      const resources = carriedKinds(modulesOf(member, others)).map(({ resource }) => resource);
      return [
        { resources, verbs: ["get", "list", "create", "patch"] },
        // For the placeholders of a wave's gates.
        { resources: [kinds.Pod], verbs: ["list"] },
        // For `prune`, and in the hub for old revisions.
        { resources: resources.filter((resource) => resource !== kinds.Namespace), verbs: ["delete"] },
        { resources, verbs: ["list", "watch"], holder: "forwarder" },
      ];
    },
    ...confirmationHooks,
    ownerOf(object) {
      const stamp = stampOf(object);
      // Rollouts and Stacks may share a Namespace.
      if (!stamp || stamp.leftBehind || isKind(object, kinds.Namespace)) return undefined;
      return { ...keyFor(FLEET_ROLLOUT, SYSTEM_NAMESPACE, stamp.rollout), isRemote: true };
    },
  };
}
