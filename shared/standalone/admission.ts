import { once } from "node:events";
import { createServer, type Server } from "node:https";
import type { AddressInfo } from "node:net";
import { InputError, messageOf } from "../core/values/errors.ts";
import { type AdmitOptions, createAdmitHandler, REVIEW_BUDGET_MS } from "../engine/admission/handler.ts";
import { authorityFollower, type PairFiles, pairFollower, readPair } from "../engine/admission/tls-files.ts";
import { createCluster } from "../engine/write/executor.ts";
import type { Store } from "../engine/write/store.ts";
import { type Clock, delay } from "../sdk/clock.ts";
import type { Cluster } from "../sdk/contract.ts";
import { dialsOut, type Member } from "../sdk/member.ts";
import { completeWebhooks, ensureCertificate, type OwnCertificate } from "./own-certificate.ts";

export type AdmissionOptions = Omit<AdmitOptions, "connect"> & {
  connect: (member: Member) => Store;
  /** `own` makes a certificate for the Service of a standalone installation. */
  certificate: (PairFiles & { caFile?: string }) | "own";
  address: string;
  port: number;
};

export type AdmissionServer = { port: number; problems(): string[]; close(): Promise<void> };

type Tls = { server: Server; checks: (() => Promise<void>)[]; intervalMs: number; problems(): string[] };

/** Longer than the API server keeps an idle connection, so that it never sends on one that we are closing. */
const KEEP_ALIVE_MS = 120_000;

const opener =
  ({ connect }: AdmissionOptions) =>
  (member: Member): Cluster =>
    createCluster(connect(member), { manager: "wakeline-admit" });

function withFiles(options: AdmissionOptions, files: PairFiles & { caFile?: string }): Tls {
  const { fleet, log } = options;
  const pair = readPair(files);
  const server = createServer(pair, createAdmitHandler(options));
  const checks = [pairFollower(files, pair, (next) => server.setSecureContext(next), log)];
  const served = (): Member[] =>
    fleet().members.filter((member) => member.admissionSecrets.length > 0 && !dialsOut(member));
  if (files.caFile) checks.push(authorityFollower(files.caFile, served, opener(options), log));
  return { server, checks, intervalMs: 1000, problems: () => [] };
}

function withOwnCertificate(options: AdmissionOptions): Tls {
  const { clock, log } = options;
  const home = (): Member => {
    const { members } = options.fleet();
    const member = members.length === 1 ? members[0] : members.find(({ connection }) => !connection);
    if (member) return member;
    throw new InputError("--own-certificate is for the cluster that this runs in: leave out that cluster's connection");
  };
  home();
  let served: OwnCertificate | undefined;
  let failure: string | undefined;
  const fleet: AdmitOptions["fleet"] = () => ({
    ...options.fleet(),
    members: served ? [{ ...home(), admissionSecrets: [served.pathSecret] }] : [],
  });
  const server = createServer(createAdmitHandler({ ...options, fleet }));
  const check = async (): Promise<void> => {
    try {
      const cluster = opener(options)(home());
      const own = await ensureCertificate(cluster, clock.now());
      const patched = await completeWebhooks(cluster, home().name, own);
      // If the webhooks were just patched, keep the old certificate until the next check. The API server needs a moment
      // to load the new CA.
      if (own.cert !== served?.cert && !(served && patched)) {
        server.setSecureContext({ cert: own.cert, key: own.key, minVersion: "TLSv1.2" });
        served = own;
        log("INFO", "certificate in use");
      }
      failure = undefined;
    } catch (error) {
      if (messageOf(error) !== failure) log("ERROR", "certificate not kept; trying again", { error: messageOf(error) });
      failure = messageOf(error);
    }
  };
  const problems = (): string[] => (served ? [] : [`admission: ${failure ?? "no certificate yet"}`]);
  return { server, checks: [check], intervalMs: 10_000, problems };
}

export async function repeat(
  work: () => unknown,
  clock: Clock,
  intervalMs: number,
  signal: AbortSignal,
): Promise<void> {
  while (!signal.aborted) {
    await work();
    await delay(clock, intervalMs, signal);
  }
}

/** Serves `admit` over TLS, and keeps its certificate current. */
export async function serveAdmission(options: AdmissionOptions): Promise<AdmissionServer> {
  const { certificate, clock } = options;
  const { server, checks, intervalMs, problems } =
    certificate === "own" ? withOwnCertificate(options) : withFiles(options, certificate);
  server.keepAliveTimeout = KEEP_ALIVE_MS;
  await once(server.listen(options.port, options.address), "listening");
  const stop = new AbortController();
  for (const check of checks) void repeat(check, clock, intervalMs, stop.signal);
  return {
    port: (server.address() as AddressInfo).port,
    problems,
    async close() {
      stop.abort();
      // Let reviews in flight finish, then close the connections, which would otherwise stay idle for minutes.
      const cancel = clock.after(REVIEW_BUDGET_MS, () => server.closeAllConnections());
      await once(server.close(), "close").finally(cancel);
    },
  };
}
