import { annotationOf, listAt, type Manifest, namespacedResource } from "../../sdk/public.ts";

export const BROKER_CELL = namespacedResource("internal.events.cloud.google.com/v1alpha1", "BrokerCell");

export const BROKER = namespacedResource("eventing.knative.dev/v1beta1", "Broker");

export const TRIGGER = namespacedResource("eventing.knative.dev/v1beta1", "Trigger");

export const CELL_LABEL = "brokerCell";

export function isGoogleBroker(broker: Manifest): boolean {
  return annotationOf(broker, "eventing.knative.dev/broker.class") === "googlecloud";
}

export function hasAddress(endpoints: Manifest | undefined): boolean {
  return listAt(endpoints, "subsets").some((subset) => listAt(subset, "addresses").length > 0);
}
