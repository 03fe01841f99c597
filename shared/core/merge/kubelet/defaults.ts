import { at, type Json, type JsonObject, numberAt, objectAt, without } from "../../values/json.ts";
import { goDurationMs } from "../../values/time.ts";
import { mergePatch } from "../merge-patch.ts";

// The defaults of the kubelet of Kubernetes 1.34, and when it fills them in. A default is listed only if it can make
// the merged file behave differently from the layers, or if a check of another field needs it.

export const DEFAULT_THRESHOLDS = {
  "memory.available": "100Mi",
  "nodefs.available": "10%",
  "nodefs.inodesFree": "5%",
  "imagefs.available": "15%",
  "imagefs.inodesFree": "5%",
};

/** In a file, a zero value in these fields is replaced by the default. A zero that a flag sets is kept. */
const FOR_ZERO: JsonObject = {
  address: "0.0.0.0",
  "authentication.webhook.cacheTTL": "2m",
  "authorization.mode": "Webhook",
  "authorization.webhook.cacheAuthorizedTTL": "5m",
  "authorization.webhook.cacheUnauthorizedTTL": "30s",
  cgroupDriver: "cgroupfs",
  containerLogMaxSize: "10Mi",
  containerRuntimeEndpoint: "unix:///run/containerd/containerd.sock",
  contentType: "application/vnd.kubernetes.protobuf",
  cpuManagerPolicy: "none",
  cpuManagerReconcilePeriod: "10s",
  eventBurst: 100,
  evictionPressureTransitionPeriod: "5m",
  fileCheckFrequency: "20s",
  hairpinMode: "promiscuous-bridge",
  healthzBindAddress: "127.0.0.1",
  httpCheckFrequency: "20s",
  imageMinimumGCAge: "2m",
  kubeAPIBurst: 100,
  "logging.flushFrequency": "5s",
  "logging.format": "text",
  maxOpenFiles: 1_000_000,
  maxPods: 110,
  memoryManagerPolicy: "None",
  nodeLeaseDurationSeconds: 40,
  nodeStatusUpdateFrequency: "10s",
  port: 10250,
  registryBurst: 10,
  runtimeRequestTimeout: "2m",
  streamingConnectionIdleTimeout: "4h",
  syncFrequency: "1m",
  topologyManagerPolicy: "none",
  topologyManagerScope: "container",
  volumePluginDir: "/usr/libexec/kubernetes/kubelet-plugins/volume/exec/",
  volumeStatsAggPeriod: "1m",
};

const FOR_ABSENT: JsonObject = {
  authentication: { anonymous: { enabled: false }, webhook: { enabled: true } },
  cgroupsPerQOS: true,
  enforceNodeAllocatable: ["pods"],
  imageGCHighThresholdPercent: 85,
  imageGCLowThresholdPercent: 80,
  mergeDefaultEvictionSettings: false,
  readOnlyPort: 0,
};

/** The defaults that differ when the kubelet has no base file. */
const FLAG_DEFAULTS: JsonObject = {
  authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
  authorization: { mode: "AlwaysAllow" },
  readOnlyPort: 10255,
};

export const nested = ([field = "", ...rest]: readonly string[], value: Json): JsonObject => ({
  [field]: rest.length > 0 ? nested(rest, value) : value,
});

const isZero = (value: Json | undefined): boolean => !value || (typeof value === "string" && goDurationMs(value) === 0);

function defaulted(config: JsonObject): JsonObject {
  const { nodeStatusUpdateFrequency: update, nodeStatusReportFrequency: report } = config;
  const dependent = {
    nodeStatusReportFrequency: [report, update].find((value) => !isZero(value)) ?? "5m",
    serializeImagePulls: config.serializeImagePulls ?? (numberAt(config, "maxParallelImagePulls") ?? 0) < 2,
  };
  const forZeros = Object.entries(FOR_ZERO)
    .filter(([field]) => isZero(at(config, ...field.split("."))))
    .map(([field, value]) => nested(field.split("."), value ?? null));
  return patchedBy(FOR_ABSENT, [config, dependent, ...forZeros]);
}

const patchedBy = (config: JsonObject, patches: JsonObject[]): JsonObject =>
  patches.reduce<JsonObject>((result, patch) => mergePatch(result, patch), config);

/** The effective configuration of a kubelet that is given only this file. */
export function loaded(file: JsonObject): JsonObject {
  const config = defaulted(file);
  const takesDefaults = config.evictionHard === undefined || config.mergeDefaultEvictionSettings;
  return {
    ...config,
    evictionHard: { ...(takesDefaults ? DEFAULT_THRESHOLDS : {}), ...objectAt(config, "evictionHard") },
  };
}

/** `dropIns` is absent if the kubelet is given no drop-in folder. */
export type KubeletInput = { base?: JsonObject; dropIns?: JsonObject[]; flags: JsonObject[] };

/** The effective configuration of a kubelet that is given these layers. */
export function inForce({ base, dropIns, flags }: KubeletInput): JsonObject {
  let config = base ? loaded(base) : patchedBy(defaulted(FLAG_DEFAULTS), flags);
  if (dropIns) {
    // The kubelet patches a JSON copy of what it has, and that copy leaves an empty list out.
    const { enforceNodeAllocatable: enforced } = config;
    const copy = Array.isArray(enforced) && enforced.length === 0 ? without(config, "enforceNodeAllocatable") : config;
    config = defaulted(patchedBy(copy, dropIns));
  }
  return { evictionHard: {}, ...patchedBy(config, flags) };
}
