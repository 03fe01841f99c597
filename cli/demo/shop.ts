import { LAYERED_CONFIG } from "../../shared/controllers/configs/names.ts";
import { MAILBOX } from "../../shared/controllers/fleet/mailbox/names.ts";
import { versionsIn } from "../../shared/controllers/fleet/versions.ts";
import { BATCH_RELEASE } from "../../shared/controllers/releases/names.ts";
import { isFinished, RESTART, RESTART_SCHEDULE } from "../../shared/controllers/restarts/names.ts";
import { fleetRestartObject } from "../../shared/controllers/restarts/schema.ts";
import { VPA } from "../../shared/controllers/sizing/names.ts";
import { findCondition } from "../../shared/core/objects/conditions.ts";
import { annotationOf, keyFor, keyOf, type Live } from "../../shared/core/objects/object.ts";
import { kinds } from "../../shared/core/objects/resources.ts";
import { DEPLOYMENT_REVISION, SYSTEM_NAMESPACE } from "../../shared/core/objects/well-known.ts";
import { at, listAt, numberAt, stringify, textAt } from "../../shared/core/values/json.ts";
import { parseYaml } from "../../shared/core/values/yaml.ts";
import { buildArtifact } from "../../shared/operations/push.ts";
import { existingRollout } from "../../shared/operations/rollout.ts";
import { giveOrder, intentOfRequest } from "../../shared/operations/rollout-orders.ts";
import { undoResult } from "../../shared/operations/rollout-result.ts";
import { waitFor } from "../../shared/operations/wait.ts";
import { deployExample, edited, pushTo, settled } from "./delivery.ts";
import type { Actor, Stage } from "./stage.ts";

const SHOP = "shop";
const WEB = keyFor(kinds.Deployment, SHOP, "web");

const podsOf = ({ cluster }: Actor, name: string): Promise<Live[]> =>
  cluster.list({ ...kinds.Pod, namespace: SHOP, selector: { matchLabels: { "app.kubernetes.io/name": name } } });

const revisionOf = async (actor: Actor): Promise<number> =>
  Number(annotationOf(await actor.until(WEB), DEPLOYMENT_REVISION));

async function push(stage: Stage, version: string, image: string): Promise<void> {
  const objects = [...(await edited("chart.yaml", "shop/web:1", image)), ...(await edited("platform.yaml"))];
  await pushTo(stage, SHOP, version, await buildArtifact(objects, {}));
}

async function podsWith({ actors }: Stage, image: string): Promise<string> {
  const pods = (await Promise.all(actors.map((actor) => podsOf(actor, "web"))))
    .flat()
    .filter(({ metadata }) => !metadata.deletionTimestamp);
  return `${pods.filter((pod) => textAt(pod, "spec", "containers", 0, "image") === image).length} of ${pods.length} pods run ${image}`;
}

/** Does what `wakeline push` and `wakeline deploy --source` do. */
async function rollOut(stage: Stage, version: string, image: string): Promise<string> {
  const { cluster } = stage.hub;
  await push(stage, version, image);
  await deployExample(stage, { file: "rollout.yaml", name: SHOP, version });
  const { live: done } = await existingRollout(cluster, SHOP);
  const clusters = listAt(done, "status", "clusters");
  const waves = [...new Set(clusters.map((cluster) => numberAt(cluster, "wave")))];
  const namesIn = (wave: number | undefined): string =>
    clusters.flatMap((cluster) => (at(cluster, "wave") === wave ? (textAt(cluster, "name") ?? []) : [])).join(", ");
  return waves.map((wave) => `wave ${wave}: ${namesIn(wave)}`).join("; ");
}

/** One application from a Helm chart's output to a fleet, touched by five modules. */
export async function shopScene(stage: Stage): Promise<void> {
  const { hub, actors } = stage;

  await stage.step("Push a Helm chart's output and deploy it to the fleet, larger in prod", async () => {
    const waves = await rollOut(stage, "1.0.0", "shop/web:1");
    const pods = await Promise.all(actors.map((actor) => podsOf(actor, "web")));
    return `${waves}. web pods: ${pods.map(({ length }) => length).join(", ")}`;
  });

  await stage.step("Release a new web image: in waves across clusters, in batches within each", async () => {
    const waves = await rollOut(stage, "1.1.0", "shop/web:2");
    const releases = await Promise.all(
      actors.map(({ cluster }) => cluster.list({ ...BATCH_RELEASE, namespace: SHOP })),
    );
    return `${waves}. ${await podsWith(stage, "shop/web:2")}, through ${releases.flat().length} BatchReleases`;
  });

  await stage.step("Ship the hotfix 1.1.1, although the registry has 1.2.0 by now", async () => {
    await push(stage, "1.2.0", "shop/web:3");
    const waves = await rollOut(stage, "1.1.1", "shop/web:2.1");
    const { status } = await existingRollout(hub.cluster, SHOP);
    return `${waves}. ${await podsWith(stage, "shop/web:2.1")}, from ${versionsIn(status, status.revision)}`;
  });

  await stage.step("Undo the hotfix", async () => {
    const { order } = await giveOrder(hub.cluster, SHOP, (report) => intentOfRequest(report, { verb: "undo" }));
    await settled("the undo", async () => undoResult(await existingRollout(hub.cluster, SHOP), order));
    const { status } = await existingRollout(hub.cluster, SHOP);
    return `${await podsWith(stage, "shop/web:2")}, from ${versionsIn(status, order.to)}; ${versionsIn(status, order.revision)} stays out`;
  });

  await stage.step(
    "Restart api across the fleet. dev-3 only dials out, and the hub holds no credential for it",
    async () => {
      const restart = { workloads: [{ kind: "Deployment" as const, name: "api" }] };
      const run = fleetRestartObject(
        { name: "api", namespace: SYSTEM_NAMESPACE },
        { clusterSelector: {}, namespace: SHOP, restart },
      );
      await hub.applyObjects([run]);
      const { status } = await hub.until(keyOf(run), (live) => textAt(live, "status", "completionTime"));
      const mailboxes = await hub.cluster.list(MAILBOX);
      return `${findCondition(status, "Ready")?.message}; through a mailbox: ${mailboxes.map((live) => textAt(live, "spec", "cluster"))}`;
    },
  );

  await stage.step("Recommend 250m of CPU for api in dev-1", async () => {
    const before = new Set((await podsOf(hub, "api")).map(({ metadata }) => metadata.uid));
    const containerRecommendations = [{ containerName: "api", target: { cpu: "250m" }, lowerBound: { cpu: "200m" } }];
    await hub.patch(keyFor(VPA, SHOP, "api"), { status: { recommendation: { containerRecommendations } } }, "status");
    const cpu = (pod: Live | undefined, side: string): string | undefined =>
      textAt(pod, "spec", "containers", 0, "resources", side, "cpu");
    const pods = await waitFor("the resize", async () => {
      const now = await podsOf(hub, "api");
      return now.every((pod) => cpu(pod, "requests") !== "100m") ? now : undefined;
    });
    const kept = pods.filter(({ metadata }) => before.has(metadata.uid));
    return `${kept.length} of ${pods.length} pods resized in place: request ${cpu(pods[0], "requests")}, limit ${cpu(pods[0], "limits")}`;
  });

  await stage.step("Add a configuration drop-in in dev-1", async () => {
    const before = await revisionOf(hub);
    await hub.apply("shop/drop-in.yaml");
    const config = await hub.until(keyFor(LAYERED_CONFIG, SHOP, "settings"), (live) =>
      textAt(live, "status", "lastRestart"),
    );
    const restart = await hub.until(keyFor(RESTART, SHOP, textAt(config, "status", "lastRestart") ?? ""), isFinished);
    const merged = textAt(await hub.until(keyFor(kinds.ConfigMap, SHOP, "settings")), "data", "settings.json") ?? "";
    const rollouts = (await revisionOf(hub)) - before;
    return `settings are ${stringify(parseYaml(merged, "settings")[0] ?? null)}; ${findCondition(restart.status, "Ready")?.message}; rollouts of web: ${rollouts}`;
  });

  await stage.step("Schedule a restart for 02:30 Berlin time", async () => {
    await hub.apply("shop/nightly.yaml");
    const schedule = await hub.until(keyFor(RESTART_SCHEDULE, SHOP, "nightly"), (live) =>
      findCondition(live.status, "Ready"),
    );
    return findCondition(schedule.status, "Ready")?.message ?? "";
  });
}
