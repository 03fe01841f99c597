import { execFile } from "node:child_process";
import { accessSync, constants } from "node:fs";
import { mkdir, mkdtemp, rename, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";
import { InputError, messageOf } from "../../shared/core/values/errors.ts";
import { downloadReleases, KUBERNETES_VERSION } from "./releases.ts";

const NAMES = ["etcd", "kube-apiserver", "kube-controller-manager"] as const;

/** The emulator itself needs no kubectl. It is fetched with the rest, for people and tests. */
export type Binaries = Record<(typeof NAMES)[number], string> & { kubectl?: string };

export class MissingBinaries extends InputError {}

function findProgram(name: string, folders: string[]): string | undefined {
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

const pathFolders = (env: NodeJS.ProcessEnv): string[] => (env.PATH ?? "").split(delimiter).filter(Boolean);

async function installWithConda(conda: string, prefix: string, env: NodeJS.ProcessEnv): Promise<void> {
  const packages = [`kubernetes-server=${KUBERNETES_VERSION}`, `kubernetes-client=${KUBERNETES_VERSION}`, "etcd"];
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
async function fillCache(cache: string, env: NodeJS.ProcessEnv, progress: (line: string) => void): Promise<void> {
  if (process.platform !== "linux") throw new Error("Kubernetes publishes its servers for Linux only");
  if (env.WAKELINE_OFFLINE) throw new Error("WAKELINE_OFFLINE is set");
  await mkdir(join(cache, ".."), { recursive: true });
  const staging = await mkdtemp(`${cache}.partial-`);
  const prefix = join(staging, "env");
  try {
    const conda = ["micromamba", "mamba", "conda"].map((name) => findProgram(name, pathFolders(env))).find(Boolean);
    progress(
      `fetching Kubernetes ${KUBERNETES_VERSION} and etcd ${conda ? "from conda-forge" : "from their releases"} into ${cache}`,
    );
    if (conda) await installWithConda(conda, prefix, env);
    else {
      await mkdir(join(prefix, "bin"), { recursive: true });
      await downloadReleases(join(prefix, "bin"));
    }
    // Another process may have filled the cache meanwhile; the caller looks again either way.
    if (!NAMES.every((name) => findProgram(name, [join(cache, "bin")])))
      await rm(cache, { recursive: true, force: true });
    await rename(prefix, cache).catch(() => {});
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
}

/** Looks in `WAKELINE_K8S_BIN`, on `PATH` and in the user's cache, and fills the cache if need be. */
export async function findBinaries(env: NodeJS.ProcessEnv, progress: (line: string) => void): Promise<Binaries> {
  const cache = join(env.XDG_CACHE_HOME || join(homedir(), ".cache"), "wakeline", `kubernetes-${KUBERNETES_VERSION}`);
  const folders = [...(env.WAKELINE_K8S_BIN ? [env.WAKELINE_K8S_BIN] : []), ...pathFolders(env), join(cache, "bin")];
  const missing = (): string[] => NAMES.filter((name) => !findProgram(name, folders));
  let cause = "the download did not have them";
  if (missing().length > 0) {
    await fillCache(cache, env, progress).catch((error) => {
      cause = messageOf(error);
    });
  }
  if (missing().length > 0) {
    throw new MissingBinaries(
      [
        `the emulator needs ${missing().join(", ")}: not found in WAKELINE_K8S_BIN, on PATH or in ${cache}`,
        `They could not be fetched: ${cause}`,
        "Set WAKELINE_K8S_BIN to a folder that has them, install micromamba, or use a cluster of your own with `wakeline dev --kubeconfig FILE`.",
      ].join("\n"),
    );
  }
  return Object.fromEntries([...NAMES, "kubectl"].map((name) => [name, findProgram(name, folders)])) as Binaries;
}
