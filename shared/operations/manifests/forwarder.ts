import type { Manifest } from "../../core/objects/object.ts";
import { FORWARDER_ACCOUNT, SYSTEM_NAMESPACE } from "../../core/objects/well-known.ts";
import type { JsonObject } from "../../core/values/json.ts";
import type { Member } from "../../sdk/member.ts";
import { ownDeployment, PROBE_PORT } from "./deployment.ts";

export type ForwarderOptions = { image: string; replicas?: number };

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
export function forwarderManifests(member: Member, { image, replicas }: ForwarderOptions): Manifest[] {
  const provider = member.cloud?.identityProvider;
  const deployment = ownDeployment({
    name: FORWARDER_ACCOUNT,
    replicas,
    container: {
      name: "forwarder",
      image,
      env: environment(member),
      // No CPU limit: throttling a relist would only delay every change behind it.
      resources: { requests: { cpu: "50m", memory: "192Mi" }, limits: { memory: "512Mi" } },
      volumeMounts: provider ? [{ name: "credentials", mountPath: CREDENTIALS, readOnly: true }] : undefined,
    },
    volumes: provider ? [federationVolume(provider)] : undefined,
  });
  return [...(provider ? [federationConfig(provider)] : []), deployment];
}
