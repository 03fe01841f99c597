import { X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { createSecureContext, type SecureContextOptions } from "node:tls";
import { InputError, messageOf } from "../../core/values/errors.ts";
import type { Cluster } from "../../sdk/contract.ts";
import type { Member } from "../../sdk/member.ts";
import type { Log } from "../log.ts";
import { trustAuthority } from "./ca-bundle.ts";

// Reads TLS files again when they change. It polls their content, because a file watch misses the symlink swap that
// updates a mounted Secret.

export type PairFiles = { certFile: string; keyFile: string };

/** Loads a certificate and its key. If they equal `known`, returns `known` itself, since loading is slow. */
export function readPair({ certFile, keyFile }: PairFiles, known?: SecureContextOptions): SecureContextOptions {
  try {
    const [cert, key] = [readFileSync(certFile, "utf8"), readFileSync(keyFile, "utf8")];
    if (known?.cert === cert && known.key === key) return known;
    // Node accepts an empty file as "no certificate", and would then fail every handshake.
    if (!cert || !key) throw new Error("a file is empty");
    const pair: SecureContextOptions = { cert, key, minVersion: "TLSv1.2" };
    createSecureContext(pair);
    return pair;
  } catch (cause) {
    throw new InputError(`cannot load ${certFile} with the key ${keyFile}: ${messageOf(cause)}`, { cause });
  }
}

/** Reads the CA. Returns `undefined` for an empty file, since the file is briefly empty while it is rewritten. */
function readAuthority(caFile: string, known?: string): string | undefined {
  try {
    const pem = readFileSync(caFile, "utf8");
    if (pem.trim() === "") return undefined;
    if (pem === known) return pem;
    if (pem.includes("PRIVATE KEY")) throw new Error("it holds a private key");
    new X509Certificate(pem);
    return pem;
  } catch (cause) {
    throw new InputError(`cannot load the CA ${caFile}: ${messageOf(cause)}`, { cause });
  }
}

/** Logs a lasting failure once, however often `work` is tried. */
function reportingOnce(log: Log, message: string, work: () => Promise<void> | void): () => Promise<void> {
  let lastError: string | undefined;
  return async () => {
    try {
      await work();
      lastError = undefined;
    } catch (error) {
      if (messageOf(error) !== lastError) log("ERROR", message, { error: messageOf(error) });
      lastError = messageOf(error);
    }
  };
}

/** Returns a function to call periodically. It passes each new, valid certificate and key to `use`. */
export function pairFollower(
  files: PairFiles,
  first: SecureContextOptions,
  use: (pair: SecureContextOptions) => void,
  log: Log,
): () => Promise<void> {
  let current = first;
  return reportingOnce(log, "certificate refused; the last good one stays in use", () => {
    const next = readPair(files, current);
    if (next === current) return;
    log("INFO", "New certificate found, reloading");
    use(next);
    current = next;
  });
}

/** Returns a function to call periodically. It patches the CA into each cluster that does not have it yet. */
export function authorityFollower(
  caFile: string,
  members: () => readonly Member[],
  open: (member: Member) => Cluster,
  log: Log,
): () => Promise<void> {
  let current = readAuthority(caFile);
  const trusted = new Map<string, string>();
  const bring = async (member: Member, pem: string): Promise<string[]> => {
    try {
      const result = await trustAuthority(open(member), pem);
      if (result !== "paused") trusted.set(member.name, pem);
      if (result === "updated")
        log("INFO", "Successfully patched webhook with new client CA", { cluster: member.name });
      return [];
    } catch (error) {
      return [`${member.name}: ${messageOf(error)}`];
    }
  };
  return reportingOnce(log, "CA not patched; trying again", async () => {
    const pem = readAuthority(caFile, current);
    if (pem === undefined) return;
    if (pem !== current) log("INFO", "New client CA found, reloading and patching webhook");
    current = pem;
    const behind = members().filter(({ name, paused }) => !paused && trusted.get(name) !== pem);
    const errors = (await Promise.all(behind.map((member) => bring(member, pem)))).flat();
    if (errors.length > 0) throw new Error(errors.join("; "));
  });
}
