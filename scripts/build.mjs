// Bundles the command line, and each deployable into a folder that runs on its own.
import { chmodSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { build } from "esbuild";
import { zipSync } from "fflate";

const FRAMEWORK = "@google-cloud/functions-framework";
const FUNCTIONS = ["admit", "gcr", "reconcile", "restart"];

const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));
const { version } = readJson("package.json");

// An archive has no lock file, so a range would let Cloud Build pick a version that was never tested.
const frameworkVersion = readJson("package-lock.json").packages[`node_modules/${FRAMEWORK}`].version;

// Bundled CommonJS libraries expect these.
const PRELUDE = [
  'import { createRequire as __createRequire } from "node:module";',
  "const require = __createRequire(import.meta.url), __dirname = import.meta.dirname;",
].join("");

/** Half the weight of Google's client is generated classes, which publishing never touches: it uses JSON descriptors. */
const withoutStaticProtos = {
  name: "without-static-protos",
  setup(bundler) {
    const filter = /(pubsub|google-gax).build.protos.(protos|iam_service|locations|operations)\.js$/;
    bundler.onLoad({ filter }, () => ({ contents: "module.exports = {};" }));
  },
};

/**
 * `KubeConfig` imports the whole generated client and a fetch library, three quarters of its weight, for two methods that
 * we never call. If a new version imports other names from them, the build fails.
 */
const withoutGeneratedClient = {
  name: "without-generated-client",
  setup(bundler) {
    const namespace = "generated-client";
    bundler.onResolve({ filter: /^(\.\/gen\/index\.js|node-fetch)$/ }, ({ importer }) =>
      /client-node.dist.config\.js$/.test(importer) ? { path: "stub", namespace } : undefined,
    );
    const contents = "export let createConfiguration, ServerConfiguration, Headers;";
    bundler.onLoad({ filter: /^stub$/, namespace }, () => ({ contents }));
  },
};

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
  plugins: [withoutStaticProtos, withoutGeneratedClient],
  banner: { js: PRELUDE },
  logLevel: "warning",
};

async function buildDeployable(name, manifest, moreEntryPoints) {
  const outdir = `dist/functions/${name}`;
  await build({ ...common, entryPoints: { index: `functions/${name}.ts`, ...moreEntryPoints }, outdir });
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

/** What Terraform uploads. The time is fixed, so that an unchanged bundle is not deployed again. */
function zipDeployable(name) {
  const folder = `dist/functions/${name}`;
  const paths = readdirSync(folder, { recursive: true })
    .filter((path) => path !== "parts")
    .sort();
  const files = Object.fromEntries(
    paths.map((path) => [path.replaceAll("\\", "/"), readFileSync(`${folder}/${path}`)]),
  );
  writeFileSync(`${folder}.zip`, zipSync(files, { level: 1, mtime: new Date(2026, 0, 1) }));
}

rmSync("dist", { recursive: true, force: true });
await Promise.all([
  build({
    ...common,
    entryPoints: {
      wakeline: "cli/wakeline.ts",
      "function-host": "infra/local/function-host.ts",
      library: "library/index.ts",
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
  ...FUNCTIONS.map((name) => buildDeployable(name, { dependencies: { [FRAMEWORK]: frameworkVersion } })),
  // The image also holds the command, for `serve all`.
  buildDeployable("forward", {}, { wakeline: "cli/wakeline.ts" }),
]);
FUNCTIONS.forEach(zipDeployable);
chmodSync("dist/cli/wakeline.js", 0o755);
