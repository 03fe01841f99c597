import { accessSync, constants, statSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { describe, test } from "vitest";

/** Where .ci/install-peers puts what does not come from the system's packages. */
const PEERS_BIN = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "wakeline", "peers", "bin");

function isProgram(path) {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

export function findProgram(name) {
  const folders = [PEERS_BIN, ...(process.env.PATH ?? "").split(delimiter)];
  return folders.map((folder) => join(folder, name)).find(isProgram);
}

/**
 * Stands for a suite that cannot run here. It is skipped aloud, or fails if WAKELINE_REQUIRE_PEERS is set, as in CI. Only
 * what .ci/install-peers can install is required.
 */
export function couldNotRun(title, reason, { installable = true } = {}) {
  const notice = `COULD NOT RUN "${title}": ${reason}`;
  test(title, ({ skip }) => {
    if (installable && process.env.WAKELINE_REQUIRE_PEERS) throw new Error(notice);
    process.stderr.write(`${notice}\n`);
    skip(reason);
  });
}

/** A suite that needs other programs. `define` gets their paths by name, as in `({ buildah }) => {…}`. */
export function describeWith(programs, title, define) {
  const paths = Object.fromEntries(programs.map((name) => [name, findProgram(name)]));
  const missing = programs.filter((name) => !paths[name]);
  if (missing.length > 0) couldNotRun(title, `not installed: ${missing.join(", ")} (see .ci/install-peers)`);
  else describe(title, () => define(paths));
}
