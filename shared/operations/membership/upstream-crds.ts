import { annotationOf, type Live, type Manifest } from "../../core/objects/object.ts";
import { at, entries, isObject, type Json, type JsonObject, listAt, objectAt, textAt } from "../../core/values/json.ts";
import { SPEC_DESCRIPTION } from "../manifests/crds.ts";

// Some of our kinds are shared with an upstream project, so their CRDs may be installed before wakeline is.

const versionsOf = (crd: Manifest): JsonObject[] => listAt(crd, "spec", "versions").filter(isObject);
const schemaOf = (version: Json): JsonObject => objectAt(version, "schema", "openAPIV3Schema");

/** Whether a CRD is ours. It checks the schema, since `manifests` puts no label or annotation of ours on a CRD. */
export const hasOurSchema = (crd: Manifest): boolean =>
  versionsOf(crd).some(
    (version) => textAt(schemaOf(version), "properties", "spec", "description") === SPEC_DESCRIPTION,
  );

export const convertsByWebhook = (crd: Manifest): boolean => at(crd, "spec", "conversion", "strategy") === "Webhook";

/** The cloud provider that runs this CRD's controller as a managed add-on, judging by the CRD's metadata. */
export function providerOf({ metadata: { labels, annotations, managedFields = [] } }: Manifest): string | undefined {
  const keys = Object.keys({ ...labels, ...annotations });
  if (keys.some((name) => name.startsWith("components.gke.io/"))) return "GKE";
  if (labels?.["kubernetes.azure.com/managedby"] === "aks") return "AKS";
  const isAddOn =
    keys.includes("addonmanager.kubernetes.io/mode") ||
    managedFields.some((record) => at(record, "manager") === "kube-addon-manager");
  return isAddOn ? "the cluster's add-on manager" : undefined;
}

/** Our schema, plus each field that only theirs has. The API server would otherwise prune those from stored objects. */
function withTheirFields(ours: JsonObject, theirs: JsonObject): JsonObject {
  if (ours.type !== theirs.type) return ours;
  if (isObject(ours.items)) return { ...ours, items: withTheirFields(ours.items, objectAt(theirs, "items")) };
  if (!isObject(ours.properties)) return ours;
  const merged = entries(ours.properties).map(([name, field]) => [
    name,
    withTheirFields(objectAt(field), objectAt(theirs, "properties", name)),
  ]);
  const open = "x-kubernetes-preserve-unknown-fields";
  const properties = { ...objectAt(theirs, "properties"), ...Object.fromEntries(merged) };
  return { ...ours, properties, [open]: ours[open] ?? theirs[open] };
}

/** Our CRD, widened so that no object stored under `live` loses a field. It is idempotent. */
export function takenOver(ours: Manifest, live: Live): Manifest {
  const theirs = versionsOf(live);
  const isOurs = ({ name }: JsonObject): boolean => versionsOf(ours).some((version) => version.name === name);
  const stored = theirs.find((version) => version.storage && isOurs(version));
  const shared = versionsOf(ours).map((version) => ({
    ...version,
    storage: stored ? version.name === stored.name : version.storage,
    // With no conversion, an object that was stored at one version is read through the schema of any other.
    schema: { openAPIV3Schema: theirs.map(schemaOf).reduce(withTheirFields, schemaOf(version)) },
  }));
  // The API server refuses to drop a version at which objects may be stored.
  const others = theirs.filter((version) => !isOurs(version)).map((version) => ({ ...version, storage: false }));
  const names = { ...objectAt(ours, "spec", "names"), ...objectAt(live, "spec", "names") };
  const kept = Object.entries(ours.metadata.annotations ?? {}).map(([name, value]) => [
    name,
    annotationOf(live, name) ?? value,
  ]);
  return {
    ...ours,
    metadata: { ...ours.metadata, annotations: Object.fromEntries(kept) },
    spec: { ...objectAt(ours, "spec"), names, versions: [...shared, ...others] },
  };
}
