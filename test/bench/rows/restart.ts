import { applyAll } from "../../../infra/local/join.ts";
import { refOf } from "../../../shared/core/objects/object.ts";
import { kinds } from "../../../shared/core/objects/resources.ts";
import { podsReadiness } from "../../../shared/core/objects/workload.ts";
import { waitFor } from "../../../shared/operations/wait.ts";
import { ours, workload } from "../../support/workloads.ts";
import { atMost, range } from "../figures.ts";
import { isWrite } from "../proxies.ts";
import { Rig } from "../rig.ts";

const PATIENCE = { timeoutMs: 1_200_000 };

/** One workload at a time, which is the default and takes the most passes. */
async function readsForEach(rig, count) {
  const namespace = await rig.namespace();
  const labels = { tier: "web" };
  await applyAll(
    rig.store,
    range(count).map((index) => workload("Deployment", namespace, `web-${index}`, { labels })),
  );
  const isUp = async () =>
    (await rig.store.list({ ...kinds.Deployment, namespace })).every((live) => podsReadiness(live).state === "ready");
  await waitFor("the workloads", isUp, PATIENCE);
  return rig.recording({}, async (recorder) => {
    const from = performance.now();
    const restart = await rig.create(
      namespace,
      ours("Restart", namespace, "all", { selector: { matchLabels: labels } }),
    );
    const hasEnded = async () => {
      const { status } = await rig.store.get(refOf(restart));
      return status?.completionTime && status;
    };
    const { progress } = await waitFor("the Restart", hasEnded, PATIENCE);
    if (progress !== `${count}/${count}`) throw new Error(`the Restart ended at ${progress}`);
    await rig.quiet();
    return recorder.between(from).filter((request) => !isWrite(request)).length / count;
  });
}

/** It has a cluster of its own, so that the other rows run without this module's watches. */
export async function restart() {
  const rig = new Rig();
  try {
    await rig.start({ restarts: {} });
    const readsEach = { 30: await readsForEach(rig, 30), 300: await readsForEach(rig, 300) };
    return { figures: { readsEach }, checks: [atMost("reads for each of 300 workloads", readsEach[300], 25)] };
  } finally {
    await rig.stop();
  }
}
