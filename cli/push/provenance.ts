import { realpathSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import type { Provenance } from "../../shared/operations/push.ts";
import { runProgram } from "./programs.ts";

/** The suffix of `git describe --dirty`. With it, neither Git nor a Source mistakes the revision for a commit. */
const DIRTY = "-dirty";

/** CI systems put a token into the remote's URL. */
const withoutLogin = (url: string): string => url.replace(/^(\w+:\/\/)[^/]*@/, "$1");

/** Gives `undefined` if Git fails. */
type Git = (...args: string[]) => Promise<string | undefined>;

/**
 * Whether the working tree is clean and every input is committed. The flags override any Git setting that hides files.
 */
async function isCommitted(git: Git, inputs: string[]): Promise<boolean> {
  if ((await git("status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none")) !== "") return false;
  for (const input of inputs) {
    // Git fails for an input outside the checkout, and lists no files for an ignored one.
    if (!(await git("ls-files", "--recurse-submodules", "--", input))) return false;
    const ignored = (await git("ls-files", "-z", "--others", "--", input))?.split("\0");
    if (ignored?.some((path) => /\.(ya?ml|json)$/.test(path)) ?? true) return false;
  }
  return true;
}

/**
 * The commit of the checkout that holds the first of `paths`, or of the working folder if that path is not local.
 * `given` overrides the recorded revision.
 */
export async function provenanceOf(paths: string[], given?: string): Promise<Provenance> {
  const statOf = (path: string) => statSync(path, { throwIfNoEntry: false });
  const [first = "."] = paths;
  const found = statOf(first);
  const folder = resolve(found ? (found.isDirectory() ? first : dirname(first)) : ".");
  const git: Git = async (...args) => {
    const ran = await runProgram("git", ["-C", folder, "--literal-pathspecs", "--no-optional-locks", ...args]);
    return ran?.ok ? ran.stdout.trim() : undefined;
  };
  const [commit, seconds] = (await git("log", "-1", "--no-show-signature", "--format=%H %ct"))?.split(" ") ?? [];
  if (!commit) return { revision: given };
  const [branch, remote] = [await git("branch", "--show-current"), await git("remote", "get-url", "origin")];
  const revision = given ?? `${branch ? `${branch}@` : ""}sha1:${commit}`;
  const inputs = paths.filter((path) => statOf(path)?.isFile() || statOf(path)?.isDirectory());
  const namesCommit = revision.includes(commit.slice(0, 7)) && !revision.endsWith(DIRTY);
  const differs =
    namesCommit &&
    !(await isCommitted(
      git,
      inputs.map((path) => realpathSync(path)),
    ));
  return {
    revision: differs ? `${revision}${DIRTY}` : revision,
    source: remote && withoutLogin(remote),
    time: new Date(Number(seconds) * 1000),
  };
}

export const isDirty = ({ revision }: Provenance): boolean => revision?.endsWith(DIRTY) ?? false;
