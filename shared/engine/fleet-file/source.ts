import { readdirSync, readFileSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { InputError, messageOf } from "../../core/values/errors.ts";
import { compareText } from "../../core/values/json.ts";
import { decodeText } from "../../core/values/yaml.ts";
import type { Clock } from "../../sdk/clock.ts";
import type { Module } from "../../sdk/module.ts";
import type { Log } from "../log.ts";
import { type FleetFile, parseFleet } from "./parse.ts";

type File = { path: string; text: string };

/** Each secret is mounted in a folder of its own, so subfolders count. Dot entries are a mount's own bookkeeping. */
function filesUnder(path: string): string[] {
  return readdirSync(path)
    .filter((name) => !name.startsWith("."))
    .sort(compareText)
    .map((name) => join(path, name))
    .flatMap((entry) =>
      statSync(entry).isDirectory() ? filesUnder(entry) : /\.(ya?ml|json)$/.test(entry) ? [entry] : [],
    );
}

function readFiles(path: string): { files: File[]; folder: string } {
  try {
    const isFolder = statSync(path).isDirectory();
    const files = (isFolder ? filesUnder(path) : [path]).map((file) => ({
      path: file,
      text: decodeText(readFileSync(file), file),
    }));
    return { files, folder: isFolder ? path : dirname(path) };
  } catch (cause) {
    throw new InputError(`cannot read the fleet file: ${messageOf(cause)}`, { cause });
  }
}

function build({ files, folder }: ReturnType<typeof readFiles>, modules: readonly Module[]): FleetFile {
  const fleet = parseFleet(files, modules);
  for (const connection of fleet.members.flatMap((member) => [member.connection, member.admitConnection])) {
    if (connection?.kubeconfig) connection.kubeconfig = resolve(folder, connection.kubeconfig);
  }
  return fleet;
}

export function readFleet(path: string, modules: readonly Module[]): FleetFile {
  return build(readFiles(path), modules);
}

/** Reading a mounted secret is a request to Secret Manager, so it is not done for every message. */
const RECHECK_MS = 1000;

/** `fresh` skips the short cache. Throws only while no good file has ever been read. */
export type FleetSource = (options?: { fresh: boolean }) => FleetFile;

/** Follows edits. A broken edit, or one that lowers the revision, is logged once and leaves the last good file in force. */
export function followFleet(path: string, modules: readonly Module[], clock: Clock, log: Log): FleetSource {
  let current: FleetFile | undefined;
  let checkedAt = 0;
  let lastText = "";
  let lastError = "";
  const reload = (): FleetFile => {
    const read = readFiles(path);
    const text = JSON.stringify(read.files);
    if (current && text === lastText) return current;
    lastText = text;
    const next = build(read, modules);
    if (current && next.revision < current.revision) {
      throw new InputError(`${path}: revision ${next.revision} is below ${current.revision}, which is in force`);
    }
    lastError = "";
    return next;
  };
  return (options) => {
    const now = clock.now().getTime();
    if (current && !options?.fresh && Math.abs(now - checkedAt) < RECHECK_MS) return current;
    checkedAt = now;
    try {
      current = reload();
    } catch (error) {
      if (!current) throw error;
      if (messageOf(error) !== lastError)
        log("ERROR", "fleet file refused; the last good one stays in force", { error: messageOf(error) });
      lastError = messageOf(error);
    }
    return current;
  };
}
