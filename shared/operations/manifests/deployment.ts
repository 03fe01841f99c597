import type { Manifest } from "../../core/objects/object.ts";
import { SYSTEM_NAMESPACE } from "../../core/objects/well-known.ts";
import type { JsonObject } from "../../core/values/json.ts";

export const PROBE_PORT = 9090;

export type DeploymentOptions = {
  /** Also the name of its service account. */
  name: string;
  /** Labels for the Deployment and its pods, in addition to the selector's. */
  labels?: Record<string, string>;
  replicas?: number;
  container: JsonObject & { ports?: JsonObject[] };
  volumes?: JsonObject[];
  podAnnotations?: Record<string, string>;
  terminationGracePeriodSeconds?: number;
};

export const podLabels = (name: string): Record<string, string> => ({ "app.kubernetes.io/name": name });

/** One of wakeline's own Deployments. Its pod meets the restricted standard, and serves probes and metrics. */
export function ownDeployment(options: DeploymentOptions): Manifest {
  const { name, replicas = 1, container, volumes, podAnnotations, terminationGracePeriodSeconds } = options;
  const labels = { ...podLabels(name), ...options.labels };
  const hardened = {
    ...container,
    ports: [{ name: "metrics", containerPort: PROBE_PORT }, ...(container.ports ?? [])],
    livenessProbe: {
      httpGet: { path: "/livez", port: "metrics" },
      initialDelaySeconds: 10,
      timeoutSeconds: 5,
      failureThreshold: 6,
    },
    readinessProbe: { httpGet: { path: "/readyz", port: "metrics" }, timeoutSeconds: 5 },
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ["ALL"] } },
  };
  const pod = {
    serviceAccountName: name,
    securityContext: {
      runAsNonRoot: true,
      runAsUser: 65532,
      runAsGroup: 65532,
      seccompProfile: { type: "RuntimeDefault" },
    },
    containers: [hardened],
    volumes,
    terminationGracePeriodSeconds,
  };
  const annotations = { "prometheus.io/scrape": "true", "prometheus.io/port": String(PROBE_PORT), ...podAnnotations };
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name, namespace: SYSTEM_NAMESPACE, labels },
    spec: {
      replicas,
      // Two pods at once are harmless, so the old pod stays until the new one is ready.
      strategy: { type: "RollingUpdate", rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } },
      selector: { matchLabels: podLabels(name) },
      template: { metadata: { labels, annotations }, spec: pod },
    },
  };
}
