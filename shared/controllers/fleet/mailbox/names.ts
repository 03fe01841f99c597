import { fieldRecordsOf } from "../../../core/objects/field-sets.ts";
import { derivedName } from "../../../core/objects/names.ts";
import { type Key, keyFor, type Live } from "../../../core/objects/object.ts";
import { kinds, wakelineResource } from "../../../core/objects/resources.ts";
import { SYSTEM_NAMESPACE } from "../../../core/objects/well-known.ts";
import { after, parseTime, timestamp } from "../../../core/values/time.ts";

// A cluster that dials out has a namespace on the hub, its mailbox. The hub puts Assignments and their bundles there. The
// member writes the status of those and of its Mailbox, and renews a Lease.

export const ASSIGNMENT = wakelineResource("Assignment");
export const MAILBOX = { ...wakelineResource("Mailbox"), plural: "mailboxes" };

/** A label on a mailbox's namespace, Lease and Assignments: the cluster. */
export const MAILBOX_OF = "wakeline.dev/mailbox-of";

/** A label with an Assignment's name: on its bundles' Secrets, and in a mailbox on itself. */
export const ASSIGNMENT_LABEL = "wakeline.dev/assignment";

/** On an Assignment that the member may take: the member's last heartbeat when the hub decided so. */
export const OFFERED_AT = "wakeline.dev/offered-at";

/** On the Lease: the part of the member's entry in the fleet file that changes without a new installation. */
export const ENTRY = "wakeline.dev/entry";

/** The name of the Lease, the Mailbox, the account and its role. It is also the member's field manager. */
export const MEMBER = "wakeline-member";

export const mailboxOf = (cluster: string): string => derivedName(cluster, "wakeline-mailbox");
export const leaseKey = (cluster: string): Key => keyFor(kinds.Lease, mailboxOf(cluster), MEMBER);
export const mailboxKey = (cluster: string): Key => keyFor(MAILBOX, mailboxOf(cluster), MEMBER);

/** The name of the hub's statement of its certificate authority, of the key that signs it, and of the role that reads it. */
export const TRUST = "wakeline-hub-trust";
export const TRUST_KEY = keyFor(kinds.ConfigMap, SYSTEM_NAMESPACE, TRUST);
export const SIGNER_KEY = keyFor(kinds.Secret, SYSTEM_NAMESPACE, TRUST);
export const ROOT_CA_KEY = keyFor(kinds.ConfigMap, SYSTEM_NAMESPACE, "kube-root-ca.crt");

export const BEAT_INTERVAL_MS = 20_000;

/** Three missed heartbeats. */
export const SILENCE_MS = 60_000;

/** When the forwarder reports a silence. The margin lets a function whose clock is behind find it too. */
export const SILENCE_NOTICED_MS = SILENCE_MS + 15_000;

/** Longer than the above, so that the hub always hears of the return of a member that an offer has run out on. */
export const OFFER_LIFETIME_MS = 120_000;

/** By the clock of the hub's API server, since a shop's clock may be far out. */
export const lastHeard = (lease: Live | undefined): Date | undefined =>
  lease && parseTime(fieldRecordsOf(lease).find(({ manager }) => manager === MEMBER)?.time);

/** Why nothing that the member has reported can be believed, if that is so. */
export function silenceOf(cluster: string, lease: Live | undefined, now: Date): string | undefined {
  if (!lease) return `it dials out, and has no mailbox: run \`wakeline join --cluster ${cluster}\``;
  const heard = lastHeard(lease);
  if (!heard) return "it dials out, and has not called yet";
  return now < after(heard, SILENCE_MS) ? undefined : `it dials out, and has been silent since ${timestamp(heard)}`;
}
