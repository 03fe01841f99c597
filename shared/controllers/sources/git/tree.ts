import { InputError } from "../../../core/values/errors.ts";
import { shorten } from "../../../core/values/text.ts";
import { cleanPath, mayBeManifest } from "../manifest-files.ts";
import { FETCH_LIMITS } from "../names.ts";
import type { Files } from "../remote.ts";
import { damaged, type GitObject } from "./pack.ts";

const FOLDER = "40000";
const SPECIAL: Record<string, string> = { "120000": "link", "160000": "submodule" };
const PATH_LIMIT = 4096;

function* entriesOf(tree: Buffer): Generator<{ mode: string; name: string; hash: string }> {
  for (let at = 0; at < tree.length; ) {
    const [space, end] = [tree.indexOf(" ", at), tree.indexOf(0, at)];
    if (space < 0 || end < space) throw damaged();
    const mode = tree.toString("latin1", at, space).replace(/^0/, "");
    yield { mode, name: tree.toString("utf8", space + 1, end), hash: tree.toString("hex", end + 1, end + 21) };
    at = end + 21;
  }
}

/** The files of a commit that are under `path` and may be manifests. */
export function filesOfCommit(objects: Map<string, GitObject>, commit: string, path?: string): Files {
  const read = (hash: string | undefined, type: string): Buffer => {
    const object = objects.get(hash ?? "");
    if (object?.type !== type) throw damaged();
    return object.data;
  };
  const wanted = cleanPath(path) && `${cleanPath(path)}/`;
  const files: Files = new Map();
  const folders = [{ prefix: "", hash: /^tree (\w+)/.exec(read(commit, "commit").toString("latin1", 0, 64))?.[1] }];
  let count = 0;
  for (const folder of folders) {
    for (const { mode, name, hash } of entriesOf(read(folder.hash, "tree"))) {
      const entry = folder.prefix + name;
      // A few trees that name each other many times over stand for any number of files.
      if (++count > FETCH_LIMITS.entries || entry.length > PATH_LIMIT)
        throw new InputError(
          `the commit exceeds the limit of ${FETCH_LIMITS.entries} entries, or of ${PATH_LIMIT} characters in a path`,
        );
      const isInside = entry.startsWith(wanted) && !name.startsWith(".");
      if (!isInside && !wanted.startsWith(`${entry}/`)) continue;
      // Passing over what may stand for manifests would prune their objects.
      if (SPECIAL[mode] && (mode === "160000" || mayBeManifest(name) || !name.includes(".")))
        throw new InputError(`${shorten(entry, 200)} is a ${SPECIAL[mode]}, and those are not followed`);
      if (mode === FOLDER) folders.push({ prefix: `${entry}/`, hash });
      else if (mayBeManifest(name)) files.set(entry, read(hash, "blob"));
    }
  }
  return files;
}
