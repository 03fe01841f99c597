import { packagePath } from "../../infra/local/paths.ts";
import { LAYERED_CONFIG } from "../../shared/controllers/configs/names.ts";
import { FLEET_ROLLOUT } from "../../shared/controllers/fleet/names.ts";
import { BATCH_RELEASE } from "../../shared/controllers/releases/names.ts";
import { isFinished, RESTART, RESTART_SCHEDULE } from "../../shared/controllers/restarts/names.ts";
import { VPA } from "../../shared/controllers/sizing/names.ts";
import { findCondition } from "../../shared/core/objects/conditions.ts";
import { DEPLOYMENT_REVISION, SYSTEM_NAMESPACE } from "../../shared/core/objects/marks.ts";
import { annotationOf, keyFor, type Live, type Manifest } from "../../shared/core/objects/object.ts";
import { kinds } from "../../shared/core/objects/resources.ts";
import { at, type JsonObject, listAt, numberAt, stringify, textAt } from "../../shared/core/values/json.ts";
import { formatYaml, parseYaml } from "../../shared/core/values/yaml.ts";
import { waitFor } from "../../shared/operations/wait.ts";
import { readText } from "../support/files.ts";
import type { Actor, Stage } from "./stage.ts";

const SHOP = "shop";
const ROLLOUT = keyFor(FLEET_ROLLOUT, SYSTEM_NAMESPACE, SHOP);
const WEB = keyFor(kinds.Deployment, SHOP, "web");

const configMap = (namespace: string, name: string, data: JsonObject): Manifest => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name, namespace },
  data,
});

const podsOf = ({ cluster }: Actor, name: string): Promise<Live[]> =>
  cluster.list({ ...kinds.Pod, namespace: SHOP, selector: { matchLabels: { "app.kubernetes.io/name": name } } });

const revisionOf = async (actor: Actor): Promise<number> =>
  Number(annotationOf(await actor.until(WEB), DEPLOYMENT_REVISION));

/** Gives the hub the chart and the platform's objects, and follows the rollout to its end. */
async function rollOut({ hub }: Stage, image: string): Promise<string> {
  const [chart = "", platform = ""] = await Promise.all(
    ["chart.yaml", "platform.yaml"].map((name) => readText(packagePath("examples/shop", name))),
  );
  const before = textAt(await hub.cluster.get(ROLLOUT), "status", "completedRevision");
  const manifests = formatYaml(configMap(SHOP, "shop-manifests", { "chart.yaml": chart }));
  await hub.applyObjects([
    configMap(SYSTEM_NAMESPACE, SHOP, {
      "manifests.yaml": manifests,
      "platform.yaml": platform.replace("shop/web:1", image),
    }),
  ]);
  await hub.apply("shop/rollout.yaml");
  const done = await hub.until(
    ROLLOUT,
    (live) => textAt(live, "status", "phase") === "Complete" && textAt(live, "status", "completedRevision") !== before,
  );
  const clusters = listAt(done, "status", "clusters");
  const waves = [...new Set(clusters.map((cluster) => numberAt(cluster, "wave")))];
  const namesIn = (wave: number | undefined): string =>
    clusters.flatMap((cluster) => (at(cluster, "wave") === wave ? (textAt(cluster, "name") ?? []) : [])).join(", ");
  return waves.map((wave) => `wave ${wave}: ${namesIn(wave)}`).join("; ");
}

/** One application from a Helm chart's output to a fleet, touched by five modules. */
export async function shopScene(stage: Stage): Promise<void> {
  const { hub, actors } = stage;

  await stage.step("Roll a Helm chart's output over the fleet as a Stack, larger in prod", async () => {
    const waves = await rollOut(stage, "shop/web:1");
    const pods = await Promise.all(actors.map((actor) => podsOf(actor, "web")));
    return `${waves}. web pods: ${pods.map(({ length }) => length).join(", ")}`;
  });

  await stage.step("Release a new web image: in waves across clusters, in batches within each", async () => {
    const waves = await rollOut(stage, "shop/web:2");
    const pods = (await Promise.all(actors.map((actor) => podsOf(actor, "web"))))
      .flat()
      .filter(({ metadata }) => !metadata.deletionTimestamp);
    const updated = pods.filter((pod) => textAt(pod, "spec", "containers", 0, "image") === "shop/web:2");
    const releases = await Promise.all(
      actors.map(({ cluster }) => cluster.list({ ...BATCH_RELEASE, namespace: SHOP })),
    );
    return `${waves}. ${updated.length} of ${pods.length} pods run shop/web:2, through ${releases.flat().length} BatchReleases`;
  });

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
