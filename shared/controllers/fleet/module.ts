import { isKind, type Key, keyFor, type Live } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { stampOf } from "../../core/objects/rollout-metadata.ts";
import { SYSTEM_NAMESPACE } from "../../core/objects/well-known.ts";
import { digest } from "../../core/values/json.ts";
import { type Module, modulesOf, type Relay } from "../../sdk/module.ts";
import { diagnosedReporting } from "../../sdk/reporting.ts";
import { sourceInterests } from "../../sdk/source-interests.ts";
import { STACK } from "../stacks/names.ts";
import { carriedKinds } from "../stacks/rollout/carried.ts";
import { copyWatch } from "../stacks/rollout/standing.ts";
import { rolloutAnnouncer } from "./announcer.ts";
import { ASSIGNMENT } from "./mailbox/names.ts";
import { askerOf, MAILBOX_CONTROLLERS, MAILBOX_KINDS, MAILBOX_PERMISSIONS, mailboxRelay } from "./mailbox/parts.ts";
import {
  ABORT_FORM,
  FLEET_MODULE,
  FLEET_ROLLOUT,
  ORDER_PREFIX,
  REVISIONS_FINALIZER,
  sourceEntriesOf,
  UNDO_FORM,
} from "./names.ts";

function rolloutOf(stack: Live): Key[] {
  const stamp = stampOf(stack);
  return stamp && !stamp.leftBehind ? [keyFor(FLEET_ROLLOUT, SYSTEM_NAMESPACE, stamp.rollout)] : [];
}

function ordersOn({ metadata: { annotations = {} } }: Live): string | undefined {
  const isOrder = (name: string): boolean => name.startsWith(ORDER_PREFIX) || name === ABORT_FORM || name === UNDO_FORM;
  const orders = Object.entries(annotations).filter(([name]) => isOrder(name));
  return orders.length > 0 ? digest(orders) : undefined;
}

/** Tells the hub when one of a rollout's Stacks is edited, is deleted or changes its health. */
const copiesRelay: Relay = {
  name: "fleet-copies",
  watches: () => [{ ...copyWatch(STACK), concerns: rolloutOf }],
  to: (members) => members.find((member) => member.hub),
};

/** `others` are the modules whose kinds a rollout may hold. */
export function fleetModule(others: readonly Module[]): Module {
  return {
    name: FLEET_MODULE,
    kinds: [
      {
        resource: FLEET_ROLLOUT,
        roles: { read: "edit" },
        reporting: diagnosedReporting,
        announcer: rolloutAnnouncer,
        staysHome: true,
        load: async () => (await import("./schema.ts")).fleetRollout,
      },
      ...MAILBOX_KINDS,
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
        orders: ordersOn,
        finalizer: {
          name: REVISIONS_FINALIZER,
          waitsForNothing: true,
          async letGo(rollout, hub) {
            await (await import("./revisions.ts")).deleteRevisions(rollout, hub);
            const { withdraw } = await import("./mailbox/post.ts");
            const isHonoured = rollout.metadata.namespace === SYSTEM_NAMESPACE;
            if (isHonoured) await withdraw(hub, { kind: "FleetRollout", name: rollout.metadata.name });
            return [];
          },
        },
        plainAnnotationNames: true,
        load: async () => (await import("./controller.ts")).rolloutController(others),
      },
      ...MAILBOX_CONTROLLERS,
    ],
    relays: [copiesRelay, mailboxRelay],
    permissions(member) {
      const resources = carriedKinds(modulesOf(member, others));
      return [
        { resources, verbs: ["get", "list", "create", "patch"] },
        // To list pods for the `NEW_PODS` placeholder of a wave's gates.
        { resources: [kinds.Pod], verbs: ["list"] },
        // For `prune`, and for deleting old revisions in the hub.
        { resources: resources.filter((resource) => resource !== kinds.Namespace), verbs: ["delete"] },
        { resources, verbs: ["list", "watch"], holder: "forwarder" },
        ...MAILBOX_PERMISSIONS,
      ];
    },
    ownerOf(object) {
      if (isKind(object, ASSIGNMENT)) return { ...askerOf(object), isRemote: true };
      const stamp = stampOf(object);
      // A Namespace has no single owner, since rollouts and Stacks may share it.
      if (!stamp || stamp.leftBehind || isKind(object, kinds.Namespace)) return undefined;
      return { ...keyFor(FLEET_ROLLOUT, SYSTEM_NAMESPACE, stamp.rollout), isRemote: true };
    },
  };
}
