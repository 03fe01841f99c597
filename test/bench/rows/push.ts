import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { applyAll } from "../../../infra/local/join.ts";
import { FLEET_ROLLOUT } from "../../../shared/controllers/fleet/names.ts";
import { keyFor } from "../../../shared/core/objects/object.ts";
import { kinds } from "../../../shared/core/objects/resources.ts";
import { SYSTEM_NAMESPACE } from "../../../shared/core/objects/well-known.ts";
import { httpBackend } from "../../support/git-backend.ts";
import { ours } from "../../support/workloads.ts";
import { post } from "../calls.ts";
import { installerIn, programsIn, serve, valuesFile, writeChart } from "../charts.ts";
import { atMost, interleave, mapValues, median, timed } from "../figures.ts";
import { isReady, msUntil, withOwnFleet } from "../own-fleet.ts";

const SECRET = "the webhook's secret";
const CONTENDERS = ["wakeline", "script"];

async function measure({ dir, names, planes, services, stores, quiet, signal }) {
  const { helm, git } = await programsIn(dir, planes.kubeconfig);
  const host = await serve(httpBackend(join(dir, "host")), signal);
  writeFileSync(join(dir, "secret"), SECRET);
  const inboundWebhooks = [{ name: "git", type: "generic", secretFile: "secret", repositories: [`${host}/wakeline`] }];
  await services.writeFleet(services.members, { sourceHosts: [host], inboundWebhooks });
  await services.addFunction("receive").then(() => services.startProcess("receive"));
  for (const name of CONTENDERS) {
    writeChart(join(dir, name), { components: 2, crds: 0 });
    await git("init", "--bare", "-b", "main", `host/${name}`);
    await git("init", "-b", "main", name);
  }
  await git("clone", `http://${host}/script`, "checkout");
  const stack = { name: "app", namespace: "wakeline", serviceAccountName: "installer" };
  const setUp = [
    ours("Source", SYSTEM_NAMESPACE, "app", { git: { url: `http://${host}/wakeline`, branch: "main" } }),
    ours("FleetRollout", SYSTEM_NAMESPACE, "app", {
      stacks: [{ ...stack, sources: [{ source: { name: "app" }, helm: {} }] }],
    }),
  ];

  const afterPush = {
    wakeline(round) {
      const isOut = (rollout) => isReady(rollout) && rollout.status.completedRevision?.startsWith(`${round + 1}-`);
      return msUntil(stores[0], { resource: FLEET_ROLLOUT, namespace: SYSTEM_NAMESPACE }, isOut, () =>
        round === 0
          ? applyAll(stores[0], setUp)
          : post(`${services.urls.receive}hooks/git`, {}, { authorization: SECRET }),
      );
    },
    script: () =>
      timed(async () => {
        await git("-C", "checkout", "pull", "origin", "main");
        for (const name of names)
          await helm("upgrade", "--install", "--wait", "app", "./checkout", "-n", "script", "--kube-context", name);
      }),
  };
  const sample = (name) => async (round) => {
    writeFileSync(join(dir, name, "values.yaml"), valuesFile(round));
    await git("-C", name, "add", ".");
    await git("-C", name, "commit", "-m", `Release ${round}`);
    await quiet();
    await git("-C", name, "push", join(dir, "host", name), "main");
    const ms = await afterPush[name](round);
    for (const store of stores) {
      const { spec } = await store.get(keyFor(kinds.Deployment, name, "part-0"));
      if (spec.template.spec.containers[0].image !== `web:${round}`) throw new Error(`${name} did not deploy ${round}`);
    }
    return ms;
  };
  const contenders = Object.fromEntries(CONTENDERS.map((name) => [name, sample(name)]));
  const ms = mapValues(await interleave(contenders, { rounds: 5, warmUp: 2 }), median);
  return { figures: { ms }, checks: [atMost("÷ script", ms.wakeline / ms.script, 1)] };
}

/** From a push of a new image tag until three clusters are ready with it. */
export function push() {
  const modules = { fleet: {}, sources: {} };
  const configure = (member) => ({ ...member, modules, stackAccounts: ["wakeline/installer"] });
  return withOwnFleet({ clusters: 3, configure, objects: CONTENDERS.flatMap(installerIn) }, measure);
}
