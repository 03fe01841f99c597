import { FORWARDER_ACCOUNT, SYSTEM_NAMESPACE } from "../../core/objects/marks.ts";
import type { Manifest } from "../../core/objects/object.ts";
import type { JsonObject } from "../../core/values/json.ts";
import type { Member } from "../../sdk/member.ts";

export type ForwarderOptions = { image: string; replicas?: number };

const PROBE_PORT = 9090;
const CREDENTIALS = "/var/run/wakeline";
export const CREDENTIALS_NAME = `${FORWARDER_ACCOUNT}-credentials`;

/** Tells Google's client to trade the pod's own token for a Google one. It holds no secret. */
function federationConfig(provider: string): Manifest {
  const configuration = {
    type: "external_account",
    audience: `//iam.googleapis.com/${provider}`,
    subject_token_type: "urn:ietf:params:oauth:token-type:jwt",
    token_url: "https://sts.googleapis.com/v1/token",
    credential_source: { file: `${CREDENTIALS}/token` },
  };
  const metadata = { name: CREDENTIALS_NAME, namespace: SYSTEM_NAMESPACE };
  return {
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata,
    data: { "google.json": JSON.stringify(configuration, null, 2) },
  };
}

function federationVolume(provider: string): JsonObject {
  const token = { path: "token", audience: `https://iam.googleapis.com/${provider}`, expirationSeconds: 3600 };
  return {
    name: "credentials",
    projected: { sources: [{ serviceAccountToken: token }, { configMap: { name: CREDENTIALS_NAME } }] },
  };
}

function environment({ name, modules, cloud }: Member): JsonObject[] {
  const values = {
    WAKELINE_CLUSTER: name,
    WAKELINE_MODULES: Object.keys(modules).join(),
    WAKELINE_REGION: cloud?.region,
    WAKELINE_PROBE_HOST: "0.0.0.0",
    WAKELINE_PROBE_PORT: String(PROBE_PORT),
    GOOGLE_CLOUD_PROJECT: cloud?.project,
    GOOGLE_APPLICATION_CREDENTIALS: cloud?.identityProvider && `${CREDENTIALS}/google.json`,
  };
  return Object.entries(values).flatMap(([variable, value]) =>
    value === undefined ? [] : [{ name: variable, value }],
  );
}

/** The forwarder's Deployment, and what it needs to sign in to Google. */
export function forwarderManifests(member: Member, { image, replicas = 1 }: ForwarderOptions): Manifest[] {
  const provider = member.cloud?.identityProvider;
  const labels = { "app.kubernetes.io/name": FORWARDER_ACCOUNT };
  const container = {
    name: "forwarder",
    image,
    env: environment(member),
    ports: [{ name: "metrics", containerPort: PROBE_PORT }],
    livenessProbe: {
      httpGet: { path: "/livez", port: "metrics" },
      initialDelaySeconds: 10,
      timeoutSeconds: 5,
      failureThreshold: 6,
    },
    readinessProbe: { httpGet: { path: "/readyz", port: "metrics" }, timeoutSeconds: 5 },
    // No CPU limit: throttling a relist would only delay every change behind it.
    resources: { requests: { cpu: "50m", memory: "192Mi" }, limits: { memory: "512Mi" } },
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ["ALL"] } },
    volumeMounts: provider ? [{ name: "credentials", mountPath: CREDENTIALS, readOnly: true }] : undefined,
  };
  const pod = {
    serviceAccountName: FORWARDER_ACCOUNT,
    securityContext: {
      runAsNonRoot: true,
      runAsUser: 65532,
      runAsGroup: 65532,
      seccompProfile: { type: "RuntimeDefault" },
    },
    containers: [container],
    volumes: provider ? [federationVolume(provider)] : undefined,
  };
  const deployment = {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name: FORWARDER_ACCOUNT, namespace: SYSTEM_NAMESPACE, labels },
    spec: {
      replicas,
      // Two forwarders at once are harmless, so the old one stays until the new one is ready.
      strategy: { type: "RollingUpdate", rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } },
      selector: { matchLabels: labels },
      template: {
        metadata: { labels, annotations: { "prometheus.io/scrape": "true", "prometheus.io/port": String(PROBE_PORT) } },
        spec: pod,
      },
    },
  };
  return [...(provider ? [federationConfig(provider)] : []), deployment];
}
