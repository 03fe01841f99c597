// Bundles the command line, and each deployable into a folder that runs on its own.
import { chmodSync, readFileSync, rmSync } from "node:fs";
import { build } from "esbuild";
import { tsImport } from "tsx/esm/api";

const { FRAMEWORK, RULES } = await tsImport("../infra/bundling/rules.ts", import.meta.url);
const { archiveFunctions, buildDeployables } = await tsImport("../infra/bundling/deployables.ts", import.meta.url);

const lock = JSON.parse(readFileSync("package-lock.json", "utf8"));
const frameworkVersion = lock.packages[`node_modules/${FRAMEWORK}`].version;

rmSync("dist", { recursive: true, force: true });
await Promise.all([
  build({
    ...RULES,
    entryPoints: {
      wakeline: "cli/wakeline.ts",
      "function-host": "infra/local/function-host.ts",
      library: "library/index.ts",
      sdk: "library/sdk.ts",
      testing: "library/testing.ts",
    },
    outdir: "dist/cli",
  }),
  build({
    entryPoints: ["ui/app.tsx", "ui/index.html", "ui/icon.svg"],
    loader: { ".html": "copy", ".svg": "copy" },
    outdir: "dist/ui",
    bundle: true,
    format: "esm",
    minify: true,
    logLevel: "warning",
  }),
  buildDeployables({ outdir: "dist/functions", frameworkVersion }),
]);
archiveFunctions("dist/functions");
chmodSync("dist/cli/wakeline.js", 0o755);
