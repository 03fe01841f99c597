import { mergePatch } from "../../core/merge/merge-patch.ts";
import { keyFor } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { isObject, listAt, textAt } from "../../core/values/json.ts";
import type { Cluster } from "../../sdk/contract.ts";
import { accepted, rerunIfStale } from "../../sdk/failures.ts";
import { CONFIGURATION_NAME } from "./address.ts";

export const CONFIGURATION_KINDS = [kinds.ValidatingWebhookConfiguration, kinds.MutatingWebhookConfiguration];

export const encodeBundle = (pem: string): string => Buffer.from(pem).toString("base64");

/**
 * Sets the CA bundle in both webhook configurations. A webhook without one trusts the system's roots, and is skipped.
 */
export async function trustAuthority(cluster: Cluster, pem: string): Promise<"updated" | "unchanged" | "paused"> {
  const trust = { clientConfig: { caBundle: encodeBundle(pem) } };
  const patchOne = async (resource: (typeof CONFIGURATION_KINDS)[number]): Promise<string> => {
    const live = await cluster.get(keyFor(resource, undefined, CONFIGURATION_NAME));
    if (!live?.webhooks) return "unchanged";
    const webhooks = listAt(live, "webhooks").map((webhook) =>
      isObject(webhook) && textAt(webhook, "clientConfig", "caBundle") ? mergePatch(webhook, trust) : webhook,
    );
    // A refusal could quote the URL, which holds the secret.
    return accepted(await cluster.write({ do: "patch", live, patch: { webhooks }, confidential: true })).result;
  };
  const results = await Promise.all(CONFIGURATION_KINDS.map((resource) => rerunIfStale(() => patchOne(resource))));
  return results.includes("paused") ? "paused" : results.includes("updated") ? "updated" : "unchanged";
}
