import { modeOf, updatesRunningPods } from "../controllers/sizing/match.ts";
import { VPA } from "../controllers/sizing/names.ts";
import { selectorOf } from "../controllers/sizing/owners.ts";
import { policyFor, readAutoscaler } from "../controllers/sizing/recommendation.ts";
import { type Advice, advise } from "../controllers/sizing/recommender/advice.ts";
import { RECOMMENDED_KINDS } from "../controllers/sizing/recommender/declaration.ts";
import type { SizedResource } from "../controllers/sizing/recommender/estimate.ts";
import { readHistory } from "../controllers/sizing/recommender/history.ts";
import { killsIn, mergeKills } from "../controllers/sizing/recommender/kills.ts";
import { podTemplateOf, type Target, targetOf } from "../controllers/sizing/recommender/target.ts";
import { readAmounts, unitsOf } from "../controllers/sizing/rules/amounts.ts";
import { sizeContainers } from "../controllers/sizing/rules/size.ts";
import { DEFAULT_MIN_REPLICAS } from "../controllers/sizing/updater.ts";
import { byName, keyOf, type Live, oldestFirst } from "../core/objects/object.ts";
import { kinds } from "../core/objects/resources.ts";
import { type Selector, selects } from "../core/objects/selector.ts";
import { isPaused } from "../core/objects/well-known.ts";
import { isPodFinished, wantedReplicas } from "../core/objects/workload.ts";
import { at, type Json, listAt, numberAt } from "../core/values/json.ts";
import type { Reader } from "../sdk/contract.ts";
import { failureOf, unlessForbidden } from "../sdk/failures.ts";
import { allOf, inParallel } from "../sdk/parallel.ts";
import type { Prometheus } from "../sdk/prometheus.ts";

/** In millicores or bytes. `saved` is over all pods, and is negative where more is needed. */
export type ResourceReport = Partial<
  Record<"request" | "target" | "lowerBound" | "upperBound" | "saved" | "limit" | "newLimit", number>
> & {
  reason?: string;
  message?: string;
};

export type ContainerReport = { name: string } & Partial<Record<SizedResource, ResourceReport>>;

export type WorkloadReport = {
  kind: string;
  name: string;
  pods: number;
  containers: ContainerReport[];
  /** Why its running pods will keep their size, if they will. */
  notResized?: string;
  error?: string;
};

export type Recommendations = { namespace: string; workloads: WorkloadReport[]; saved: Record<SizedResource, number> };

type Request = { namespace: string; selector?: Selector; now: Date; onProgress?: (done: number, all: number) => void };

/** Kept low, because each workload makes four queries at a time and Prometheus has other work. */
const CONCURRENT_WORKLOADS = 2;

/** Failures that may affect only one workload. Any other would repeat for each workload, so it ends the command. */
const OWN_FAILURES = ["QueryFailed", "TooLarge"];

const total = (amounts: (number | undefined)[]): number => amounts.reduce<number>((sum, one) => sum + (one ?? 0), 0);

/** The running pods, whose requests admission may have changed. The template is used only if there are none. */
function runningPods(workload: Live, { pods }: Target): Json[] {
  const running = pods.filter((pod) => !isPodFinished(pod) && !pod.metadata.deletionTimestamp);
  if (running.length > 0 || workload.kind === "CronJob") return running;
  return Array(wantedReplicas(workload)).fill(podTemplateOf(workload));
}

function requestsOf(pods: (Json | undefined)[], { container, resource }: Advice): number[] {
  const found = pods.flatMap((pod) => listAt(pod, "spec", "containers")).filter((one) => at(one, "name") === container);
  return found.map((one) => Number(unitsOf(resource, readAmounts(at(one, "resources", "requests")).get(resource))));
}

/** The current limit, and the limit that a new pod would get, under the autoscaler's policy if there is one. */
function limitsOf(
  { container, resource }: Advice,
  target: number,
  pod: Json | undefined,
  vpa: Live | undefined,
): ResourceReport {
  const resources = at(
    listAt(pod, "spec", "containers").find((one) => at(one, "name") === container),
    "resources",
  );
  const [requests, limits] = [readAmounts(at(resources, "requests")), readAmounts(at(resources, "limits"))];
  if (!limits.has(resource)) return {};
  const recommended = readAmounts({ [resource]: resource === "cpu" ? `${target}m` : target });
  const policy = policyFor((vpa && readAutoscaler(vpa).value?.spec) ?? {}, container);
  const [sized] = sizeContainers([{ requests, limits, recommended, policy }], {});
  const limit = limits.get(resource);
  return {
    limit: Number(unitsOf(resource, limit)),
    newLimit: Number(unitsOf(resource, sized?.limits.get(resource) ?? limit)),
  };
}

function whyNotResized(workload: Live, vpa: Live | undefined, pods: number): string | undefined {
  if (!vpa) return "no VerticalPodAutoscaler aims at it";
  const name = `VerticalPodAutoscaler ${vpa.metadata.name}`;
  const least = numberAt(vpa, "spec", "updatePolicy", "minReplicas") ?? DEFAULT_MIN_REPLICAS;
  if (isPaused(vpa) || isPaused(workload)) return `${isPaused(vpa) ? name : "it"} is paused`;
  if (!updatesRunningPods(vpa)) return `${name} is in the mode ${modeOf(vpa)}`;
  if (!at(vpa, "status", "recommendation")) return `${name} has no recommendation; name the recommender wakeline in it`;
  return pods < least
    ? `it has fewer pods than the ${least} of updatePolicy.minReplicas, so only new pods are sized`
    : undefined;
}

function reportOn(advice: Advice, workload: Live, pods: Json[], vpa: Live | undefined): ResourceReport {
  const requests = requestsOf(pods, advice);
  const shown = requests.length > 0 ? requests : requestsOf([podTemplateOf(workload)], advice);
  const request = shown.reduce((most, one) => Math.max(most, one), 0) || undefined;
  if (!advice.levels) return { request, reason: advice.reason, message: advice.message };
  const { target, lowerBound, upperBound } = advice.levels;
  return {
    request,
    target,
    lowerBound,
    upperBound,
    saved: total(requests) - target * requests.length,
    ...limitsOf(advice, target, pods[0] ?? podTemplateOf(workload), vpa),
  };
}

async function reportOnWorkload(
  workload: Live,
  { target, vpa }: { target: Target; vpa: Live | undefined },
  prometheus: Prometheus,
  now: Date,
): Promise<WorkloadReport> {
  const pods = runningPods(workload, target);
  const report = {
    kind: workload.kind,
    name: workload.metadata.name,
    pods: pods.length,
    containers: [],
    notResized: whyNotResized(workload, vpa, pods.length),
  };
  try {
    const usages = await readHistory(prometheus, target, now);
    const kills = mergeKills([], target.pods.flatMap(killsIn), now);
    const advice = advise({ target, usages, kills, policies: {}, now });
    const containers = target.containers.map((name) => {
      const own = advice.filter(({ container }) => container === name);
      return { name, ...Object.fromEntries(own.map((one) => [one.resource, reportOn(one, workload, pods, vpa)])) };
    });
    return { ...report, containers };
  } catch (error) {
    const { reason, message } = failureOf(error);
    if (!OWN_FAILURES.includes(reason)) throw error;
    return { ...report, error: message };
  }
}

/** Compares the requests of a namespace's workloads with what their usage history suggests. It only reads. */
export async function recommendations(
  cluster: Reader,
  prometheus: Prometheus,
  request: Request,
): Promise<Recommendations> {
  const { namespace, selector, now, onProgress } = request;
  const [pods, autoscalers, vpas = [], lists] = await allOf([
    cluster.list({ ...kinds.Pod, namespace }),
    cluster.list({ ...kinds.HorizontalPodAutoscaler, namespace }),
    unlessForbidden(cluster.list({ ...VPA, namespace })),
    inParallel(RECOMMENDED_KINDS, (resource) => cluster.list({ ...resource, namespace, selector })),
  ]);
  const found = lists.flat().sort(byName);
  let done = 0;
  const examine = async (workload: Live): Promise<WorkloadReport> => {
    const podSelector = selectorOf(workload) ?? {};
    const selected = pods.filter(({ metadata }) => selects(podSelector, metadata.labels));
    const target = targetOf(keyOf(workload), workload, selected, autoscalers);
    const aimsHere = ({ spec }: Live): boolean =>
      at(spec, "targetRef", "kind") === workload.kind && at(spec, "targetRef", "name") === workload.metadata.name;
    const own = vpas.filter(aimsHere).sort(oldestFirst);
    const vpa = own.find((one) => modeOf(one) !== "Off") ?? own[0];
    const report = await reportOnWorkload(workload, { target, vpa }, prometheus, now);
    onProgress?.(++done, found.length);
    return report;
  };
  const workloads = await inParallel(found, examine, CONCURRENT_WORKLOADS);
  const savedOf = (resource: SizedResource): number =>
    total(workloads.flatMap(({ containers }) => containers.map((container) => container[resource]?.saved)));
  return { namespace, workloads, saved: { cpu: savedOf("cpu"), memory: savedOf("memory") } };
}
