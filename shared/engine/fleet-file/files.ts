import { readdirSync, readFileSync, statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { InputError, messageOf } from "../../core/values/errors.ts";
import { compareText } from "../../core/values/json.ts";

/** `folder` is where relative paths in the files start. */
export type FleetFiles = { folder: string; files: { path: string; bytes: Buffer }[] };

/**
 * Finds the fleet files in a folder. It recurses, because each secret is mounted in its own subfolder. It skips names
 * that start with a dot, which are internal to the mount.
 */
function filesUnder(path: string): string[] {
  return readdirSync(path, { withFileTypes: true })
    .filter(({ name }) => !name.startsWith("."))
    .sort((a, b) => compareText(a.name, b.name))
    .flatMap((entry) => {
      const inner = join(path, entry.name);
      const isFolder = (entry.isSymbolicLink() ? statSync(inner) : entry).isDirectory();
      return isFolder ? filesUnder(inner) : /\.(ya?ml|json)$/.test(inner) ? [inner] : [];
    });
}

function locate(path: string): { folder: string; paths: string[] } {
  return statSync(path).isDirectory()
    ? { folder: path, paths: filesUnder(path) }
    : { folder: dirname(path), paths: [path] };
}

const unreadable = (cause: unknown): Error =>
  new InputError(`cannot read the fleet file: ${messageOf(cause)}`, { cause });

export function readFilesSync(fleetPath: string): FleetFiles {
  try {
    const { folder, paths } = locate(fleetPath);
    return { folder, files: paths.map((path) => ({ path, bytes: readFileSync(path) })) };
  } catch (cause) {
    throw unreadable(cause);
  }
}

/** Reads without blocking. On some mounts each read is a network request, which must not stall other work. */
export async function readFiles(fleetPath: string): Promise<FleetFiles> {
  try {
    const { folder, paths } = locate(fleetPath);
    return { folder, files: await Promise.all(paths.map(async (path) => ({ path, bytes: await readFile(path) }))) };
  } catch (cause) {
    throw unreadable(cause);
  }
}
