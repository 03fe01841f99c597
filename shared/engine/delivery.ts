import { formatKey, type Key } from "../core/objects/object.ts";

// The port through which keys travel from a forwarder to the reconciler.

/**
 * A request to reconcile an object. Without `controller`, it is for every controller of the kind. `isOrder` means that
 * a user's order or a rollback is pending, so the wakeup skips the queue.
 */
export type Wakeup = Key & { controller?: string; isOrder?: true };

/** Unique for each object and controller, so it also serves as a map key. */
export const formatWakeup = (wakeup: Wakeup): string => `${formatKey(wakeup)} ${wakeup.controller ?? ""}`;

/** Publishes a wakeup for `cluster`. `sender` names the other cluster, if the change happened there. */
export type Publish = (cluster: string, wakeup: Wakeup, sender?: string) => Promise<void>;

export type Delivery = {
  cluster: string;
  key: Wakeup;
  messageId?: string;
  sender?: string;
  /** The id of a resync that was requested shortly before the message was published. */
  resync?: string;
  /** By the broker's clock, which may differ from ours. */
  publishedAt?: Date;
};

/** Handles a delivery. A nacked delivery is redelivered. */
export type Receive = (delivery: Delivery) => Promise<"ack" | "nack">;

/** The controller that sends notifications, for every kind. */
export const NOTIFIER = "notifier";

/**
 * All controllers of an object share an ordering key, so that their reconciles run in turn and do not conflict. The
 * notifier has its own key, so that a slow receiver does not delay them.
 */
export const orderingKeyOf = (wakeup: Wakeup): string =>
  wakeup.controller === NOTIFIER ? formatWakeup(wakeup) : formatKey(wakeup);
