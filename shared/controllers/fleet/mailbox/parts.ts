import { type Key, keyFor, keyOf, type Live, type Manifest, sameKind } from "../../../core/objects/object.ts";
import { kinds } from "../../../core/objects/resources.ts";
import { rolloutSelector } from "../../../core/objects/rollout-metadata.ts";
import { hasLabel } from "../../../core/objects/selector.ts";
import { SYSTEM_NAMESPACE } from "../../../core/objects/well-known.ts";
import { at, textAt } from "../../../core/values/json.ts";
import { after } from "../../../core/values/time.ts";
import type { Reader } from "../../../sdk/contract.ts";
import { dialsOut } from "../../../sdk/member.ts";
import type { Controller, Interest, Kind, Permission, Relay, Watch } from "../../../sdk/module.ts";
import { conditionReporting, noReporting } from "../../../sdk/reporting.ts";
import { FLEET_RESTART, PART_OF, RESTART } from "../../restarts/names.ts";
import { STACK } from "../../stacks/names.ts";
import { copyWatch } from "../../stacks/rollout/standing.ts";
import { FLEET_ROLLOUT } from "../names.ts";
import {
  ASSIGNMENT,
  ASSIGNMENT_LABEL,
  lastHeard,
  MAILBOX,
  MAILBOX_OF,
  MEMBER,
  mailboxOf,
  ROOT_CA_KEY,
  SIGNER_KEY,
  SILENCE_NOTICED_MS,
  TRUST,
} from "./names.ts";

// The kinds, controllers, relay and permissions that mailboxes add to the fleet module. A mailbox is the namespace on
// the hub through which the hub talks to a member that dials out.

const common = { staysHome: true, schemaSuffices: "true" };

export const MAILBOX_KINDS: Kind[] = [
  {
    ...common,
    resource: ASSIGNMENT,
    reporting: conditionReporting,
    load: async () => (await import("./schema.ts")).assignment,
  },
  { ...common, resource: MAILBOX, reporting: noReporting, load: async () => (await import("./schema.ts")).mailbox },
];

/** The key of the rollout or restart that an Assignment is for. The key uses the Assignment's namespace. */
export function askerOf(assignment: Manifest): Key {
  const type = textAt(assignment, "spec", "for", "kind") === FLEET_RESTART.kind ? FLEET_RESTART : FLEET_ROLLOUT;
  return keyFor(type, assignment.metadata.namespace, textAt(assignment, "spec", "for", "name") ?? "");
}

const RESTARTS: Watch = {
  resource: RESTART,
  selector: hasLabel(PART_OF),
  reads: (restart) => ["conditions", "completionTime"].map((field) => at(restart, "status", field) ?? null),
};

function interests(assignment: Live): Interest[] {
  const asker = askerOf(assignment);
  return sameKind(asker, FLEET_ROLLOUT)
    ? [
        { ...STACK, selector: rolloutSelector(asker.name) },
        { ...kinds.Secret, selector: { matchLabels: { [ASSIGNMENT_LABEL]: assignment.metadata.name } } },
      ]
    : [{ ...RESTART, name: asker.name, watch: RESTARTS }];
}

const inSystem = { namespace: SYSTEM_NAMESPACE, metadataOnly: true };

export const MAILBOX_CONTROLLERS: Controller[] = [
  {
    name: "assignment",
    for: { resource: ASSIGNMENT, namespace: SYSTEM_NAMESPACE },
    watches: [copyWatch(STACK), { resource: kinds.Secret, ...inSystem }],
    interests,
    isAuxiliary: true,
    plainAnnotationNames: true,
    load: async () => (await import("./controller.ts")).assignmentController,
  },
  {
    name: "hub-trust",
    for: { resource: kinds.ConfigMap, ...inSystem, only: ({ metadata }) => metadata.name === TRUST },
    watches: [kinds.ConfigMap, kinds.Secret].map((resource) => ({ resource, ...inSystem })),
    interests: () => [ROOT_CA_KEY, SIGNER_KEY],
    isAuxiliary: true,
    load: async () => (await import("./trust.ts")).trustController,
  },
];

/**
 * What to wake when a member goes silent or returns. That includes every rollout, since a rollout may be waiting for a
 * member that has no Assignment yet.
 */
async function concernedWith(namespace: string | undefined, hub: Reader): Promise<Key[]> {
  const rollouts = await hub.list({ ...FLEET_ROLLOUT, ...inSystem });
  const askers = (await hub.list({ ...ASSIGNMENT, namespace })).map(askerOf);
  return [...rollouts.map(keyOf), ...askers.filter((key) => !sameKind(key, FLEET_ROLLOUT))];
}

/**
 * Wakes rollouts and restarts when a member answers, goes silent or returns, as the member's own forwarder would. An
 * ordinary heartbeat wakes nothing.
 */
export const mailboxRelay: Relay = {
  name: "fleet-mailboxes",
  watches: () => [
    {
      resource: ASSIGNMENT,
      selector: hasLabel(MAILBOX_OF),
      reads: ({ status }) => (textAt(status, "answer") === undefined ? undefined : status),
      concerns: (assignment) => [askerOf(assignment)],
    },
    {
      resource: kinds.Lease,
      selector: hasLabel(MAILBOX_OF),
      reads: (lease) => lastHeard(lease) && true,
      lapsesAt: (lease) => after(lastHeard(lease) ?? new Date(0), SILENCE_NOTICED_MS),
      concerns: (lease) => [keyOf(lease)],
    },
  ],
  to: (members) => members.find(({ hub }) => hub),
  async unpack(key, members, hub) {
    // The namespace identifies the sender, since a member can write only in its own mailbox.
    const sender = members.find((member) => dialsOut(member) && mailboxOf(member.name) === key.namespace)?.name;
    if (sender === undefined) return [];
    const keys = sameKind(key, kinds.Lease) ? await concernedWith(key.namespace, hub) : [key];
    return keys.map((one) => ({ key: keyFor(one, SYSTEM_NAMESPACE, one.name), sender }));
  },
};

export const MAILBOX_PERMISSIONS: Permission[] = [
  { resources: [ASSIGNMENT, kinds.Lease, RESTART], verbs: ["list", "watch"], holder: "forwarder" },
  {
    resources: [ASSIGNMENT],
    verbs: ["get", "list", "create", "patch", "delete"],
  },
  { resources: [kinds.Lease], verbs: ["list"] },
  { resources: [kinds.Lease], verbs: ["get", "patch"], names: [MEMBER] },
  // For the CLI's commands, which may run with the functions' credentials.
  { resources: [MAILBOX], verbs: ["get"] },
];
