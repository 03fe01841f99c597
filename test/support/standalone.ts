import { request } from "node:https";
import { text } from "node:stream/consumers";
import { keyFor } from "../../shared/core/objects/object.ts";
import { kinds } from "../../shared/core/objects/resources.ts";

export const VALIDATING = keyFor(kinds.ValidatingWebhookConfiguration, undefined, "wakeline");
export const MUTATING = keyFor(kinds.MutatingWebhookConfiguration, undefined, "wakeline");

/**
 * Has an invalid Restart reviewed on a loopback port, by the name, CA and path that the cluster's configuration gives. The
 * emulator's API servers cannot reach a Service.
 */
export async function reviewThroughService(k8s, port) {
  const { webhooks } = await k8s.until(VALIDATING, (live) => live.webhooks[0].clientConfig.caBundle);
  const { service, caBundle } = webhooks[0].clientConfig;
  const tls = { servername: `${service.name}.${service.namespace}.svc`, ca: Buffer.from(caBundle, "base64") };
  const object = {
    apiVersion: "wakeline.dev/v1alpha1",
    kind: "Restart",
    metadata: { name: "r", namespace: "a" },
    spec: {},
  };
  const response = await new Promise((resolve, reject) =>
    request({ host: "127.0.0.1", port, method: "POST", path: service.path, agent: false, ...tls }, resolve)
      .on("error", reject)
      .end(JSON.stringify({ request: { uid: "1", operation: "CREATE", object } })),
  );
  return JSON.parse(await text(response)).response;
}
