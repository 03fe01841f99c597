import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { type BuildOptions, build } from "esbuild";
import { zipSync } from "fflate";
import metadata from "../../package.json" with { type: "json" };
import { packagePath } from "../local/paths.ts";
import { FRAMEWORK, RULES } from "./rules.ts";
import { startInOneFile } from "./start-in-one-file.ts";

export const FUNCTIONS = ["admit", "gcr", "receive", "reconcile", "restart"];
export const FORWARDER = "forward";

export type DeployableOptions = {
  outdir: string;
  /** An exact version. An archive has no lock file, so a range would let Cloud Build pick an untested one. */
  frameworkVersion: string;
  /** Overrides for the default esbuild options in `RULES`. */
  rules?: BuildOptions;
};

export const packageNameOf = (deployable: string): string => `wakeline-${deployable}`;

/** Writes a self-contained folder for each deployable. */
export async function buildDeployables({ outdir, frameworkVersion, rules }: DeployableOptions): Promise<void> {
  const buildOne = async (name: string): Promise<void> => {
    const folder = resolve(outdir, name);
    // The image also holds the command, for `serve all`.
    const entryPoints = { index: `functions/${name}.ts`, ...(name === FORWARDER && { wakeline: "cli/wakeline.ts" }) };
    const plugins = [...(rules?.plugins ?? RULES.plugins), ...(name === FORWARDER ? [] : [startInOneFile(name)])];
    await build({ ...RULES, ...rules, plugins, absWorkingDir: packagePath(), entryPoints, outdir: folder });
    const description = {
      name: packageNameOf(name),
      version: metadata.version,
      private: true,
      type: "module",
      main: "index.js",
      dependencies: name === FORWARDER ? undefined : { [FRAMEWORK]: frameworkVersion },
    };
    writeFileSync(join(folder, "package.json"), `${JSON.stringify(description, null, 2)}\n`);
  };
  // Wait for every build before throwing, so that the caller can remove what they wrote.
  const builds = [...FUNCTIONS, FORWARDER].map(buildOne);
  await Promise.allSettled(builds);
  await Promise.all(builds);
}

/**
 * Writes the zips that Terraform uploads. Their timestamps are fixed, so that an unchanged bundle is not redeployed.
 */
export function archiveFunctions(outdir: string): void {
  for (const folder of FUNCTIONS.map((name) => join(outdir, name))) {
    const paths = readdirSync(folder, { recursive: true, encoding: "utf8" })
      .filter((path) => path !== "parts")
      .sort();
    const files = Object.fromEntries(
      paths.map((path) => [path.replaceAll("\\", "/"), readFileSync(join(folder, path))]),
    );
    writeFileSync(`${folder}.zip`, zipSync(files, { level: 1, mtime: new Date(2026, 0, 1) }));
  }
}
