import { join } from "node:path";
import type { FindProgram } from "../../shared/adapters/render/local.ts";
import { messageOf } from "../../shared/core/values/errors.ts";
import { PassFailure } from "../../shared/sdk/failures.ts";
import { cacheOf, fillCache, findProgram, pathFolders, type Release } from "./program-cache.ts";
import { downloadProgram, helmArchive, kustomizeArchive } from "./releases.ts";

// The versions are pinned, so that a pull request's preview is what the clusters get.

export const PINNED = { helm: "4.2.0", kustomize: "5.8.1" };

function releaseOf(name: keyof typeof PINNED): Release {
  const version = PINNED[name];
  const archive = (name === "helm" ? helmArchive : kustomizeArchive)(version);
  return {
    folder: `${name}-${version}`,
    title: `${name} ${version}`,
    programs: [name],
    packages: [`${name === "helm" ? "kubernetes-helm" : name}=${version}`],
    download: (folder) => downloadProgram(archive, folder),
  };
}

/** Finds a program in `WAKELINE_RENDER_BIN` or the user's cache, fetching it if needed. `PATH` is the last resort. */
export function programFinder(env: NodeJS.ProcessEnv, progress: (line: string) => void): FindProgram {
  const found = new Map<string, Promise<string>>();
  const find: FindProgram = async (name) => {
    const release = releaseOf(name);
    const folders = [env.WAKELINE_RENDER_BIN || [], join(cacheOf(release, env), "bin")].flat();
    const cause = findProgram(name, folders) ? undefined : await fillCache(release, env, progress).catch(messageOf);
    const path = findProgram(name, [...folders, ...pathFolders(env)]);
    if (path && cause) progress(`${release.title} could not be fetched (${cause}), so ${path} is used`);
    if (path) return path;
    found.delete(name);
    const message = `${name} is not in WAKELINE_RENDER_BIN or on PATH, and could not be fetched: ${cause}`;
    throw new PassFailure({ reason: "RenderUnavailable", message, stalled: true });
  };
  return (name) => {
    const path = found.get(name) ?? find(name);
    found.set(name, path);
    return path;
  };
}
