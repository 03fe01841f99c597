import { execFile } from "node:child_process";
import { accessSync, constants } from "node:fs";
import { mkdir, mkdtemp, rename, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";

/** Programs at one version: conda-forge's `packages`, or what `download` gets from their makers. */
export type Release = {
  folder: string;
  title: string;
  programs: readonly string[];
  packages: string[];
  download: (folder: string) => Promise<void>;
};

export const cacheOf = ({ folder }: Release, env: NodeJS.ProcessEnv): string =>
  join(env.XDG_CACHE_HOME || join(homedir(), ".cache"), "wakeline", folder);

export function findProgram(name: string, folders: string[]): string | undefined {
  return folders
    .map((folder) => join(folder, name))
    .find((path) => {
      try {
        accessSync(path, constants.X_OK);
        return true;
      } catch {
        return false;
      }
    });
}

export const pathFolders = (env: NodeJS.ProcessEnv): string[] => (env.PATH ?? "").split(delimiter).filter(Boolean);

async function installWithConda(
  conda: string,
  prefix: string,
  packages: string[],
  env: NodeJS.ProcessEnv,
): Promise<void> {
  const args = [
    "create",
    "--yes",
    "--quiet",
    "--prefix",
    prefix,
    "--override-channels",
    "-c",
    "conda-forge",
    ...packages,
  ];
  await promisify(execFile)(conda, args, { env, maxBuffer: 1 << 24 }).catch((error) => {
    throw new Error(
      `${conda}: ${String(error.stderr || error.message)
        .trim()
        .split("\n")
        .at(-1)}`,
    );
  });
}

/** Fills a folder beside the cache and moves it into place, so that an interrupted download is never used. */
export async function fillCache(
  release: Release,
  env: NodeJS.ProcessEnv,
  progress: (line: string) => void,
): Promise<void> {
  const cache = cacheOf(release, env);
  if (env.WAKELINE_OFFLINE) throw new Error("WAKELINE_OFFLINE is set");
  await mkdir(join(cache, ".."), { recursive: true });
  const staging = await mkdtemp(`${cache}.partial-`);
  const prefix = join(staging, "env");
  try {
    const conda = ["micromamba", "mamba", "conda"].map((name) => findProgram(name, pathFolders(env))).find(Boolean);
    progress(`fetching ${release.title} ${conda ? "from conda-forge" : "from their releases"} into ${cache}`);
    if (conda) await installWithConda(conda, prefix, release.packages, env);
    else {
      await mkdir(join(prefix, "bin"), { recursive: true });
      await release.download(join(prefix, "bin"));
    }
    // Another process may have filled the cache meanwhile. Either way, the caller checks it again.
    if (!release.programs.every((name) => findProgram(name, [join(cache, "bin")])))
      await rm(cache, { recursive: true, force: true });
    await rename(prefix, cache).catch(() => {});
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
}
