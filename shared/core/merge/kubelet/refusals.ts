import { InputError } from "../../values/errors.ts";
import {
  at,
  entries,
  formatPath,
  type Json,
  type JsonObject,
  listAt,
  objectAt,
  type Path,
  stringify,
  textAt,
} from "../../values/json.ts";
import { tryQuantity } from "../../values/quantity.ts";
import { goDurationMs } from "../../values/time.ts";

// Finds values that have the right type but make the kubelet of Kubernetes 1.34 exit.

/** `others` are the other fields that contribute to the fault. */
type Fault = { path: Path; cause: string; others?: string[] };

const when = (faulty: unknown, field: string | Path, cause: string, ...others: string[]): Fault[] =>
  faulty ? [{ path: typeof field === "string" ? field.split(".") : field, cause, others }] : [];

const RANGES: Record<string, [least: number, most?: number]> = {
  containerLogMaxFiles: [2],
  containerLogMaxWorkers: [1],
  eventBurst: [0],
  eventRecordQPS: [0],
  healthzPort: [0, 65535],
  imageGCHighThresholdPercent: [0, 100],
  imageGCLowThresholdPercent: [0, 100],
  iptablesDropBit: [0, 31],
  iptablesMasqueradeBit: [0, 31],
  kubeAPIBurst: [0],
  kubeAPIQPS: [0],
  maxOpenFiles: [0],
  maxParallelImagePulls: [1],
  maxPods: [0],
  nodeLeaseDurationSeconds: [1],
  nodeStatusMaxImages: [-1],
  oomScoreAdj: [-1000, 1000],
  podsPerCore: [0],
  port: [1, 65535],
  readOnlyPort: [0, 65535],
  registryBurst: [0],
  registryPullQPS: [0],
  "tracing.samplingRatePerMillion": [0, 1_000_000],
};

const CHOICES: Record<string, string[]> = {
  "authorization.mode": ["AlwaysAllow", "Webhook"],
  cgroupDriver: ["cgroupfs", "systemd"],
  configMapAndSecretChangeDetectionStrategy: ["Get", "Cache", "Watch", ""],
  cpuManagerPolicy: ["none", "static"],
  hairpinMode: ["promiscuous-bridge", "hairpin-veth", "none"],
  "logging.format": ["text", "json"],
  "memorySwap.swapBehavior": ["NoSwap", "LimitedSwap", ""],
  tlsMinVersion: ["VersionTLS10", "VersionTLS11", "VersionTLS12", "VersionTLS13", ""],
  topologyManagerPolicy: ["none", "best-effort", "restricted", "single-numa-node"],
  topologyManagerScope: ["container", "pod"],
};

const oneOf = (choices: string[]): string => `must be one of ${choices.filter(Boolean).join(", ")}`;

function singleFaults(config: JsonObject): Fault[] {
  const { memoryThrottlingFactor: factor = 1, podLogsDir } = config;
  const size = textAt(config, "containerLogMaxSize");
  return [
    ...Object.entries(RANGES).flatMap(([field, [least, most]]) => {
      const value = Number(at(config, ...field.split(".")) ?? least);
      const range = most === undefined ? `at least ${least}` : `between ${least} and ${most}`;
      return when(value < least || value > (most ?? value), field, `must be ${range}`);
    }),
    ...Object.entries(CHOICES).flatMap(([field, choices]) => {
      const value = textAt(config, ...field.split("."));
      return when(value !== undefined && !choices.includes(value), field, oneOf(choices));
    }),
    ...when(Number(factor) <= 0 || Number(factor) > 1, "memoryThrottlingFactor", "must be above 0 and at most 1"),
    ...when(!tryQuantity(size), "containerLogMaxSize", "must be a quantity such as 10Mi"),
    ...when(config.containerRuntimeEndpoint === "", "containerRuntimeEndpoint", "must not be empty"),
    ...when(
      /\/(\.\.?)?\/|.\/(\.\.?)?$|[^ -~]/.test(String(podLogsDir ?? "")),
      "podLogsDir",
      "must be a clean path in ASCII",
    ),
    ...when(config.runOnce, "runOnce", "is no longer supported"),
  ];
}

function durationFaults(config: JsonObject): Fault[] {
  const ms = (field: string, absent = 0): number => goDurationMs(textAt(config, ...field.split(".")) ?? "") ?? absent;
  const [grace, critical] = ["shutdownGracePeriod", "shutdownGracePeriodCriticalPods"];
  const [oldest, youngest] = ["imageMaximumGCAge", "imageMinimumGCAge"];
  const [byPriority, quota] = ["shutdownGracePeriodByPodPriority", "cpuCFSQuotaPeriod"];
  const backOff = "crashLoopBackOff.maxContainerRestartPeriod";
  return [
    ...[grace, critical].flatMap((field) =>
      when(ms(field) !== 0 && ms(field) < 1000, field, "must be 0 or at least 1s"),
    ),
    ...when(ms(critical) > ms(grace), critical, `must not be longer than ${grace}`, grace),
    ...when(ms(grace) > 0 && listAt(config, byPriority).length > 0, grace, `cannot go with ${byPriority}`, byPriority),
    ...when(ms(youngest) < 0, youngest, "must not be negative"),
    ...when(
      ms(oldest) !== 0 && ms(oldest) <= Math.max(ms(youngest), 0),
      oldest,
      `must be 0 or longer than ${youngest}`,
      youngest,
    ),
    ...when(ms("containerLogMonitorInterval", 3000) < 3000, "containerLogMonitorInterval", "must be at least 3s"),
    ...when(ms(quota, 1) < 1 || ms(quota) > 1000, quota, "must be between 1ms and 1s"),
    ...when(ms(backOff, 1000) < 1000 || ms(backOff) > 300_000, backOff, "must be between 1s and 300s"),
  ];
}

function pairFaults(config: JsonObject): Fault[] {
  const [low, high] = ["imageGCLowThresholdPercent", "imageGCHighThresholdPercent"];
  const isParallel = Number(config.maxParallelImagePulls ?? 1) > 1;
  const cpus = textAt(config, "reservedSystemCPUs");
  const isCpuRange = (range: string): boolean => {
    const [, first, last = first] = /^\+?(\d+)(?:-(\d+))?$/.exec(range) ?? [];
    return Number(first) <= Number(last);
  };
  return [
    ...when(
      Number(config[low]) >= Number(config[high]),
      low,
      `must be less than ${high}, which is ${config[high]}`,
      high,
    ),
    ...when(isParallel && config.serializeImagePulls, "maxParallelImagePulls", "needs serializeImagePulls: false"),
    ...when(config.systemCgroups && !config.cgroupRoot, "systemCgroups", "needs cgroupRoot"),
    ...when(cpus && !cpus.split(",").every(isCpuRange), "reservedSystemCPUs", "must be a list of CPUs such as 0-3,8"),
    ...["systemReservedCgroup", "kubeReservedCgroup"].flatMap((field) =>
      when(cpus && config[field], "reservedSystemCPUs", `cannot go with ${field}`, field),
    ),
    ...when(
      config.enableSystemLogQuery && config.enableSystemLogHandler === false,
      "enableSystemLogQuery",
      "needs enableSystemLogHandler",
    ),
  ];
}

const ENFORCEMENTS = [
  "pods",
  "none",
  ...["system", "kube"].flatMap((who) => [`${who}-reserved`, `${who}-reserved-compressible`]),
];

function enforcementFaults(config: JsonObject): Fault[] {
  const items = listAt(config, "enforceNodeAllocatable").map(String);
  return items.flatMap((item, index) => {
    const path = ["enforceNodeAllocatable", index];
    if (!ENFORCEMENTS.includes(item)) return when(true, path, oneOf(ENFORCEMENTS));
    if (item === "none") return when(items.length > 1, path, "must stand alone");
    const [who] = item.split("-");
    const cgroup = `${who}ReservedCgroup`;
    return [
      ...when(
        items.slice(0, index).some((other) => other.split("-")[0] === who),
        path,
        `enforces ${who} twice`,
      ),
      ...when(item !== "pods" && !config[cgroup], path, `needs ${cgroup}`),
      ...when(!config.cgroupsPerQOS, path, "needs cgroupsPerQOS", "cgroupsPerQOS"),
    ];
  });
}

const NAME = "[A-Za-z0-9]([-\\w.]{0,61}[A-Za-z0-9])?";
const DNS_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const TAINT_KEY = new RegExp(`^((?=[^/]{1,253}/)${DNS_LABEL}(\\.${DNS_LABEL})*/)?${NAME}$`);
const TAINT_VALUE = new RegExp(`^(${NAME})?$`);
const EFFECTS = ["NoSchedule", "PreferNoSchedule", "NoExecute", ""];

function taintFaults(taint: Json, index: number): Fault[] {
  const text = (field: string): string => textAt(taint, field) ?? "";
  const path = (field: string): Path => ["registerWithTaints", index, field];
  return [
    ...when(!TAINT_KEY.test(text("key")), path("key"), "invalid taint: must be a label's name"),
    ...when(!TAINT_VALUE.test(text("value")), path("value"), "invalid taint: must be a label's value"),
    ...when(!EFFECTS.includes(text("effect")), path("effect"), `invalid taint: ${oneOf(EFFECTS)}`),
    ...when(text("timeAdded"), path("timeAdded"), "invalid taint: must not be set"),
  ];
}

const SIGNALS = [
  ...["memory", "allocatableMemory", "pid"].map((what) => `${what}.available`),
  ...["nodefs", "imagefs", "containerfs"].flatMap((what) => [`${what}.available`, `${what}.inodesFree`]),
];

function evictionFaults(config: JsonObject): Fault[] {
  const isAmount = (text: string, least: bigint): boolean =>
    text.endsWith("%")
      ? /^\+?[\d.]+%$/.test(text) && Number(text.slice(0, -1)) <= 100
      : (tryQuantity(text)?.nanos ?? -1n) >= least;
  const inMap = (field: string, check: (value: string, path: Path, signal: string) => Fault[]): Fault[] =>
    entries(objectAt(config, field)).flatMap(([signal, value]) =>
      SIGNALS.includes(signal)
        ? check(String(value), [field, signal], signal)
        : when(true, [field, signal], `the signal ${oneOf(SIGNALS)}`),
    );
  const threshold = (value: string, path: Path): Fault[] =>
    when(!isAmount(value, 1n), path, "must be a positive quantity or a percentage");
  return [
    ...inMap("evictionHard", threshold),
    ...inMap("evictionSoft", (value, path, signal) => [
      ...threshold(value, path),
      // "0%" and "100%" disable a threshold, so they need no grace period.
      ...when(
        !["0%", "100%"].includes(value) && !at(config, "evictionSoftGracePeriod", signal),
        path,
        "needs an evictionSoftGracePeriod",
      ),
    ]),
    ...inMap("evictionSoftGracePeriod", (value, path) =>
      when((goDurationMs(value) ?? -1) < 0, path, "must be a duration such as 30s"),
    ),
    ...inMap("evictionMinimumReclaim", (value, path) =>
      when(!isAmount(value, 0n), path, "must be a quantity or a percentage"),
    ),
  ];
}

/** `config` is what the kubelet would run with. `origin` gives the layer that set a field, if one did. */
export function refuseFatalValues(config: JsonObject, origin: (path: Path) => string | undefined): void {
  const faults = [
    ...singleFaults(config),
    ...durationFaults(config),
    ...pairFaults(config),
    ...enforcementFaults(config),
    ...listAt(config, "registerWithTaints").flatMap(taintFaults),
    ...evictionFaults(config),
  ];
  const lines = faults.map(({ path, cause, others = [] }) => {
    const places = [path, ...others.map((field) => [field])].flatMap((blamed) => origin(blamed) ?? []);
    const place = [...new Set(places)].join(" and ") || origin(path.slice(0, 1)) || "the result";
    return `${place}: ${formatPath(path)}: ${stringify(at(config, ...path) ?? "")} stops the kubelet: ${cause}`;
  });
  if (lines.length > 0) throw new InputError(lines.join("\n"));
}
