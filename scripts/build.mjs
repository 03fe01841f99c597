// Bundles the command line, and each deployable into a folder that runs on its own.
import { chmodSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const FRAMEWORK = "@google-cloud/functions-framework";
const FUNCTIONS = ["admit", "reconcile", "restart"];

const { version, dependencies } = JSON.parse(readFileSync("package.json", "utf8"));

// Bundled CommonJS libraries expect these.
const PRELUDE = [
  'import { createRequire as __createRequire } from "node:module";',
  "const require = __createRequire(import.meta.url), __dirname = import.meta.dirname;",
].join("");

const common = {
  bundle: true,
  // What is imported late stays in files of its own, which a cold start does not parse.
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20",
  mainFields: ["module", "main"],
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 200,
  legalComments: "linked",
  chunkNames: "parts/[name]-[hash]",
  external: [FRAMEWORK],
  banner: { js: PRELUDE },
  logLevel: "warning",
};

async function buildDeployable(name, manifest) {
  const outdir = `dist/functions/${name}`;
  await build({ ...common, entryPoints: { index: `functions/${name}.ts` }, outdir });
  const description = {
    name: `wakeline-${name}`,
    version,
    private: true,
    type: "module",
    main: "index.js",
    ...manifest,
  };
  writeFileSync(`${outdir}/package.json`, `${JSON.stringify(description, null, 2)}\n`);
}

rmSync("dist", { recursive: true, force: true });
await Promise.all([
  build({
    ...common,
    entryPoints: { wakeline: "cli/wakeline.ts", "function-host": "infra/local/function-host.ts" },
    outdir: "dist/cli",
  }),
  ...FUNCTIONS.map((name) => buildDeployable(name, { dependencies: { [FRAMEWORK]: dependencies[FRAMEWORK] } })),
  buildDeployable("forward", {}),
]);
chmodSync("dist/cli/wakeline.js", 0o755);
