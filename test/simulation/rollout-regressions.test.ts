import { execFile } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { build } from "esbuild";
import { afterAll, expect, test } from "vitest";

// The model is only worth its time if it notices a missing mend. Each case builds the source with one taken out.

const dir = mkdtempSync(join(tmpdir(), "wakeline-mends-"));
afterAll(() => rmSync(dir, { recursive: true }));

async function builtWithout(file, mend, fault) {
  const outfile = join(mkdtempSync(join(dir, "case-")), "histories.mjs");
  const path = join(process.cwd(), "shared/controllers", file);
  const source = readFileSync(path, "utf8");
  expect(source).toContain(mend);
  const setup = (bundler) =>
    bundler.onLoad({ filter: /\.ts$/ }, (loaded) =>
      loaded.path === path ? { contents: source.replace(mend, fault), loader: "ts" } : undefined,
    );
  await build({
    entryPoints: ["test/simulation/rollout-histories.ts"],
    bundle: true,
    format: "esm",
    platform: "node",
    banner: { js: 'import { createRequire } from "node:module"; const require = createRequire(import.meta.url);' },
    plugins: [{ name: "fault", setup }],
    outfile,
  });
  return pathToFileURL(outfile).href;
}

// The search begins at a seed that is known to be quick, and goes on if the histories have changed.
test.each([
  [
    "pacing is no part of a revision",
    15,
    "fleet/resolve.ts",
    "{ sources = [], stacks = [] }: RolloutSpec,\n  modules: readonly Module[],\n): Promise<{ content: Content; origins: SourceVersion[] }> {",
    "{ sources = [], stacks = [], timeout }, modules) { stacks = stacks.map((stack) => ({ ...stack, vars: { T: timeout } }));",
    /editTimeout: c\d was given/,
  ],
  [
    "orders act while a source is broken",
    49,
    "fleet/controller.ts",
    "if (!offered)",
    'if (!offered || obstacle?.reason === "InvalidInput")',
    /typo.*(abort|undo): the clusters run/,
  ],
  [
    "orders act while a quota is full",
    39,
    "fleet/controller.ts",
    "if (!offered)",
    'if (!offered || obstacle?.reason === "WriteRefused")',
    /fullQuota.*(abort|undo): the clusters run/,
  ],
  [
    "an order acts only on its revision",
    2,
    "fleet/steering.ts",
    "revision !== record.revision",
    "false",
    /latePromote: c\d was given/,
  ],
  [
    "orders are recorded with their author",
    1,
    "fleet/steering.ts",
    "{ ...order, refused:",
    '{ ...order, by: "", refused:',
    /the orders as they were given/,
  ],
  [
    "a wave needs a success",
    1,
    "fleet/progress.ts",
    "const members = progress.clusters.filter(({ wave }) => wave === progress.passed + 1);",
    "const members = [];",
    /(bad|greedy)Edit: /,
  ],
  [
    "count is among the wave's own clusters",
    1,
    "fleet/waves.ts",
    "(own.length - waiting.length)",
    "dealt.size",
    /the clusters run/,
  ],
  [
    "a Stack does not prune what another wants",
    2,
    "stacks/apply/prune.ts",
    "await siblings?.want(live)",
    "false",
    /ConfigMap moving was deleted/,
  ],
  [
    "only adopt takes an object over",
    1,
    "stacks/rollout/copies.ts",
    "refusals.length > 0",
    "false",
    /Stack was taken over/,
  ],
  [
    "a failure begins the soak again",
    5,
    "fleet/clusters.ts",
    "isReady ? unbroken?.toISOString()",
    "isReady && !entry.readySince ? unbroken?.toISOString()",
    /sickPod.*should be Soaking/,
  ],
])("without the mend that %s, a history goes wrong", async (_, first, file, mend, fault, symptom) => {
  const search = `
    const { playHistory } = await import(${JSON.stringify(await builtWithout(file, mend, fault))});
    let found = "";
    for (let seed = ${first}; seed < ${first + 100} && !${symptom}.test(found); seed++)
      await playHistory(seed).catch((error) => (found = error.message));
    console.log(found);`;
  const { stdout } = await promisify(execFile)(process.execPath, ["--input-type=module", "-e", search]);
  expect(stdout).toMatch(symptom);
});
