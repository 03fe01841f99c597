/** How each cluster's push subscription is set up, in the emulator and in Google Cloud alike. */
export const SUBSCRIPTION = {
  /** Also the push's HTTP timeout. */
  ackDeadlineSeconds: 60,
  /** A nack means that the cluster is down, so the first retry comes soon and later ones cost little. */
  minimumBackoffSeconds: 1,
  maximumBackoffSeconds: 60,
  /** The most that Pub/Sub allows. A key that is given up is published again by the forwarder's resync. */
  maxDeliveryAttempts: 100,
};

export type SubscriptionSettings = typeof SUBSCRIPTION;

export const DEAD_LETTERS = "wakeline.dead-letters";

/** A reconcile's time budget. The other half of the ack deadline is for requests in flight and saving the outcome. */
export const PASS_BUDGET_MS = (SUBSCRIPTION.ackDeadlineSeconds * 1000) / 2;
