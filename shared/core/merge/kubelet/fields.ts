import * as z from "zod";
import { GO_DURATION } from "../../values/time.ts";

// The fields of KubeletConfiguration in Kubernetes 1.34, with their types. Fields that are not listed pass unchecked.

const wide = z.union(
  [
    z.int(),
    z
      .bigint()
      .gte(-(2n ** 63n))
      .lt(2n ** 63n),
  ],
  "expected an integer",
);
const duration = z.string().max(100).regex(GO_DURATION, "expected a duration such as 30s");
const quantity = z.union([z.string(), z.number(), z.bigint()], "expected a quantity");
const text = z.string();
const flag = z.boolean();

type Shape = Record<string, z.ZodType>;

const each = (type: z.ZodType, names: string): Shape =>
  Object.fromEntries(
    names
      .trim()
      .split(/\s+/)
      .map((name) => [name, type]),
  );
const section = (shape: Shape): z.ZodType => z.strictObject(shape).partial();
const outputOptions = section({ splitStream: flag, infoBufferSize: quantity });

export const kubeletSchema = section({
  ...each(
    flag,
    `cgroupsPerQOS cpuCFSQuota enableContentionProfiling enableControllerAttachDetach enableDebugFlagsHandler
    enableDebuggingHandlers enableProfilingHandler enableServer enableSystemLogHandler enableSystemLogQuery failCgroupV1
    failSwapOn kernelMemcgNotification localStorageCapacityIsolation makeIPTablesUtilChains mergeDefaultEvictionSettings
    protectKernelDefaults registerNode rotateCertificates runOnce seccompDefault serializeImagePulls serverTLSBootstrap
    singleProcessOOMKill`,
  ),
  ...each(
    z.int32(),
    `containerLogMaxFiles containerLogMaxWorkers eventBurst eventRecordQPS evictionMaxPodGracePeriod healthzPort
    imageGCHighThresholdPercent imageGCLowThresholdPercent iptablesDropBit iptablesMasqueradeBit kubeAPIBurst kubeAPIQPS
    maxParallelImagePulls maxPods nodeLeaseDurationSeconds nodeStatusMaxImages oomScoreAdj podsPerCore port readOnlyPort
    registryBurst registryPullQPS`,
  ),
  ...each(wide, "maxOpenFiles podPidsLimit"),
  ...each(
    duration,
    `containerLogMonitorInterval cpuCFSQuotaPeriod cpuManagerReconcilePeriod evictionPressureTransitionPeriod
    fileCheckFrequency httpCheckFrequency imageMaximumGCAge imageMinimumGCAge nodeStatusReportFrequency
    nodeStatusUpdateFrequency runtimeRequestTimeout shutdownGracePeriod shutdownGracePeriodCriticalPods
    streamingConnectionIdleTimeout syncFrequency volumeStatsAggPeriod`,
  ),
  ...each(
    text,
    `address apiVersion cgroupDriver cgroupRoot clusterDomain configMapAndSecretChangeDetectionStrategy
    containerLogMaxSize containerRuntimeEndpoint contentType cpuManagerPolicy hairpinMode healthzBindAddress
    imagePullCredentialsVerificationPolicy imageServiceEndpoint kind kubeReservedCgroup kubeletCgroups
    memoryManagerPolicy podCIDR podLogsDir providerID reservedSystemCPUs resolvConf showHiddenMetricsForVersion
    staticPodPath staticPodURL systemCgroups systemReservedCgroup tlsCertFile tlsMinVersion tlsPrivateKeyFile
    topologyManagerPolicy topologyManagerScope volumePluginDir`,
  ),
  ...each(
    z.array(text),
    "allowedUnsafeSysctls clusterDNS enforceNodeAllocatable preloadedImagesVerificationAllowlist tlsCipherSuites",
  ),
  ...each(
    z.record(text, text),
    `cpuManagerPolicyOptions evictionHard evictionMinimumReclaim evictionSoft evictionSoftGracePeriod kubeReserved
    qosReserved systemReserved topologyManagerPolicyOptions`,
  ),
  featureGates: z.record(text, flag),
  staticPodURLHeader: z.record(text, z.array(text)),
  memoryThrottlingFactor: z.number(),
  authentication: section({
    anonymous: section({ enabled: flag }),
    webhook: section({ enabled: flag, cacheTTL: duration }),
    x509: section({ clientCAFile: text }),
  }),
  authorization: section({ mode: text, webhook: section(each(duration, "cacheAuthorizedTTL cacheUnauthorizedTTL")) }),
  logging: section({
    format: text,
    flushFrequency: z.union([duration, wide], "expected a duration or nanoseconds"),
    verbosity: z.uint32(),
    vmodule: z.array(section({ filePattern: text, verbosity: z.uint32() })),
    options: section({ json: outputOptions, text: outputOptions }),
  }),
  memorySwap: section({ swapBehavior: text }),
  tracing: section({ endpoint: text, samplingRatePerMillion: z.int32() }),
  crashLoopBackOff: section({ maxContainerRestartPeriod: duration }),
  userNamespaces: section({ idsPerPod: wide }),
  registerWithTaints: z.array(section({ ...each(text, "key value effect"), timeAdded: text.nullable() })),
  reservedMemory: z.array(section({ numaNode: z.int32(), limits: z.record(text, quantity) })),
  shutdownGracePeriodByPodPriority: z.array(section({ priority: z.int32(), shutdownGracePeriodSeconds: wide })),
});

/** The field names that the schema allows in the section at `path`. */
export function knownFields(path: readonly PropertyKey[]): string[] {
  let schema: unknown = kubeletSchema;
  for (const step of [...path, undefined]) {
    if (schema instanceof z.ZodOptional) schema = schema.unwrap();
    if (schema instanceof z.ZodArray) schema = schema.element;
    else if (schema instanceof z.ZodObject && step !== undefined) schema = schema.shape[String(step)];
  }
  return schema instanceof z.ZodObject ? Object.keys(schema.shape) : [];
}
