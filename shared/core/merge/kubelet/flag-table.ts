import * as values from "./flag-values.ts";

export type Flag = {
  read: values.ValueReader;
  /** Absent for a flag that puts nothing in the document. */
  path?: string[];
};

const camelCase = (name: string): string => name.replace(/-(.)/g, (_, letter: string) => letter.toUpperCase());
const words = (text: string): string[] => text.trim().split(/\s+/);

/** Parses a list of flags. `some-flag` sets the field `someFlag`, and `some-flag=field.path` sets that path. */
function flags(read: values.ValueReader, list: string): [string, Flag][] {
  return words(list).map((word) => {
    const [name = "", path = camelCase(name)] = word.split("=");
    return [name, { read, path: path.split(".") }];
  });
}

const ignored = (read: values.ValueReader, list: string): [string, Flag][] =>
  words(list).map((name) => [name, { read }]);

export const FLAGS: ReadonlyMap<string, Flag> = new Map([
  ...flags(
    values.integerOf(32),
    `container-log-max-files event-burst eviction-max-pod-grace-period healthz-port max-pods node-status-max-images
    oom-score-adj pods-per-core port read-only-port registry-burst event-qps=eventRecordQPS registry-qps=registryPullQPS
    kube-api-qps=kubeAPIQPS kube-api-burst=kubeAPIBurst image-gc-high-threshold=imageGCHighThresholdPercent
    image-gc-low-threshold=imageGCLowThresholdPercent`,
  ),
  ...flags(values.integerOf(64), "max-open-files pod-max-pids=podPidsLimit"),
  ...flags(values.verbosity, "v=logging.verbosity"),
  ...flags(
    values.boolean,
    `enable-controller-attach-detach enable-debugging-handlers enable-server fail-swap-on kernel-memcg-notification
    local-storage-capacity-isolation protect-kernel-defaults register-node rotate-certificates serialize-image-pulls
    anonymous-auth=authentication.anonymous.enabled authentication-token-webhook=authentication.webhook.enabled
    cgroups-per-qos=cgroupsPerQOS contention-profiling=enableContentionProfiling cpu-cfs-quota=cpuCFSQuota
    fail-cgroupv1=failCgroupV1 make-iptables-util-chains=makeIPTablesUtilChains
    rotate-server-certificates=serverTLSBootstrap runonce=runOnce
    log-json-split-stream=logging.options.json.splitStream log-text-split-stream=logging.options.text.splitStream`,
  ),
  ...flags(
    values.duration,
    `cpu-manager-reconcile-period eviction-pressure-transition-period file-check-frequency http-check-frequency
    node-status-update-frequency runtime-request-timeout streaming-connection-idle-timeout sync-frequency
    volume-stats-agg-period authentication-token-webhook-cache-ttl=authentication.webhook.cacheTTL
    authorization-webhook-cache-authorized-ttl=authorization.webhook.cacheAuthorizedTTL
    authorization-webhook-cache-unauthorized-ttl=authorization.webhook.cacheUnauthorizedTTL
    cpu-cfs-quota-period=cpuCFSQuotaPeriod minimum-image-ttl-duration=imageMinimumGCAge
    log-flush-frequency=logging.flushFrequency`,
  ),
  ...flags(
    values.string,
    `address cgroup-driver cgroup-root cluster-domain container-log-max-size container-runtime-endpoint
    cpu-manager-policy hairpin-mode healthz-bind-address image-service-endpoint kube-reserved-cgroup kubelet-cgroups
    memory-manager-policy resolv-conf system-cgroups system-reserved-cgroup tls-cert-file tls-min-version
    tls-private-key-file topology-manager-policy topology-manager-scope volume-plugin-dir
    authorization-mode=authorization.mode client-ca-file=authentication.x509.clientCAFile
    kube-api-content-type=contentType manifest-url=staticPodURL pod-manifest-path=staticPodPath pod-cidr=podCIDR
    provider-id=providerID reserved-cpus=reservedSystemCPUs logging-format=logging.format
    log-json-info-buffer-size=logging.options.json.infoBufferSize
    log-text-info-buffer-size=logging.options.text.infoBufferSize`,
  ),
  ...flags(values.list, "allowed-unsafe-sysctls enforce-node-allocatable tls-cipher-suites cluster-dns=clusterDNS"),
  ...flags(
    values.mapOf("="),
    `cpu-manager-policy-options eviction-minimum-reclaim eviction-soft-grace-period kube-reserved qos-reserved
    system-reserved topology-manager-policy-options`,
  ),
  ...flags(values.mapOf("<"), "eviction-hard eviction-soft"),
  ...flags(values.mapOf("=", values.boolean), "feature-gates"),
  ...flags(values.taints, "register-with-taints"),
  ...flags(values.reservedMemory, "reserved-memory"),
  ...flags(values.headers, "manifest-url-header=staticPodURLHeader"),
  ...flags(values.vmodule, "vmodule=logging.vmodule"),
  ...ignored(
    values.string,
    `application-metrics-count-limit boot-id-file bootstrap-kubeconfig cert-dir cloud-provider config config-dir
    container-hints containerd containerd-namespace event-storage-age-limit event-storage-event-limit
    experimental-mounter-path global-housekeeping-interval hostname-override housekeeping-interval
    image-credential-provider-bin-dir image-credential-provider-config kubeconfig lock-file machine-id-file
    maximum-dead-containers maximum-dead-containers-per-container minimum-container-ttl-duration node-ip node-labels
    pod-infra-container-image root-dir runtime-cgroups storage-driver-buffer-duration storage-driver-db
    storage-driver-host storage-driver-password storage-driver-table storage-driver-user`,
  ),
  ...ignored(
    values.boolean,
    `enable-load-reader exit-on-lock-contention experimental-allocatable-ignore-eviction log-cadvisor-usage
    storage-driver-secure seccomp-default`,
  ),
]);
