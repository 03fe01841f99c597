// A project's code: loaded into this process, or bundled with wakeline's.

import { createHash } from "node:crypto";
import { existsSync, readFileSync, statSync } from "node:fs";
import { mkdir, mkdtemp, readFile, rename, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, relative, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { type BuildFailure, build, type Plugin } from "esbuild";
import { InputError, messageOf } from "../../shared/core/values/errors.ts";
import { parseJson, textAt } from "../../shared/core/values/json.ts";
import { decodeText } from "../../shared/core/values/yaml.ts";
import { checkedModules } from "../../shared/operations/project.ts";
import type { Module } from "../../shared/sdk/module.ts";
import { packagePath } from "../local/paths.ts";
import { archiveFunctions, buildDeployables, FORWARDER, FUNCTIONS, packageNameOf } from "./deployables.ts";
import { FRAMEWORK, RULES } from "./rules.ts";

export type Project = {
  config: string;
  modules: readonly Module[];
  /** Identifies its code. */
  digest: string;
};

/** What a project may import of the package: its bundle in `dist/cli`, and its source in `library`. */
const ENTRIES = {
  wakeline: { bundle: "library.js", source: "index.ts" },
  "wakeline/sdk": { bundle: "sdk.js", source: "sdk.ts" },
};

/**
 * Resolves a project's `wakeline` imports to the running copy, not the installed one. The engine recognises errors by
 * their class, so there must be only one copy.
 */
function thisWakeline(form: "bundle" | "source"): Plugin {
  const find = (entry: keyof typeof ENTRIES): { path: string; external?: true } =>
    form === "source"
      ? { path: packagePath("library", ENTRIES[entry].source) }
      : { path: pathToFileURL(packagePath("dist/cli", ENTRIES[entry].bundle)).href, external: true };
  return {
    name: "this-wakeline",
    setup: (bundler) =>
      bundler.onResolve({ filter: /^wakeline(\/sdk)?$/ }, ({ path }) => find(path as keyof typeof ENTRIES)),
  };
}

/** Reads a project's TypeScript like any user file, including UTF-16, and calls `onFile` for each file. */
function projectFiles(onFile: (path: string) => void = () => {}): Plugin {
  return {
    name: "project-files",
    setup: (bundler) =>
      bundler.onLoad({ filter: /./, namespace: "file" }, async ({ path }) => {
        if (/[\\/]node_modules[\\/]/.test(path)) return undefined;
        onFile(path);
        return /\.m?ts$/.test(path) ? { contents: decodeText(await readFile(path), path), loader: "ts" } : undefined;
      }),
  };
}

function withModulesOf(config: string): Plugin {
  const contents = `import config from ${JSON.stringify(resolve(config))}; export const bundledModules = config.modules;`;
  const place = packagePath("shared/controllers/project.ts");
  return {
    name: "project-modules",
    setup: (bundler) =>
      bundler.onLoad({ filter: /project\.ts$/ }, ({ path }) => (path === place ? { contents } : undefined)),
  };
}

/** Each of esbuild's errors as `file:line:column: cause`. */
function refusal(error: unknown, base: string): InputError {
  const lines = (error as Partial<BuildFailure>).errors?.map(({ location, text }) =>
    location ? `${relative(".", resolve(base, location.file))}:${location.line}:${location.column + 1}: ${text}` : text,
  );
  return new InputError(lines?.join("\n") ?? messageOf(error), { cause: error });
}

async function importCode(code: string): Promise<{ default?: unknown }> {
  const folder = await mkdtemp(join(tmpdir(), "wakeline-project-"));
  try {
    await writeFile(join(folder, "project.mjs"), code);
    return await import(pathToFileURL(join(folder, "project.mjs")).href);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

/**
 * Runs a `wakeline.config.ts`, and checks its modules. `onFile` is called for each file read, even if loading fails.
 */
export async function loadProject(config: string, onFile?: (path: string) => void): Promise<Project> {
  if (!statSync(config, { throwIfNoEntry: false })?.isFile()) throw new InputError(`${config}: there is no such file`);
  const { outputFiles } = await build({
    ...RULES,
    entryPoints: [resolve(config)],
    splitting: false,
    legalComments: "none",
    write: false,
    logLevel: "silent",
    plugins: [thisWakeline("bundle"), ...RULES.plugins, projectFiles(onFile)],
  }).catch((error) => Promise.reject(refusal(error, ".")));
  const code = outputFiles[0]?.text ?? "";
  const exported = await importCode(code).catch((cause) =>
    Promise.reject(new InputError(`${config}: ${messageOf(cause)}`, { cause })),
  );
  const modules = await checkedModules(exported.default, config);
  return { config, modules, digest: createHash("sha256").update(code).digest("hex") };
}

function readPackage(folder: string): ReturnType<typeof parseJson> {
  const path = join(folder, "package.json");
  return existsSync(path) ? parseJson(readFileSync(path, "utf8")) : undefined;
}

/** Writes the deployables with the project's modules in. After a failure, `outdir` holds what it held before. */
export async function buildProject(
  { config }: Project,
  outdir: string,
  { archives }: { archives: boolean },
): Promise<string[]> {
  const folders = [...FUNCTIONS, FORWARDER];
  for (const name of folders) {
    const folder = join(outdir, name);
    if (existsSync(folder) && textAt(readPackage(folder), "name") !== packageNameOf(name))
      throw new InputError(`${folder} would be replaced, and wakeline did not write it: choose another folder`);
  }
  const frameworkVersion = textAt(readPackage(packagePath("dist/functions/reconcile")), "dependencies", FRAMEWORK);
  if (!frameworkVersion) throw new Error(`${packagePath("dist/functions")} is missing: install wakeline again`);
  await mkdir(outdir, { recursive: true });
  const draft = await mkdtemp(join(outdir, ".draft-"));
  try {
    const plugins = [thisWakeline("source"), withModulesOf(config), ...RULES.plugins, projectFiles()];
    await buildDeployables({ outdir: draft, frameworkVersion, rules: { plugins, logLevel: "silent" } }).catch((error) =>
      Promise.reject(refusal(error, packagePath())),
    );
    if (archives) archiveFunctions(draft);
    const archived = archives ? FUNCTIONS.map((name) => `${name}.zip`) : [];
    for (const name of [...folders, ...archived]) {
      await rm(join(outdir, name), { recursive: true, force: true });
      await rename(join(draft, name), join(outdir, name));
    }
    return [...archived, FORWARDER].map((name) => join(outdir, name));
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
}
