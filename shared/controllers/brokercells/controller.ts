import {
  accepted,
  annotationOf,
  defineController,
  type Event,
  type Failure,
  failureOf,
  keyFor,
  kinds,
  type Live,
  type Manifest,
  type Outcome,
  type Pass,
  PassFailure,
  podsReadiness,
  refOf,
  type Subject,
  textAt,
} from "../../sdk/public.ts";
import { componentOf, type Role } from "./defaults.ts";
import { BROKER, isGoogleBroker, TRIGGER } from "./names.ts";
import { autoscaler, childName, deployment, service, targetsConfigMap } from "./objects.ts";
import { brokerCell, type CellStatus } from "./schema.ts";
import { type Settings, settingsSchema } from "./settings.ts";
import type { CellSpec } from "./spec.ts";
import { cellConditions, deploymentFinding, type Finding, ingressFinding, PARTS, type Part } from "./status.ts";
import { ensure, refreshVolumes, removeSurplusResources } from "./steps.ts";
import { routingTable } from "./targets.ts";
import { encodeTargets, holdsTargets } from "./targets-wire.ts";

const TARGETS_FAILED = "BrokerTargetsConfigFailed";

/** Gives a step's failure upstream's reason and words. */
async function step<T>(reason: string, words: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    throw new PassFailure({ reason, message: `${words}: ${failureOf(error).message}` });
  }
}

/** One pass over a cell. Every read starts at once, and the step that needs a read reports its failure. */
class CellPass {
  private readonly events: Event[] = [];
  private readonly warnings: string[] = [];
  private readonly reads: Promise<unknown>[] = [];
  private readonly cell: Live;
  private readonly settings: Settings;
  private readonly brokers: Promise<Live[]>;
  private ingressTemplate: string | undefined;
  private rollingOut = false;

  constructor(
    private readonly subject: Subject<CellSpec, CellStatus>,
    private readonly pass: Pass,
  ) {
    this.cell = subject.live;
    this.settings = settingsSchema.parse(pass.settings);
    this.ingressTemplate = subject.status?.ingressTemplate;
    this.brokers = this.read(pass.inputs.list(BROKER).then((brokers) => brokers.filter(isGoogleBroker)));
  }

  async run(): Promise<Outcome> {
    const parts: Record<Part, () => Promise<Finding>> = {
      TargetsConfigReady: this.targets(),
      IngressReady: this.ingress(),
      FanoutReady: this.workload("fanout", "FanoutDeploymentFailed"),
      RetryReady: this.workload("retry", "RetryDeploymentFailed"),
    };
    await Promise.allSettled(this.reads);
    if (await this.isUnused()) return this.collect();
    const findings: Partial<Record<Part, Finding>> = {};
    for (const part of PARTS) {
      try {
        findings[part] = await parts[part]();
      } catch (error) {
        const failure = failureOf(error);
        return this.outcome({ ...findings, [part]: { status: "False", ...failure } }, failure);
      }
    }
    return this.outcome(findings);
  }

  private read<T>(request: Promise<T>): Promise<T> {
    this.reads.push(request);
    return request;
  }

  private async isUnused(): Promise<boolean> {
    if (annotationOf(this.cell, "internal.events.cloud.google.com/creator") !== "googlecloud") return false;
    return this.brokers.then(
      (brokers) => brokers.length === 0,
      () => false,
    );
  }

  private async collect(): Promise<Outcome> {
    const remove = async () => accepted(await this.pass.cluster.write({ do: "delete", live: this.cell }));
    await step("InternalError", "failed to garbage collect brokercell", remove);
    return { events: [this.cellEvent("BrokerCellGarbageCollected", "garbage collected")] };
  }

  private targets(): () => Promise<Finding> {
    const { cluster, inputs } = this.pass;
    const triggersRead = this.read(inputs.list(TRIGGER));
    const liveRead = this.read(
      cluster.get(keyFor(kinds.ConfigMap, this.cell.metadata.namespace, childName(this.cell, "broker-targets"))),
    );
    return async () => {
      const brokers = await step(TARGETS_FAILED, "failed to list brokers", () => this.brokers);
      const [first] = brokers;
      const triggers = first
        ? await step(TARGETS_FAILED, `failed to list triggers for broker ${first.metadata.name}`, () => triggersRead)
        : [];
      await step(TARGETS_FAILED, "failed to update configmap", async () => {
        const live = await liveRead;
        const content = encodeTargets(routingTable(brokers, triggers));
        const stored = textAt(live, "binaryData", "targets");
        const isCurrent = stored !== undefined && holdsTargets(stored, content.base64);
        const result = await ensure(
          cluster,
          targetsConfigMap(this.cell, isCurrent ? { ...content, base64: stored } : content),
          live,
          this.events,
        );
        if (!isCurrent && result !== live) this.warnings.push(...(await refreshVolumes(cluster, this.cell)));
      });
      return { status: "True" };
    };
  }

  private child(object: Manifest): () => Promise<Live | undefined> {
    const liveRead = this.read(this.pass.cluster.get(refOf(object)));
    return async () => ensure(this.pass.cluster, object, await liveRead, this.events);
  }

  private workload(role: Role, reason: string): () => Promise<Finding> {
    const component = componentOf(this.subject.spec, role);
    const wanted = deployment(this.cell, role, component, this.settings);
    const ensureDeployment = this.child(wanted);
    const ensureAutoscaler = this.child(autoscaler(this.cell, role, component));
    return async () => {
      const live = await step(reason, `Failed to reconcile ${role} deployment`, async () => {
        const applied = await ensureDeployment();
        if (applied) await removeSurplusResources(this.pass.cluster, wanted, applied);
        return applied;
      });
      await step(
        "HorizontalPodAutoscalerFailed",
        `Failed to reconcile ${role} HorizontalPodAutoscaler`,
        ensureAutoscaler,
      );
      this.rollingOut ||= !live || podsReadiness(live).state !== "ready";
      return deploymentFinding(childName(this.cell, role), live);
    };
  }

  private ingress(): () => Promise<Finding> {
    const { namespace } = this.cell.metadata;
    const name = childName(this.cell, "ingress");
    const ensureWorkload = this.workload("ingress", "IngressDeploymentFailed");
    const ensureService = this.child(service(this.cell, this.settings));
    const endpointsRead = this.read(this.pass.cluster.get(keyFor(kinds.Endpoints, namespace, name)));
    return async () => {
      await ensureWorkload();
      const endpoints = await step("IngressServiceFailed", "Failed to reconcile ingress service", () =>
        ensureService().then(() => endpointsRead),
      );
      this.ingressTemplate = `http://${name}.${namespace}.svc.${this.settings.clusterDomain}/{namespace}/{name}`;
      return ingressFinding(name, endpoints);
    };
  }

  private cellEvent(reason: string, words: string): Event {
    return {
      type: "Normal",
      reason,
      message: `BrokerCell ${words}: "${this.cell.metadata.namespace}/${this.cell.metadata.name}"`,
    };
  }

  private outcome(findings: Partial<Record<Part, Finding>>, failure?: Failure): Outcome {
    const conditions = cellConditions(this.subject.status?.conditions ?? [], findings, this.pass.now);
    const last: Event = failure
      ? { type: "Warning", reason: "InternalError", message: failure.message }
      : this.cellEvent("BrokerCellReconciled", "reconciled");
    return {
      status: { conditions, ingressTemplate: this.ingressTemplate },
      failure,
      unsettled: this.rollingOut,
      events: [...this.events, last],
      warnings: this.warnings,
    };
  }
}

export const brokerCellController = defineController(brokerCell, {
  reconcile: (subject, pass) => new CellPass(subject, pass).run(),
  // Owner references clean up.
  finalize: async () => ({}),
});
