import { triggersOf } from "../../controllers/restarts/triggers.ts";
import { SOURCES_MODULE } from "../../controllers/sources/names.ts";
import type { Manifest } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { selects } from "../../core/objects/selector.ts";
import { SYSTEM_NAMESPACE } from "../../core/objects/well-known.ts";
import { digest, type JsonObject, without } from "../../core/values/json.ts";
import { formatYaml } from "../../core/values/yaml.ts";
import type { FleetFile } from "../../engine/fleet-file/parse.ts";
import type { FleetSettings } from "../../sdk/fleet-settings.ts";
import { hasModule, type Member } from "../../sdk/member.ts";
import {
  CERTIFICATE_KEY,
  CERTIFICATE_ROLE,
  DEPLOYMENT_KEY,
  DIAL_OUT_FLAG,
  FLEET_FILE,
  FLEET_KEY,
  partMetadata,
  SERVICE_KEY,
  STANDALONE_NAME,
} from "../../standalone/names.ts";
import { ownDeployment, PROBE_PORT, podLabels } from "./deployment.ts";
import { STANDALONE_IDENTITY } from "./identities.ts";
import { folderOf, withMountedFiles } from "./mounted-files.ts";
import { grant } from "./rbac.ts";
import { ROTATION } from "./webhooks.ts";

export type Standalone = {
  /** The fleet file's revision. Objects record it, and an installation with a lower revision leaves them alone. */
  revision: number;
  settings?: FleetSettings;
  lists?: FleetFile["lists"];
  /** The cluster's entry was made from flags. */
  hasNoFleetFile?: boolean;
  /** Whether it serves the webhooks. */
  admission: boolean;
  /** Whether it fetches work from a mailbox on the hub. */
  dialsOut?: boolean;
};

/** Without this flag, V8 never shrinks the heap that grew during the first list. */
export const NODE_FLAGS = ["--optimize-for-size"];

const WEBHOOK_PORT = 8443;
const HOOK_PORT = 8080;
const FLEET_FOLDER = "/etc/wakeline";

/** The pod's fleet file. It has no connection or admission secret: the pod uses its own account and makes its own. */
function fleetText(member: Member, standalone: Standalone): string {
  const { member: own, settings } = withMountedFiles(member, standalone.settings);
  const entry = without(own as JsonObject, "connection", "admitConnection", "cloud", "admissionSecrets");
  const { notifications, inboundWebhooks, certificateAuthorities, proxies, windows, sourceHosts, sourceIdentity } =
    settings;
  // Keep only the triggers that select this cluster. A dial-out cluster gets none, since the hub fires its triggers.
  const restartTriggers = triggersOf(standalone).filter(
    ({ clusterSelector }) => selects(clusterSelector, member.labels) && !standalone.dialsOut,
  );
  const lists = { notifications, inboundWebhooks, certificateAuthorities, proxies, windows, restartTriggers };
  return formatYaml({
    revision: standalone.revision,
    ...(standalone.settings && hasModule(member, SOURCES_MODULE) && { sourceHosts, sourceIdentity }),
    ...Object.fromEntries(Object.entries(lists).filter(([, { length }]) => length > 0)),
    clusters: [entry],
  });
}

/** The rights to store the certificate, and to patch its CA into the webhook configurations. */
export function certificateRbac(): Manifest[] {
  const secret = { resources: [kinds.Secret], namespace: SYSTEM_NAMESPACE };
  return grant(
    CERTIFICATE_ROLE,
    [ROTATION, { ...secret, verbs: ["create"] }, { ...secret, verbs: ["get", "patch"], names: [CERTIFICATE_KEY.name] }],
    [STANDALONE_IDENTITY],
  );
}

/** `serve all` as one Deployment, with its fleet file and the Service of its webhooks. */
export function standaloneManifests(member: Member, image: string, standalone: Standalone): Manifest[] {
  const { admission } = standalone;
  const fleet = fleetText(member, standalone);
  const args = ["serve", "all", "--fleet", `${FLEET_FOLDER}/${FLEET_FILE}`, "--address", "0.0.0.0"];
  const { files, settings } = withMountedFiles(member, standalone.settings);
  const hasHooks = settings.inboundWebhooks.length > 0;
  const ports = [
    ...(admission ? [{ name: "webhook", port: 443, containerPort: WEBHOOK_PORT }] : []),
    ...(hasHooks ? [{ name: "hooks", port: 80, containerPort: HOOK_PORT }] : []),
  ];
  const secrets = [...new Set(files.map(({ secret }) => secret))];
  const deployment = ownDeployment({
    name: STANDALONE_NAME,
    labels: partMetadata(DEPLOYMENT_KEY).labels,
    container: {
      name: STANDALONE_NAME,
      image,
      command: ["node", ...NODE_FLAGS, "/app/wakeline.js"],
      args: [
        ...args,
        ...["--probe-port", String(PROBE_PORT)],
        ...(admission ? ["--own-certificate", "--port", String(WEBHOOK_PORT)] : []),
        ...(hasHooks ? ["--hook-port", String(HOOK_PORT)] : []),
        ...(standalone.dialsOut ? [DIAL_OUT_FLAG] : []),
      ],
      ports: ports.map(({ name, containerPort }) => ({ name, containerPort })),
      // As much memory as an instance of the reconcile function has. A CPU limit would only delay reviews.
      resources: { requests: { cpu: "100m", memory: "256Mi" }, limits: { memory: "1Gi" } },
      // API servers go on calling a pod for a moment after it has left its Service.
      lifecycle: { preStop: { sleep: { seconds: 5 } } },
      volumeMounts: [
        { name: "fleet", mountPath: FLEET_FOLDER, readOnly: true },
        { name: "tmp", mountPath: "/tmp" },
        ...secrets.map((name) => ({ name, mountPath: folderOf(name), readOnly: true })),
      ],
    },
    // The preStop sleep, plus the 30 s that a drain may take.
    terminationGracePeriodSeconds: 35,
    volumes: [
      { name: "fleet", configMap: { name: FLEET_KEY.name } },
      // The root is read-only, and git needs a folder to fetch into.
      { name: "tmp", emptyDir: { sizeLimit: "2Gi" } },
      ...secrets.map((name) => ({ name, secret: { secretName: name, optional: true } })),
    ],
    // Replace the pod when the fleet file changes. A mounted ConfigMap takes a minute to update, whereas a finished
    // rollout shows that the edit is in effect.
    podAnnotations: { "wakeline.dev/fleet-digest": digest(fleet, 16) },
  });
  const service = {
    apiVersion: "v1",
    kind: "Service",
    metadata: partMetadata(SERVICE_KEY),
    spec: {
      selector: podLabels(STANDALONE_NAME),
      ports: ports.map(({ name, port }) => ({ name, port, targetPort: name })),
    },
  };
  return [
    { apiVersion: "v1", kind: "ConfigMap", metadata: partMetadata(FLEET_KEY), data: { [FLEET_FILE]: fleet } },
    ...(ports.length > 0 ? [service] : []),
    deployment,
  ];
}
