import { createHash } from "node:crypto";
import {
  annotationOf,
  blockingReference,
  formatQuantity,
  type JsonObject,
  type Labels,
  type Live,
  type Manifest,
  type Metadata,
  parseQuantity,
} from "../../sdk/public.ts";
import type { Component, Role } from "./defaults.ts";
import { CELL_LABEL } from "./names.ts";
import type { Settings } from "./settings.ts";

type Part = Role | "broker-targets";

const NAME_LIMIT = 63;
const HEALTH_PORT = 8080;

export function childName(cell: Live, part: Part): string {
  const prefix = `${cell.metadata.name}-brokercell-`;
  if (prefix.length + part.length <= NAME_LIMIT) return prefix + part;
  const hash = createHash("md5").update(prefix).digest("hex");
  return prefix.slice(0, NAME_LIMIT - hash.length - part.length) + hash + part;
}

export function cellLabels(cell: Live): Labels {
  return { app: "cloud-run-events", [CELL_LABEL]: cell.metadata.name };
}

const partLabels = (cell: Live, role: Part): Labels => ({ ...cellLabels(cell), role });

function metadataFor(cell: Live, part: Part, suffix = ""): Metadata {
  return {
    name: childName(cell, part) + suffix,
    namespace: cell.metadata.namespace,
    labels: partLabels(cell, part),
    ownerReferences: [blockingReference(cell)],
  };
}

const canonical = (text: string): string => formatQuantity(parseQuantity(text));

function given(quantities: Component["limits"]): JsonObject | undefined {
  const present = Object.entries(quantities).filter(([, text]) => text !== "");
  return present.length > 0
    ? Object.fromEntries(present.map(([resource, text]) => [resource, canonical(text)]))
    : undefined;
}

function container(role: Role, component: Component, settings: Settings): JsonObject {
  const port = role === "ingress" ? settings.ingressPort : HEALTH_PORT;
  const probe = {
    httpGet: { path: "/healthz", port, scheme: "HTTP" },
    periodSeconds: 15,
    timeoutSeconds: 5,
    failureThreshold: 3,
    successThreshold: 1,
  };
  const extraEnv = {
    ingress: [{ name: "PORT", value: String(port) }],
    fanout: [{ name: "MAX_CONCURRENCY_PER_EVENT", value: "100" }],
    retry: [],
  };
  return {
    name: role,
    image: settings[`${role}Image`],
    env: [
      { name: "GOOGLE_APPLICATION_CREDENTIALS", value: "/var/secrets/google/key.json" },
      { name: "SYSTEM_NAMESPACE", value: settings.systemNamespace },
      { name: "POD_NAME", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } },
      { name: "CONFIG_LOGGING_NAME", value: "config-logging" },
      { name: "CONFIG_OBSERVABILITY_NAME", value: "config-observability" },
      { name: "METRICS_DOMAIN", value: "knative.dev/internal/eventing" },
      ...extraEnv[role],
    ],
    ports: [
      { name: "metrics", containerPort: settings.metricsPort },
      { name: role === "ingress" ? "http" : "http-health", containerPort: port },
    ],
    livenessProbe: { ...probe, initialDelaySeconds: 15 },
    readinessProbe: role === "ingress" ? probe : undefined,
    resources: { requests: given(component.requests), limits: given(component.limits) },
    volumeMounts: [
      { name: "broker-config", mountPath: "/var/run/cloud-run-events/broker" },
      { name: "google-broker-key", mountPath: "/var/secrets/google" },
    ],
  };
}

/** It has no `replicas`: the autoscaler owns that. */
export function deployment(cell: Live, role: Role, component: Component, settings: Settings): Manifest {
  const labels = partLabels(cell, role);
  const annotations = {
    "sidecar.istio.io/inject": "true",
    "events.cloud.google.com/RestartRequestedAt":
      annotationOf(cell, `events.cloud.google.com/${role}RestartRequestedAt`) || undefined,
  };
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: metadataFor(cell, role),
    spec: {
      selector: { matchLabels: labels },
      minReadySeconds: 60,
      strategy: { rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } },
      template: {
        metadata: { labels, annotations },
        spec: {
          serviceAccountName: settings.serviceAccount,
          terminationGracePeriodSeconds: 60,
          volumes: [
            { name: "broker-config", configMap: { name: childName(cell, "broker-targets") } },
            { name: "google-broker-key", secret: { secretName: "google-broker-key", optional: true } },
          ],
          containers: [container(role, component, settings)],
        },
      },
    },
  };
}

export function autoscaler(cell: Live, role: Role, component: Component): Manifest {
  const { minReplicas, maxReplicas, avgCPUUtilization, avgMemoryUsage } = component;
  const metric = (name: string, target: JsonObject): JsonObject => ({ type: "Resource", resource: { name, target } });
  const metrics = [metric("cpu", { type: "Utilization", averageUtilization: avgCPUUtilization })];
  if (avgMemoryUsage !== "")
    metrics.push(metric("memory", { type: "AverageValue", averageValue: canonical(avgMemoryUsage) }));
  const scaleTargetRef = { apiVersion: "apps/v1", kind: "Deployment", name: childName(cell, role) };
  return {
    apiVersion: "autoscaling/v2",
    kind: "HorizontalPodAutoscaler",
    metadata: metadataFor(cell, role, "-hpa"),
    spec: { scaleTargetRef, minReplicas, maxReplicas, metrics },
  };
}

export function service(cell: Live, settings: Settings): Manifest {
  const ports = [
    { name: "http", port: 80, targetPort: settings.ingressPort },
    { name: "http-metrics", port: settings.metricsPort },
  ];
  return {
    apiVersion: "v1",
    kind: "Service",
    metadata: metadataFor(cell, "ingress"),
    spec: { selector: partLabels(cell, "ingress"), ports },
  };
}

export function targetsConfigMap(cell: Live, content: { base64: string; text: string }): Manifest {
  return {
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: metadataFor(cell, "broker-targets"),
    binaryData: { targets: content.base64 },
    data: { "targets.txt": content.text },
  };
}
