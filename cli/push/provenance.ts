import { statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import type { Provenance } from "../../shared/operations/push.ts";
import { runProgram } from "./programs.ts";

/** CI systems put a token into the remote's URL. */
const withoutLogin = (url: string): string => url.replace(/^(\w+:\/\/)[^/]*@/, "$1");

/** The commit of the checkout that holds `path`. For a chart from elsewhere, that of the working folder. */
export async function provenanceOf(path: string): Promise<Provenance> {
  const found = statSync(path, { throwIfNoEntry: false });
  const folder = resolve(found ? (found.isDirectory() ? path : dirname(path)) : ".");
  const git = async (...args: string[]): Promise<string | undefined> => {
    const ran = await runProgram("git", ["-C", folder, ...args]);
    return ran?.ok ? ran.stdout.trim() : undefined;
  };
  const [commit, seconds] = (await git("log", "-1", "--no-show-signature", "--format=%H %ct"))?.split(" ") ?? [];
  if (!commit) return {};
  const [branch, remote] = [await git("branch", "--show-current"), await git("remote", "get-url", "origin")];
  return {
    revision: `${branch ? `${branch}@` : ""}sha1:${commit}`,
    source: remote && withoutLogin(remote),
    time: new Date(Number(seconds) * 1000),
  };
}
