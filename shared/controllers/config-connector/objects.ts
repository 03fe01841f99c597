import { mergePatch } from "../../core/merge/merge-patch.ts";
import { mapContainers, podSpecOf } from "../../core/objects/containers.ts";
import { blockingReference, isKind, type Live, type Manifest, patched } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { substitute } from "../../core/render/placeholders.ts";
import { InputError } from "../../core/values/errors.ts";
import { at, type Json, listAt, textAt } from "../../core/values/json.ts";
import {
  COMPONENT_LABEL,
  CONNECTOR_LABEL,
  CONTEXT_LABEL,
  isInDomain,
  MANAGER,
  MANAGER_SERVICE,
  type Part,
} from "./names.ts";
import type { ConnectorSpec, ContextSpec } from "./schema.ts";

// Turns the package's objects into those of one ConfigConnector or ConfigConnectorContext.

const NAMESPACE = "${NAMESPACE?}";

export const isManager = (object: Manifest): boolean =>
  isKind(object, kinds.StatefulSet) && object.metadata.labels?.[COMPONENT_LABEL] === MANAGER;

export const isManagerService = (object: Manifest): boolean =>
  isKind(object, kinds.Service) && (object.metadata.name ?? "").startsWith(`${MANAGER_SERVICE}-`);

export function partFor(spec: ConnectorSpec): Part {
  if (spec?.mode !== "cluster") return "namespaced-shared";
  return spec.googleServiceAccount ? "cluster-workload-identity" : "cluster-gcp-identity";
}

const withGoogleAccount = (account: Manifest, address: string): Manifest =>
  patched(account, { metadata: { annotations: { "iam.gke.io/gcp-service-account": address } } });

function withKeySecret(manager: Manifest, secretName: string): Manifest {
  const isKey = (volume: Json): boolean => at(volume, "name") === "gcp-service-account";
  const present = listAt(podSpecOf(manager), "volumes");
  if (!present.some(isKey))
    throw new InputError(
      `couldn't find the gcp-service-account volume to set for StatefulSet ${manager.metadata.name}`,
    );
  const volumes = present.map((volume) => (isKey(volume) ? mergePatch(volume, { secret: { secretName } }) : volume));
  return patched(manager, { spec: { template: { spec: { volumes } } } });
}

export function withIdentity(object: Manifest, spec: ConnectorSpec): Manifest {
  const { googleServiceAccount, credentialSecretName } = spec ?? {};
  if (googleServiceAccount && isKind(object, kinds.ServiceAccount) && object.metadata.name === MANAGER)
    return withGoogleAccount(object, googleServiceAccount);
  return credentialSecretName && isManager(object) ? withKeySecret(object, credentialSecretName) : object;
}

export function ownedBy(object: Manifest, connector: Live): Manifest {
  const labels = { [CONNECTOR_LABEL]: connector.metadata.name };
  return patched(object, { metadata: { labels, ownerReferences: [blockingReference(connector)] } });
}

/** CRDs that have only alpha versions are left for users to install. */
export function isInstallable(object: Manifest): boolean {
  if (!isKind(object, kinds.CustomResourceDefinition)) return true;
  const { name } = object.metadata;
  if (!isInDomain(name)) throw new InputError(`installation manifests contain non-KCC CRDs ${name}`);
  const versions = at(object, "spec", "versions");
  const names = Array.isArray(versions) ? versions.map((version) => textAt(version, "name")) : [];
  if (names.length > 0 && !names.includes(undefined)) return names.includes("v1beta1");
  const detail = names.length > 0 ? "an entry of spec.versions has no name" : "spec.versions is not a list of versions";
  throw new InputError(`error checking if CRD ${name} contains version v1beta1: ${detail}`);
}

/** Puts the id in place of the namespace in those names that a long namespace would make too long for a DNS label. */
function withId(object: Manifest, id: string): Manifest {
  const fill = (text: string | undefined): string | undefined => text?.replaceAll(NAMESPACE, id);
  const metadata = { name: fill(object.metadata.name) };
  if (isManager(object))
    return patched(object, { metadata, spec: { serviceName: fill(textAt(object, "spec", "serviceName")) } });
  return isManagerService(object) ? patched(object, { metadata }) : object;
}

export function forNamespace(template: readonly Manifest[], namespace: string, id: string): Manifest[] {
  const variables = new Map([["NAMESPACE", namespace]]);
  const labels = { [CONTEXT_LABEL]: namespace };
  return template.map((object) => patched(substitute(withId(object, id), variables).value, { metadata: { labels } }));
}

export function mapManagerArgs(manager: Manifest, change: (args: string[]) => string[]): Manifest {
  return mapContainers(manager, (container) =>
    container.name === "manager" ? { ...container, args: change(listAt(container, "args").map(String)) } : container,
  );
}

const appending =
  (flag: string, value: string) =>
  (args: string[]): string[] => [...args.filter((arg) => !arg.startsWith(flag)), `${flag}=${value}`];

export function withContextSpec(object: Manifest, spec: ContextSpec): Manifest {
  if (isKind(object, kinds.ServiceAccount) && object.metadata.name?.startsWith(`${MANAGER}-`))
    return withGoogleAccount(object, spec.googleServiceAccount);
  const policy = spec.requestProjectPolicy ?? "SERVICE_ACCOUNT_PROJECT";
  if (!isManager(object) || policy === "SERVICE_ACCOUNT_PROJECT") return object;
  const overridden = mapManagerArgs(object, appending("--user-project-override", "true"));
  if (policy === "RESOURCE_PROJECT") return overridden;
  return mapManagerArgs(overridden, appending("--billing-project", spec.billingProject ?? ""));
}

export function checkBilling({ requestProjectPolicy, billingProject }: ContextSpec): void {
  const billed = requestProjectPolicy === "BILLING_PROJECT";
  if (billingProject && !billed)
    throw new InputError(
      "spec.billingProject cannot be set if spec.requestProjectPolicy is not set to BILLING_PROJECT",
    );
  if (billed && !billingProject)
    throw new InputError("spec.billingProject must be set if spec.requestProjectPolicy is set to BILLING_PROJECT");
}
