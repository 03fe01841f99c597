import fc from "fast-check";

// Random layers for a kubelet. They are dense in the fields whose defaults depend on when they are filled in.

const KUBELET_TYPE = { apiVersion: "kubelet.config.k8s.io/v1beta1", kind: "KubeletConfiguration" };

/** A field's flag, if it has one, and its values. Those after `undefined` stop a kubelet, at least by themselves. */
const FIELDS = {
  evictionHard: [
    "eviction-hard",
    {},
    { "memory.available": "1Gi" },
    { "nodefs.available": "7%", "pid.available": "9" },
  ],
  mergeDefaultEvictionSettings: ["", true, false],
  nodeStatusUpdateFrequency: ["node-status-update-frequency", "4s", "20s", "0s"],
  nodeStatusReportFrequency: ["", "1m", "0s"],
  maxParallelImagePulls: ["", 1, undefined, 4, 0],
  serializeImagePulls: ["serialize-image-pulls", true, false],
  enforceNodeAllocatable: [
    "enforce-node-allocatable",
    [],
    ["pods"],
    ["none"],
    undefined,
    ["kube-reserved"],
    ["pods", "none"],
  ],
  cgroupsPerQOS: ["cgroups-per-qos", true, undefined, false],
  "authentication.anonymous.enabled": ["anonymous-auth", true, false],
  "authentication.webhook.enabled": ["authentication-token-webhook", true, false],
  "authentication.webhook.cacheTTL": ["authentication-token-webhook-cache-ttl", "10s", "0s"],
  "authorization.mode": ["authorization-mode", "Webhook", "AlwaysAllow"],
  readOnlyPort: ["read-only-port", 0, 10255, undefined, -1],
  port: ["port", 10251, undefined, 0, 70000],
  healthzPort: ["healthz-port", 0, 10249],
  maxPods: ["max-pods", 0, 64, undefined, -1],
  eventBurst: ["event-burst", 0, 7],
  eventRecordQPS: ["event-qps", 0, 7],
  podPidsLimit: ["pod-max-pids", -1, 0, 4096],
  syncFrequency: ["sync-frequency", "0s", "30s"],
  streamingConnectionIdleTimeout: ["streaming-connection-idle-timeout", "0", "5m"],
  healthzBindAddress: ["healthz-bind-address", "127.0.0.2"],
  resolvConf: ["resolv-conf", "", "/run/resolv.conf"],
  staticPodPath: ["pod-manifest-path", "/etc/manifests", "manifests"],
  hairpinMode: ["hairpin-mode", "none", undefined, "", "bridge"],
  imageGCHighThresholdPercent: ["image-gc-high-threshold", 90, 100, undefined, 50, 101],
  imageGCLowThresholdPercent: ["image-gc-low-threshold", 0, 40, undefined, 95],
  imageMaximumGCAge: ["", "0s", "1h", undefined, "1m"],
  shutdownGracePeriod: ["", "30s", undefined, "10ms"],
  shutdownGracePeriodCriticalPods: ["", "0s", undefined, "10s"],
  containerLogMaxFiles: ["container-log-max-files", 3, undefined, 1],
  reservedSystemCPUs: ["reserved-cpus", "0", "", undefined, "3-1"],
  clusterDNS: ["cluster-dns", [], ["10.0.0.10", "10.0.0.11"]],
  kubeReserved: ["kube-reserved", {}, { cpu: "100m" }, { memory: "1Gi" }],
  featureGates: ["feature-gates", { KubeletPSI: false }, { MemoryQoS: true }],
  "logging.flushFrequency": ["log-flush-frequency", "1s"],
  registerWithTaints: [
    "register-with-taints",
    [{ key: "a/b", value: "c", effect: "NoSchedule" }],
    [{ key: "d", effect: "NoExecute" }],
    undefined,
    [{ key: "-a", effect: "NoSchedule" }],
    [{ key: "a", value: "b c", effect: "NoSchedule" }],
    [{ key: "a", effect: "Never" }],
  ],
};

const setting = fc
  .oneof(fc.constantFrom(...Object.keys(FIELDS).slice(0, 7)), fc.constantFrom(...Object.keys(FIELDS)))
  .chain((field) => {
    const [flag, ...values] = FIELDS[field];
    const harmless = values.slice(0, [...values, undefined].indexOf(undefined));
    const any = values.filter((value) => value !== undefined);
    const value = fc.oneof(...[harmless, harmless, any].map((list) => fc.constantFrom(...list)));
    return fc.record({
      field: fc.constant(field),
      flag: fc.constant(flag),
      value,
      isRemoved: fc.nat(6).map((n) => n === 6),
    });
  });
const settings = fc.array(setting, { maxLength: 5 });

function fileOf(list, removes) {
  const file = { ...KUBELET_TYPE };
  for (const { field, value, isRemoved } of list) {
    const path = field.split(".");
    const parent = path.slice(0, -1).reduce((inner, key) => (inner[key] ??= {}), file);
    parent[path.at(-1)] = removes && isRemoved ? null : value;
  }
  return JSON.stringify(file);
}

function flagText(flag, value) {
  if (flag === "register-with-taints")
    return value.map(({ key, value: text, effect }) => `${key}${text ? `=${text}` : ""}:${effect}`).join();
  if (typeof value !== "object" || Array.isArray(value)) return String(value);
  return Object.entries(value)
    .map((pair) => pair.join(flag === "eviction-hard" ? "<" : "="))
    .join();
}

export const kubeletInputs = fc.record({
  base: fc.option(
    settings.map((list) => ({ name: "base.json", text: fileOf(list, false) })),
    { nil: undefined },
  ),
  dropIns: fc
    .array(settings, { maxLength: 3 })
    .map((lists) => lists.map((list, index) => ({ name: `${index}.conf`, text: fileOf(list, true) }))),
  flags: settings.map((list) =>
    list.filter(({ flag }) => flag).map(({ flag, value }) => `--${flag}=${flagText(flag, value)}`),
  ),
});
