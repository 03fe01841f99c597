import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { mergeKubelet } from "../../shared/core/merge/kubelet/merge.ts";
import { InputError } from "../../shared/core/values/errors.ts";
import { formatYaml } from "../../shared/core/values/yaml.ts";
import { inParallel } from "../../shared/sdk/parallel.ts";
import { run } from "../support/cli.ts";
import { kubeletInputs } from "../support/kubelet-inputs.ts";
import { describeWith } from "../support/peers.ts";

const isEmpty = (value) => typeof value === "object" && Object.keys(value ?? {}).length === 0;

/** The log has the names of Go's fields, which differ from a file's in case. */
const leaves = (value, path = []) =>
  value?.constructor === Object && !isEmpty(value) && path[0] !== "evictionhard"
    ? Object.entries(value).flatMap(([key, item]) => leaves(item, [...path, key.toLowerCase()]))
    : [[path.join("."), isEmpty(value) ? "none" : JSON.stringify(value)]];

/** Once the file is loaded, `mergeDefaultEvictionSettings` has no further effect. */
function differingFields(left, right) {
  const [one, other] = [new Map(leaves(left)), new Map(leaves(right))];
  return [...new Set([...one.keys(), ...other.keys()])]
    .filter((field) => one.get(field) !== other.get(field) && field !== "mergedefaultevictionsettings")
    .sort();
}

const warnedFields = ({ warnings }) =>
  warnings
    .flatMap((text) => /^([\w.]+): (a kubelet given|the relative path)/.exec(text)?.[1].toLowerCase() ?? [])
    .sort();

describeWith(["kubelet", "unshare"], "the real kubelet", ({ kubelet, unshare }) => {
  /**
   * What the kubelet would run with, or `undefined` if it refuses. It must never start, since it would change the
   * machine's sysctls: it logs its configuration, and then exits because its lock file cannot be made.
   */
  async function ask(dir, { base, dropIns = [], flags = [] }) {
    rmSync(dir, { recursive: true, force: true });
    mkdirSync(join(dir, "conf.d"), { recursive: true });
    if (base) writeFileSync(join(dir, "base"), base.text);
    for (const { name, text } of dropIns) writeFileSync(join(dir, "conf.d", name), text);
    const { stderr } = await run(unshare, [
      ...["--map-root-user", "--net", kubelet, "-v=5", `--lock-file=${dir}/missing/lock`],
      ...["root-dir", "cert-dir", "volume-plugin-dir"].map((name) => `--${name}=${dir}/${name}`),
      ...(base ? [`--config=${dir}/base`] : []),
      ...(dropIns.length > 0 ? [`--config-dir=${dir}/conf.d`] : []),
      ...flags,
    ]);
    const [, logged] = /"KubeletConfiguration" configuration=<\n(.*?)\n >/s.exec(stderr) ?? [];
    expect(stderr).toMatch(logged ? /unable to acquire file lock/ : /invalid (configuration|taint|argument)/);
    return logged && JSON.parse(logged);
  }

  test("reads a pinned result as it reads the layers, and differs only where we warn", async () => {
    const scratch = mkdtempSync(join(tmpdir(), "wakeline-kubelet-"));
    onTestFinished(() => rmSync(scratch, { recursive: true }));
    const counts = { refused: 0, plainDiffers: 0, pinnedDiffers: 0, pinnedAgrees: 0 };
    const inputs = fc.sample(kubeletInputs, { seed: Number(process.env.SEED ?? 1), numRuns: 300 });
    const compare = async ([index, input]) => {
      const dir = join(scratch, String(index));
      const merge = (pin) => mergeKubelet(input.base, input.dropIns, input.flags, { pin });
      const label = JSON.stringify(input);
      const wanted = await ask(dir, input);
      if (!wanted) {
        counts.refused++;
        return expect.soft(() => merge(true), label).toThrow(InputError);
      }
      for (const pin of [false, true]) {
        const merged = merge(pin);
        const got = await ask(dir, { base: { text: formatYaml(merged.document) } });
        const fields = got ? differingFields(wanted, got) : ["refused"];
        if (got || pin) expect.soft(warnedFields(merged), label).toEqual(fields);
        else expect.soft(warnedFields(merged), label).not.toEqual([]);
        if (pin) counts[fields.length > 0 ? "pinnedDiffers" : "pinnedAgrees"]++;
        else if (fields.length > 0) counts.plainDiffers++;
      }
    };
    await inParallel([...inputs.entries()], compare, 2);
    console.info(counts);
    expect(Math.min(...Object.values(counts))).toBeGreaterThan(5);
  });
});
