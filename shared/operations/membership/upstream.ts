import { describe, keyFor, type Live } from "../../core/objects/object.ts";
import { kinds, type Resource } from "../../core/objects/resources.ts";
import { numberAt } from "../../core/values/json.ts";
import type { Reader } from "../../sdk/contract.ts";
import type { Module } from "../../sdk/module.ts";
import { crdName, upstreamKinds } from "../manifests/crds.ts";
import { convertsByWebhook, providerOf } from "./upstream-crds.ts";

// Finds the upstream systems that our modules replace, or their remains, in a cluster. Used by `join` and `doctor`.

type Installed = { resource: Resource; name: RegExp; namespace?: string };

/** Upstream's controllers for each module, under the names that upstream's manifests and charts give them. */
const CONTROLLERS: Record<string, Installed[]> = {
  brokercells: [{ resource: kinds.Deployment, namespace: "cloud-run-events", name: /^controller$/ }],
  "config-connector": [{ resource: kinds.StatefulSet, name: /^configconnector-operator$/ }],
  sizing: [{ resource: kinds.Deployment, name: /(^|-)(vpa|vertical-pod-autoscaler)-(admission-controller|updater)$/ }],
  releases: [{ resource: kinds.Deployment, name: /^kruise-rollout-controller-manager$/ }],
};

/** These fail closed, so once their controller is stopped they refuse our writes. */
const KRUISE_WEBHOOKS = [
  keyFor(kinds.MutatingWebhookConfiguration, undefined, "kruise-rollout-mutating-webhook-configuration"),
  keyFor(kinds.ValidatingWebhookConfiguration, undefined, "kruise-rollout-validating-webhook-configuration"),
];

export async function runningControllers(reader: Reader, modules: readonly Module[]): Promise<string[]> {
  const check = async ({ resource, name, namespace }: Installed): Promise<string[]> => {
    const found = (await reader.list({ ...resource, namespace })).filter((live) => name.test(live.metadata.name));
    return found.filter((live) => numberAt(live, "spec", "replicas") !== 0).map(describe);
  };
  return (await Promise.all(modules.flatMap(({ name }) => CONTROLLERS[name] ?? []).map(check))).flat();
}

export async function leftoverWebhooks(reader: Reader, modules: readonly Module[]): Promise<string[]> {
  if (!modules.some(({ name }) => name === "releases")) return [];
  const found = await Promise.all(KRUISE_WEBHOOKS.map((key) => reader.get(key, { metadataOnly: true })));
  return found.flatMap((live) => (live ? [describe(live)] : []));
}

export const crdKey = (resource: Resource) => keyFor(kinds.CustomResourceDefinition, undefined, crdName(resource));

/** The installed CRDs of the kinds that the modules share with upstream. */
export async function sharedCrds(reader: Reader, modules: readonly Module[]): Promise<Live[]> {
  const found = await Promise.all(upstreamKinds(modules).map((resource) => reader.get(crdKey(resource))));
  return found.filter((crd) => crd !== undefined);
}

/** A provider's controller runs in the control plane, where no Deployment shows it and nobody can stop it. */
export function managedProblem(crd: Live): string | undefined {
  const provider = providerOf(crd);
  return provider && `${crd.metadata.name} is managed by ${provider}, which runs its own controller for it`;
}

export function conversionProblem(crd: Live): string | undefined {
  return convertsByWebhook(crd) ? `${crd.metadata.name} depends on upstream's conversion webhook` : undefined;
}
