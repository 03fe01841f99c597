import { readdir, readFile, realpath, stat } from "node:fs/promises";
import { basename, posix, resolve } from "node:path";
import { unpackChart } from "../../shared/controllers/sources/helm/archive.ts";
import { FETCH_LIMITS } from "../../shared/controllers/sources/names.ts";
import type { Files } from "../../shared/controllers/sources/remote.ts";
import { collect, mayHoldObjects, pathsNamedBy } from "../../shared/controllers/sources/tree/collect.ts";
import { treeOf } from "../../shared/controllers/sources/tree/walk.ts";
import { folderOf, isWithin, subtree } from "../../shared/core/render/tree.ts";
import { InputError } from "../../shared/core/values/errors.ts";
import type { LocalFiles } from "../../shared/operations/render/local-files.ts";
import { readBytes, unreadable } from "./files.ts";

const SKIPPED = [".git", "node_modules"];

/** Reads the files in `top`, and those that they refer to elsewhere. Paths are relative to the file system's root. */
async function readFrom(top: string, given: string): Promise<Files> {
  const files: Files = new Map();
  const seen = new Set<string>();
  let size = 0;
  const visit = async (path: string, above: string[]): Promise<void> => {
    // Skip a broken link or a missing file. Rendering reports it later if the file is needed.
    const found = seen.has(path) ? undefined : await stat(`/${path}`).catch(() => undefined);
    seen.add(path);
    const isWanted = found?.isFile() && (found.size <= FETCH_LIMITS.otherFileBytes || mayHoldObjects(path));
    size += isWanted ? (found?.size ?? 0) : 0;
    if (seen.size > FETCH_LIMITS.entries || size > FETCH_LIMITS.unpackedBytes)
      throw new InputError(
        `${given}: a Source is limited to ${FETCH_LIMITS.entries} files and folders, and ${FETCH_LIMITS.unpackedBytes / 2 ** 20} MiB`,
      );
    if (isWanted) files.set(path, await readFile(`/${path}`));
    const real = found?.isDirectory() ? await realpath(`/${path}`) : undefined;
    if (real === undefined || above.includes(real)) return;
    for (const name of await readdir(`/${path}`))
      if (!SKIPPED.includes(name)) await visit(posix.join(path, name), [...above, real]);
  };
  await visit(top, []);
  // Iterating a Map also visits the files that are added during the loop.
  for (const [path, bytes] of files) for (const named of pathsNamedBy(path, bytes)) await visit(named, []);
  return files;
}

/** Reads a local folder, packaged chart or manifest file the way a Source would fetch it. */
export async function readTree(path: string): Promise<LocalFiles> {
  try {
    if (!(await stat(path)).isDirectory()) {
      const bytes = await readBytes(path);
      const files = /\.(tgz|tar\.gz)$/.test(path) ? await unpackChart(bytes, path) : new Map([[basename(path), bytes]]);
      return { path, root: "", files };
    }
    const top = resolve(path).slice(1);
    const found = await readFrom(top, path);
    let common = top;
    for (const file of found.keys()) while (!isWithin(file, common)) common = folderOf(common);
    const root = posix.relative(`/${common}`, `/${top}`);
    return { path, root, files: await collect(treeOf(new Map(subtree(found, common))), root) };
  } catch (cause) {
    throw unreadable(path, cause);
  }
}
