import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { kinds } from "../../../shared/core/objects/resources.ts";
import { formatYaml, parseYaml } from "../../../shared/core/values/yaml.ts";
import { useControlPlanes } from "../../support/control-planes.ts";
import { childrenOf, startDev, statOf } from "../../support/dev.ts";
import { eventually } from "../../support/world.ts";

const { kubeconfig } = useControlPlanes();

test("dev runs on an existing cluster, restarts a forwarder that dies, takes up its fleet file, and its children end even if it is killed", async () => {
  const { dev, dir, lines, k8s } = await startDev(["--kubeconfig", kubeconfig, "--context", "dev-1"]);
  const forwarder = () =>
    childrenOf(dev.pid).find((pid) => readFileSync(`/proc/${pid}/cmdline`, "utf8").includes("functions/forward"));
  const first = forwarder();
  process.kill(Number(first), "SIGKILL");
  await eventually("a new forwarder", () => (forwarder() ?? first) !== first);

  const file = join(dir, "fleet.yaml");
  const edit = async (change, words) => {
    const [document] = parseYaml(readFileSync(file, "utf8"), file);
    writeFileSync(file, formatYaml(change(document)));
    await eventually(words, () => lines.includes(words));
  };
  const rights = async () => JSON.stringify((await k8s.list(kinds.ClusterRole)).map(({ rules }) => rules));
  expect(await rights()).not.toContain("widgets");
  await edit(
    ({ clusters: [own], ...rest }) => ({
      ...rest,
      clusters: [{ ...own, modules: { stacks: {} }, stackKinds: ["widgets.example.com"] }, { name: "dev-2" }],
    }),
    "fleet file taken up in part; dev-1 is set up anew",
  );
  expect(await rights()).toContain("widgets");
  expect(/WAKELINE_MODULES=([^\0]*)/.exec(readFileSync(`/proc/${forwarder()}/environ`, "utf8"))[1]).toBe("stacks");

  const children = childrenOf(dev.pid);
  expect(children.length).toBeGreaterThanOrEqual(2);
  dev.kill("SIGKILL");
  await eventually("the children to end", () => !children.some(statOf));
});
