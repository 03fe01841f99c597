import { resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { InputError, messageOf } from "../../core/values/errors.ts";
import { decodeText } from "../../core/values/yaml.ts";
import type { Clock } from "../../sdk/clock.ts";
import type { Module } from "../../sdk/module.ts";
import type { Log } from "../log.ts";
import { type FleetFiles, readFiles, readFilesSync } from "./files.ts";
import { fleetMaxAgeMs } from "./max-age.ts";
import { type FleetFile, parseFleet } from "./parse.ts";

function build({ files, folder }: FleetFiles, modules: readonly Module[]): FleetFile {
  const texts = files.map(({ path, bytes }) => ({ path, text: decodeText(bytes, path) }));
  const fleet = parseFleet(texts, modules);
  for (const connection of fleet.members.flatMap((member) => [member.connection, member.admitConnection])) {
    if (connection?.kubeconfig) connection.kubeconfig = resolve(folder, connection.kubeconfig);
  }
  for (const { prometheus } of fleet.members)
    if (prometheus?.tokenFile) prometheus.tokenFile = resolve(folder, prometheus.tokenFile);
  for (const receiver of fleet.settings?.notifications ?? [])
    for (const field of ["urlFile", "secretFile", "authorizationFile"] as const)
      receiver[field] &&= resolve(folder, receiver[field]);
  for (const hook of fleet.settings?.inboundWebhooks ?? []) hook.secretFile = resolve(folder, hook.secretFile);
  for (const proxy of fleet.settings?.proxies ?? []) proxy.loginFile &&= resolve(folder, proxy.loginFile);
  return fleet;
}

export function readFleet(path: string, modules: readonly Module[]): FleetFile {
  return build(readFilesSync(path), modules);
}

/** Returns the fleet file. `fresh` bypasses the cache. Throws only if no valid file has ever been read. */
export type FleetSource = (options?: { fresh: boolean }) => FleetFile;

export type FollowedFleet = FleetSource & {
  /**
   * Rereads the file asynchronously if the cached copy is old, or if `resync` is an id that has not been seen before.
   * It rejects only if the read for a resync fails.
   */
  catchUp(resync?: string): Promise<void>;
};

/** `check` throws for a file that this process cannot run. */
export type FollowOptions = { maxAgeMs?: number; check?: (fleet: FleetFile) => void };

/** Limits memory. Forgetting a resync id only costs one more read. */
const MOST_REMEMBERED_RESYNCS = 5000;

/** Keeps the fleet file up to date. An invalid edit, or one that lowers the revision, is logged once and ignored. */
export function followFleet(
  path: string,
  modules: readonly Module[],
  clock: Clock,
  log: Log,
  { maxAgeMs = fleetMaxAgeMs(), check }: FollowOptions = {},
): FollowedFleet {
  let current: FleetFile | undefined;
  let last: { read?: FleetFiles; error?: string } = {};
  let checkedAt = 0;
  /** Reads are numbered as they begin, so that a slow one cannot replace a later one. */
  const reads = { begun: 0, taken: 0 };

  const complain = (error: unknown): void => {
    if (current && messageOf(error) !== last.error)
      log("ERROR", "fleet file refused; the last good one stays in force", { error: messageOf(error) });
    last.error = messageOf(error);
  };
  const take = (number: number, read: FleetFiles): void => {
    if (number < reads.taken) return;
    reads.taken = number;
    if (current && isDeepStrictEqual(read, last.read)) return;
    last.read = read;
    const next = build(read, modules);
    if (current && next.revision < current.revision)
      throw new InputError(`${path}: revision ${next.revision} is below ${current.revision}, which is in force`);
    check?.(next);
    current = next;
    last = { read };
  };
  const begin = (): number => {
    checkedAt = clock.now().getTime();
    return ++reads.begun;
  };
  const isOld = (): boolean => Math.abs(clock.now().getTime() - checkedAt) >= maxAgeMs;

  const source: FleetSource = (options) => {
    try {
      if (!current || options?.fresh || isOld()) take(begin(), readFilesSync(path));
    } catch (error) {
      if (!current) throw error;
      complain(error);
    }
    return current as FleetFile;
  };

  let latest = Promise.resolve();
  const reread = (): Promise<void> => {
    const number = begin();
    const reading = readFiles(path);
    latest = reading.then((read) => take(number, read)).catch(complain);
    return Promise.all([reading, latest]).then(() => {});
  };
  const resyncs = new Map<string, Promise<void>>();
  const catchUp = async (resync?: string): Promise<void> => {
    if (resync !== undefined) {
      if (resyncs.size >= MOST_REMEMBERED_RESYNCS) resyncs.clear();
      const reading = resyncs.get(resync) ?? reread();
      resyncs.set(resync, reading);
      await reading.catch((error) => {
        resyncs.delete(resync);
        throw error;
      });
    }
    if (isOld()) reread().catch(() => {});
    await latest;
  };
  return Object.assign(source, { catchUp });
}
