import { once } from "node:events";
import type { RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { programFinder } from "../../infra/local/render-programs.ts";
import { createAdmitConnector, createConnector } from "../../shared/adapters/kube/connect.ts";
import { tokenReader } from "../../shared/adapters/outside/token-files.ts";
import { childRenderer, serviceRenderer } from "../../shared/adapters/render/renderer.ts";
import { modules } from "../../shared/controllers/index.ts";
import { LIST_TIMEOUT_MS } from "../../shared/controllers/sources/events/waking.ts";
import { REVIEW_BUDGET_MS } from "../../shared/engine/admission/handler.ts";
import { followFleet } from "../../shared/engine/fleet-file/source.ts";
import { jsonLog } from "../../shared/engine/log.ts";
import { createCluster } from "../../shared/engine/write/executor.ts";
import { createReceiver } from "../../shared/operations/inbound/receiver.ts";
import { fireTrigger } from "../../shared/operations/inbound/triggers.ts";
import { systemClock as clock } from "../../shared/sdk/clock.ts";
import type { Cluster } from "../../shared/sdk/contract.ts";
import type { Member } from "../../shared/sdk/member.ts";
import { type AdmissionOptions, serveAdmission } from "../../shared/standalone/admission.ts";
import type { HookParts } from "../../shared/standalone/serve-all.ts";
import { UsageError } from "../support/options.ts";

type Options = {
  fleet: string;
  tlsCertFile?: string;
  tlsPrivateKeyFile?: string;
  clientCaFile?: string;
  address: string;
  port: number;
};

function certificateFiles({ tlsCertFile, tlsPrivateKeyFile, clientCaFile }: Options): AdmissionOptions["certificate"] {
  if (!tlsCertFile || !tlsPrivateKeyFile)
    throw new UsageError("admission needs both --tls-cert-file and --tls-private-key-file");
  return { certFile: tlsCertFile, keyFile: tlsPrivateKeyFile, caFile: clientCaFile };
}

/** The same signal a second time ends the process at once. */
function stopSignal(): AbortSignal {
  const stop = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => stop.abort());
  return stop.signal;
}

export async function runServeAdmit(options: Options): Promise<void> {
  const { address, port } = options;
  const log = jsonLog();
  const fleet = followFleet(options.fleet, modules, clock, log);
  // A wrong fleet file ends the command now, and not at the first request.
  fleet();
  const connect = createAdmitConnector(modules, REVIEW_BUDGET_MS);
  const certificate = certificateFiles(options);
  const server = await serveAdmission({ modules, fleet, connect, clock, log, certificate, address, port });
  const stopped = once(stopSignal(), "abort");
  log("INFO", "listening", { address, port: server.port });
  await stopped;
  await server.close();
}

export async function runServeRender({
  address,
  port,
  width,
  fetchOnly,
}: Pick<Options, "address" | "port"> & { width: number; fetchOnly?: boolean }): Promise<void> {
  const log = jsonLog();
  const find = programFinder(process.env, (line) => log("INFO", line));
  if (fetchOnly) return void (await Promise.all([find("helm"), find("kustomize")]));
  const { renderServer } = await import("../../shared/adapters/render/service.ts");
  const server = renderServer(childRenderer(find, width));
  await once(server.listen(port, address), "listening");
  const stopped = once(stopSignal(), "abort");
  log("INFO", "listening", { address, port: (server.address() as AddressInfo).port });
  await stopped;
  await once(server.close(), "close");
}

function hookHandler({ fleet, ambient, publish, log }: HookParts): RequestListener {
  const open = createConnector(modules, LIST_TIMEOUT_MS, ambient);
  const writer = (member: Member): Cluster => createCluster(open(member), { manager: "wakeline-restart" });
  return createReceiver({
    fleet,
    open,
    publish,
    log,
    fileToken: tokenReader(),
    now: clock.now,
    fire: (trigger, call) => fireTrigger(trigger, call, { fleet: fleet(), open: writer, now: clock.now(), log }),
  });
}

export async function runServeAll(
  options: Options & { ownCertificate?: boolean; probePort: number; hookPort?: number; dialOut?: boolean },
): Promise<void> {
  const { address, port, tlsCertFile, tlsPrivateKeyFile, clientCaFile } = options;
  const hasFiles = [tlsCertFile, tlsPrivateKeyFile, clientCaFile].some((path) => path !== undefined);
  const certificate = options.ownCertificate ? "own" : hasFiles ? certificateFiles(options) : undefined;
  const signal = stopSignal();
  const { serveAll } = await import("../../shared/standalone/serve-all.ts");
  const { env } = process;
  const log = jsonLog();
  await serveAll(
    {
      modules,
      fleetPath: options.fleet,
      admission: certificate && { certificate, address, port },
      probes: { address: env.WAKELINE_PROBE_HOST || address, port: options.probePort },
      hooks: options.hookPort === undefined ? undefined : { address, port: options.hookPort, handler: hookHandler },
      companion: options.dialOut ? (await import("../../shared/operations/dial-out/agent.ts")).dialOut : undefined,
      env,
      // One program at a time, since each may take half of the pod's memory.
      renderer:
        serviceRenderer(env) ??
        childRenderer(
          programFinder(env, (line) => log("INFO", line)),
          1,
        ),
      log,
    },
    signal,
  );
  // A reconcile that outlasted the drain may still be waiting for its cluster.
  process.exit(0);
}
