import { generateKeyPairSync, randomBytes } from "node:crypto";
import { mkdir, rm } from "node:fs/promises";
import { join } from "node:path";
import type { KubeContext } from "../../shared/adapters/kube/kubeconfig.ts";
import { createAuthority } from "../../shared/adapters/pki/authority.ts";
import { keyFor } from "../../shared/core/objects/object.ts";
import { kinds } from "../../shared/core/objects/resources.ts";
import { waitFor } from "../../shared/operations/wait.ts";
import { deferred } from "../../shared/sdk/parallel.ts";
import type { Binaries } from "./binaries.ts";
import {
  apiServerFlags,
  controllerManagerFlags,
  etcdFlags,
  type Files,
  NO_CLUSTER_TRAFFIC,
} from "./control-plane-flags.ts";
import { openStore, writeKubeconfig, writePrivate } from "./kubeconfig.ts";
import { type Child, freePort, type Launch, LOOPBACK, Supervisor } from "./processes.ts";
import { runStandIns } from "./stand-ins/index.ts";

/** `playsAddOns` adds the Gateway API with a stand-in controller, and disables webhooks that are behind a Service. */
export type ControlPlaneOptions = { names: string[]; dir: string; binaries: Binaries; playsAddOns?: boolean };

/** Real Kubernetes control planes over one etcd, each with stand-in nodes. */
export class ControlPlanes {
  private readonly supervisor = new Supervisor();
  private readonly abort = new AbortController();
  private readonly apiServers = new Map<string, { launch: Launch; child: Child }>();
  private readonly controllerManagers = new Map<string, Child>();
  private readonly crash = deferred<Error>();
  /** Resolves when a process ends that nobody stopped. */
  readonly crashed = this.crash.promise;
  /** An administrator's kubeconfig, with a context named after each cluster. */
  readonly kubeconfig: string;
  /** How to reach etcd, for tests that compact it. */
  etcd: { url: string; files: Files } | undefined;

  constructor(private readonly options: ControlPlaneOptions) {
    this.kubeconfig = join(options.dir, "kubeconfig");
  }

  async start(): Promise<void> {
    const { names, dir, binaries } = this.options;
    const state = join(dir, "control-planes");
    await rm(state, { recursive: true, force: true });
    await mkdir(state, { recursive: true, mode: 0o700 });
    await mkdir(join(dir, "logs"), { recursive: true });
    const authority = await createAuthority("wakeline emulator");
    const { cert, key } = await authority.issue("control-plane");
    const accountKey = generateKeyPairSync("ec", { namedCurve: "P-256" })
      .privateKey.export({ type: "sec1", format: "pem" })
      .toString();
    const save = (name: string, text: string): Promise<string> => writePrivate(join(state, name), text);
    const files: Files = {
      ca: await save("ca.crt", authority.cert),
      cert: await save("server.crt", cert),
      key: await save("server.key", key),
      accountKey: await save("accounts.key", accountKey),
      egress: await save("egress.json", JSON.stringify(NO_CLUSTER_TRAFFIC)),
    };
    const [etcdUrl, peerUrl] = [`https://${LOOPBACK}:${await freePort()}`, `https://${LOOPBACK}:${await freePort()}`];
    this.etcd = { url: etcdUrl, files };
    this.run(this.launch("etcd", binaries.etcd, etcdFlags(files, join(state, "etcd"), etcdUrl, peerUrl)));

    const contexts: KubeContext[] = [];
    for (const name of names) {
      const [port, token] = [await freePort(), randomBytes(24).toString("hex")];
      const tokens = await save(`${name}.tokens`, `${token},admin,admin,system:masters\n`);
      const launch = this.launch(
        `${name}-apiserver`,
        binaries["kube-apiserver"],
        apiServerFlags(files, { name, port, tokens, etcdUrl }),
      );
      this.apiServers.set(name, { launch, child: this.run(launch) });
      const cluster = {
        server: `https://${LOOPBACK}:${port}`,
        "certificate-authority-data": Buffer.from(authority.cert).toString("base64"),
      };
      contexts.push({ name, cluster, user: { token } });
    }
    await writeKubeconfig(this.kubeconfig, contexts);
    const finish = async (context: KubeContext): Promise<void> => {
      await this.untilReady(context.name);
      const kubeconfig = await writeKubeconfig(join(state, `${context.name}.kubeconfig`), [context]);
      const controllers = this.run(
        this.launch(
          `${context.name}-controllers`,
          binaries["kube-controller-manager"],
          controllerManagerFlags(files, kubeconfig),
        ),
      );
      this.controllerManagers.set(context.name, controllers);
      const store = openStore(this.kubeconfig, context.name);
      this.abort.signal.addEventListener("abort", () => store.http.close());
      await runStandIns(store, this.abort.signal, this.options.playsAddOns);
      await waitFor(
        `the controllers of ${context.name}`,
        () => store.get(keyFor(kinds.ServiceAccount, "default", "default")),
        this.abort,
      );
    };
    await Promise.race([Promise.all(contexts.map(finish)), this.crashed.then((error) => Promise.reject(error))]);
  }

  /** Makes a cluster unreachable. Its objects stay in etcd. */
  async stopApiServer(name: string): Promise<void> {
    await this.apiServers.get(name)?.child.stop();
  }

  async startApiServer(name: string): Promise<void> {
    const server = this.apiServers.get(name);
    if (server) server.child = this.run(server.launch);
    await this.untilReady(name);
  }

  /** Ends a cluster's built-in controllers for good. */
  async stopControllers(name: string): Promise<void> {
    await this.controllerManagers.get(name)?.stop();
  }

  async stop(): Promise<void> {
    this.abort.abort();
    await this.supervisor.stop();
  }

  private run(launch: Launch): Child {
    const child = this.supervisor.start(launch);
    void child.ended.then((error) => error && this.crash.resolve(error));
    return child;
  }

  private launch(name: string, command: string, args: string[]): Launch {
    // Pass a minimal environment, so that no proxy variable diverts loopback traffic. etcd before 3.5 needs an override
    // to run on arm64.
    const env = { GOGC: process.env.GOGC, ...(process.arch === "arm64" && { ETCD_UNSUPPORTED_ARCH: "arm64" }) };
    return { name, command, args, env, logFile: join(this.options.dir, "logs", `${name}.log`) };
  }

  private async untilReady(name: string): Promise<void> {
    const { http } = openStore(this.kubeconfig, name);
    const isReady = async (): Promise<boolean> =>
      (await http.request({ method: "GET", path: "/readyz" })).status === 200;
    await waitFor(`the API server of ${name}`, isReady, this.abort).finally(() => http.close());
  }
}
