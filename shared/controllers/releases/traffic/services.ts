import { controllerReference, type Labels, type Live, type Manifest } from "../../../core/objects/object.ts";
import { selects } from "../../../core/objects/selector.ts";
import { at, equal, type JsonObject, listAt, objectAt, textAt, without } from "../../../core/values/json.ts";
import { CANARY_FOR, SERVICE_NAME, TEMPLATE_HASH } from "../names.ts";
import { serviceLoanOf } from "./loans.ts";
import { canaryName } from "./rules.ts";

/** Ownership labels. They are not copied, since they would make a tool treat the canary as its own and prune it. */
const OWNERSHIP_LABEL = /^([a-z.]+\.)?(wakeline\.dev|applyset\.kubernetes\.io|kapp\.k14s\.io)\//;

export const selectedRevision = (service: Live | undefined): string | undefined =>
  textAt(service, "spec", "selector", TEMPLATE_HASH);

export const canaryHolder = (service: Live): string | undefined => service.metadata.labels?.[CANARY_FOR];

export function ownersSelector(service: Live): Labels {
  const selector = objectAt(service, "spec", "selector") as Labels;
  return serviceLoanOf(service) ? without(selector, TEMPLATE_HASH) : selector;
}

export function selectsPods(service: Live, labels: Labels): boolean {
  const matchLabels = ownersSelector(service);
  return Object.keys(matchLabels).length > 0 && selects({ matchLabels }, labels);
}

/**
 * The canary of a Service: a second Service that selects only the new pods. It has the Service's labels, so whatever
 * scrapes the Service scrapes the new pods too. The Service owns it, and not the release, because a route may still
 * lead to it when someone removes the release by force.
 */
export function canaryFor(service: Live, release: string, revision: string | undefined): Manifest {
  const { name, namespace, labels = {} } = service.metadata;
  const shared = Object.entries(labels).filter(([key]) => !OWNERSHIP_LABEL.test(key));
  const { ipFamilies, ipFamilyPolicy } = objectAt(service, "spec");
  return {
    apiVersion: "v1",
    kind: "Service",
    metadata: {
      name: canaryName(name),
      namespace,
      labels: { ...Object.fromEntries(shared), [CANARY_FOR]: release },
      ownerReferences: [controllerReference(service)],
    },
    spec: {
      selector: { ...ownersSelector(service), [TEMPLATE_HASH]: revision },
      ports: listAt(service, "spec", "ports").map((port) => without(objectAt(port), "nodePort")),
      ipFamilies,
      ipFamilyPolicy,
    },
  };
}

/** The parts of a canary that must follow its Service and its release. */
export function mirrored({ metadata, spec }: Manifest): JsonObject {
  return {
    metadata: { labels: { [CANARY_FOR]: metadata.labels?.[CANARY_FOR] } },
    spec: { selector: at(spec, "selector"), ports: at(spec, "ports") },
  };
}

export const mirrors = (canary: Live, wanted: Manifest): boolean => equal(mirrored(canary), mirrored(wanted));

/** Those of `pods` that the Service has as ready endpoints. */
export function endpointsAmong(pods: readonly Live[], service: string, slices: readonly Live[]): Live[] {
  const ready = slices
    .filter(({ metadata }) => metadata.labels?.[SERVICE_NAME] === service)
    .flatMap((slice) => listAt(slice, "endpoints"))
    .filter((endpoint) => at(endpoint, "conditions", "ready") !== false);
  const names = new Set(ready.map((endpoint) => textAt(endpoint, "targetRef", "name")));
  return pods.filter(({ metadata }) => names.has(metadata.name));
}
