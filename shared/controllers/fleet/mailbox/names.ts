import { fieldRecordsOf } from "../../../core/objects/field-sets.ts";
import { derivedName } from "../../../core/objects/names.ts";
import { type Key, keyFor, type Live } from "../../../core/objects/object.ts";
import { kinds, wakelineResource } from "../../../core/objects/resources.ts";
import { SYSTEM_NAMESPACE } from "../../../core/objects/well-known.ts";
import { after, parseTime, timestamp } from "../../../core/values/time.ts";

// A cluster that dials out has a namespace on the hub, its mailbox. The hub puts Assignments and their bundles there.
// The member writes the status of those and of its Mailbox, and renews a Lease.

export const ASSIGNMENT = wakelineResource("Assignment");
export const MAILBOX = { ...wakelineResource("Mailbox"), plural: "mailboxes" };

/** A label on a mailbox's namespace, Lease and Assignments. Its value is the cluster's name. */
export const MAILBOX_OF = "wakeline.dev/mailbox-of";

/**
 * A label that holds an Assignment's name. It is on the Secrets of its bundles, and on the Assignment in the mailbox.
 */
export const ASSIGNMENT_LABEL = "wakeline.dev/assignment";

/**
 * An annotation that offers an Assignment to the member. It holds the member's last heartbeat at the time of the offer.
 */
export const OFFERED_AT = "wakeline.dev/offered-at";

/** An annotation on the Lease. It holds the member's fleet file settings that can change without a new installation. */
export const ENTRY = "wakeline.dev/entry";

/** The name of the Lease, the Mailbox, the account and its role. It is also the member's field manager. */
export const MEMBER = "wakeline-member";

export const mailboxOf = (cluster: string): string => derivedName(cluster, "wakeline-mailbox");
export const leaseKey = (cluster: string): Key => keyFor(kinds.Lease, mailboxOf(cluster), MEMBER);
export const mailboxKey = (cluster: string): Key => keyFor(MAILBOX, mailboxOf(cluster), MEMBER);

/**
 * The name shared by the hub's signed statement of its certificate authority, the signing key and the reader's role.
 */
export const TRUST = "wakeline-hub-trust";
export const TRUST_KEY = keyFor(kinds.ConfigMap, SYSTEM_NAMESPACE, TRUST);
export const SIGNER_KEY = keyFor(kinds.Secret, SYSTEM_NAMESPACE, TRUST);
export const ROOT_CA_KEY = keyFor(kinds.ConfigMap, SYSTEM_NAMESPACE, "kube-root-ca.crt");

export const BEAT_INTERVAL_MS = 20_000;

/** Three missed heartbeats. */
export const SILENCE_MS = 60_000;

/**
 * How long the forwarder waits to report a silence. The margin lets a function with a slow clock see the silence too.
 */
export const SILENCE_NOTICED_MS = SILENCE_MS + 15_000;

/**
 * Longer than `SILENCE_NOTICED_MS`. So if an offer expires, the member was reported silent and its return is reported.
 */
export const OFFER_LIFETIME_MS = 120_000;

/** The time of the member's last heartbeat. It uses the clock of the hub's API server: the member's may be far off. */
export const lastHeard = (lease: Live | undefined): Date | undefined =>
  lease && parseTime(fieldRecordsOf(lease).find(({ manager }) => manager === MEMBER)?.time);

/**
 * Says why the member's reports cannot be trusted: it has no mailbox, or no recent heartbeat. Otherwise `undefined`.
 */
export function silenceOf(cluster: string, lease: Live | undefined, now: Date): string | undefined {
  if (!lease) return `it dials out, and has no mailbox: run \`wakeline join --cluster ${cluster}\``;
  const heard = lastHeard(lease);
  if (!heard) return "it dials out, and has not called yet";
  return now < after(heard, SILENCE_MS) ? undefined : `it dials out, and has been silent since ${timestamp(heard)}`;
}
