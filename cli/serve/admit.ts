import { once } from "node:events";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { createAdmitConnector } from "../../shared/adapters/kube/connect.ts";
import { modules } from "../../shared/controllers/index.ts";
import { createAdmitHandler, REVIEW_BUDGET_MS } from "../../shared/engine/admission/handler.ts";
import { authorityFollower, pairFollower, readPair } from "../../shared/engine/admission/tls-files.ts";
import { followFleet } from "../../shared/engine/fleet-file/source.ts";
import { jsonLog } from "../../shared/engine/log.ts";
import { createCluster } from "../../shared/engine/write/executor.ts";
import { delay, systemClock } from "../../shared/sdk/clock.ts";
import type { Cluster } from "../../shared/sdk/contract.ts";
import type { Member } from "../../shared/sdk/member.ts";

type Options = {
  fleet: string;
  tlsCertFile: string;
  tlsPrivateKeyFile: string;
  clientCaFile?: string;
  address: string;
  port: number;
};

const FILE_CHECK_MS = 1000;

/** Longer than the API server keeps an idle connection, so that it never sends on one that we are closing. */
const KEEP_ALIVE_MS = 120_000;

async function repeat(check: () => Promise<void>, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    await check();
    await delay(systemClock, FILE_CHECK_MS, signal);
  }
}

export async function serveAdmit(options: Options): Promise<void> {
  const log = jsonLog();
  const fleet = followFleet(options.fleet, modules, systemClock, log);
  // A wrong fleet file ends the command now, and not at the first request.
  fleet();
  const connect = createAdmitConnector(modules, REVIEW_BUDGET_MS);
  const files = { certFile: options.tlsCertFile, keyFile: options.tlsPrivateKeyFile };
  const pair = readPair(files);
  const server = createServer(pair, createAdmitHandler({ modules, fleet, connect, clock: systemClock, log }));
  server.keepAliveTimeout = KEEP_ALIVE_MS;

  const checks = [pairFollower(files, pair, (next) => server.setSecureContext(next), log)];
  if (options.clientCaFile) {
    const open = (member: Member): Cluster => createCluster(connect(member), { manager: "wakeline-admit" });
    const served = (): Member[] => fleet().members.filter(({ admissionSecrets }) => admissionSecrets.length > 0);
    checks.push(authorityFollower(options.clientCaFile, served, open, log));
  }

  await once(server.listen(options.port, options.address), "listening");
  const stop = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => stop.abort());
  log("INFO", "listening", { address: options.address, port: (server.address() as AddressInfo).port });
  for (const check of checks) void repeat(check, stop.signal);

  await once(stop.signal, "abort");
  // Reviews in flight get their answers; their connections would then idle for minutes.
  setTimeout(() => server.closeAllConnections(), REVIEW_BUDGET_MS).unref();
  await once(server.close(), "close");
}
