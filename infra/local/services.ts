import { randomBytes } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { mkdir, readFile } from "node:fs/promises";
import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { connectPubSub } from "../../shared/adapters/pubsub/publisher.ts";
import { SUBSCRIPTION, type SubscriptionSettings } from "../../shared/adapters/pubsub/subscription.ts";
import { childRenderer } from "../../shared/adapters/render/renderer.ts";
import { renderServer } from "../../shared/adapters/render/service.ts";
import { modules, useProjectModules } from "../../shared/controllers/index.ts";
import { RESTARTS_MODULE } from "../../shared/controllers/restarts/names.ts";
import { ADMIT_ACCOUNT, FORWARDER_ACCOUNT, FUNCTIONS_ACCOUNT } from "../../shared/core/objects/well-known.ts";
import { InputError } from "../../shared/core/values/errors.ts";
import { type JsonObject, listAt, objectAt, without } from "../../shared/core/values/json.ts";
import { formatYaml, parseYaml } from "../../shared/core/values/yaml.ts";
import { type FleetFile, localMember } from "../../shared/engine/fleet-file/parse.ts";
import { readFleet } from "../../shared/engine/fleet-file/source.ts";
import { NODE_FLAGS } from "../../shared/operations/manifests/standalone.ts";
import { dialsOut, hasModule, type Member } from "../../shared/sdk/member.ts";
import { deferred } from "../../shared/sdk/parallel.ts";
import { DIAL_OUT_FLAG, STANDALONE_NAME } from "../../shared/standalone/names.ts";
import type { Project } from "../bundling/project.ts";
import { guardThisProcess, localEnvironment } from "./environment.ts";
import { saveEndpoints } from "./events.ts";
import { type FleetEdit, fleetEdit, withAbsolutePaths } from "./fleet-edits.ts";
import { installClusters } from "./install-clusters.ts";
import { enrolLocally } from "./join.ts";
import { writePrivate } from "./kubeconfig.ts";
import { LocalAdmit } from "./local-admit.ts";
import { type LogEntry, NodeProcesses } from "./node-processes.ts";
import { packagePath } from "./paths.ts";
import { type Child, freePort, LOOPBACK, Supervisor } from "./processes.ts";
import { startGoogleEmulator } from "./pubsub/google.ts";
import { provision } from "./pubsub/provision.ts";
import { EmbeddedPubSub } from "./pubsub/server.ts";
import { LocalRegistry } from "./registry.ts";
import { programFinder } from "./render-programs.ts";

export type ServiceOptions = {
  dir: string;
  /** An administrator's kubeconfig, with a context named after each cluster. */
  kubeconfig: string;
  names: string[];
  /** The clusters are not the emulator's own. */
  isExisting?: boolean;
  /** Changes a cluster's entry in the fleet file. By default every module is on, and the first cluster is the hub. */
  configure?: (member: Member) => Member;
  /** By default the embedded broker, or whatever `PUBSUB_EMULATOR_HOST` names. */
  pubsub?: "embedded" | "google";
  /** One process, `serve all`, in place of Pub/Sub, the functions and the forwarders. */
  standalone?: boolean;
  subscription?: Partial<SubscriptionSettings>;
  /** Starts a registry on this port, or with 0 on any, and lists it in the fleet file. */
  registryPort?: number;
  /** A project whose modules run alongside wakeline's. They are also registered in this process. */
  project?: Project;
  /** Added to the environment of the functions and forwarders. */
  env?: NodeJS.ProcessEnv;
  /** The clusters that dial out. Each has a `serve all` of its own, `<cluster>-all`, and nothing else can reach it. */
  dialOut?: string[];
  /** Set on the `Services` of one cluster that dials out. `enrol` runs once that cluster has joined. */
  asMember?: { revision: number; enrol: () => Promise<void> };
};

const STANDALONE_PROCESS = "all";

/** Node's flags for the forwarder. infra/Containerfile has the same, with the reason. */
export const FORWARDER_FLAGS = [...NODE_FLAGS, "--no-turbofan"];

/** Runs wakeline on this machine: Pub/Sub, and the production bundles with their production rights. */
export class Services extends EventEmitter<{ log: [entry: LogEntry, process: string] }> {
  private readonly supervisor = new Supervisor();
  private readonly processes: NodeProcesses;
  private readonly invokerToken = randomBytes(16).toString("hex");
  /** The folder of the deployables. */
  private readonly bundles: string;
  private revision = 0;
  private lists: JsonObject = {};
  /** Absent with Google's emulator, and with `standalone`. */
  readonly pubsub: EmbeddedPubSub | undefined;
  private readonly crash = deferred<Error>();
  /** Resolves when a process that died cannot be started again. */
  readonly crashed = this.crash.promise;
  readonly fleetFile: string;
  readonly admit: LocalAdmit;
  /** Clusters whose API server did not reach `admit` at the start. */
  readonly withoutAdmission: string[] = [];
  private readonly registry = new LocalRegistry();
  private renderService?: Server;
  /** The registry's `host:port`, if one was started. */
  registryHost: string | undefined;
  /** The address of each function but `admit`. */
  readonly urls: Record<string, string> = {};
  /** The environment in which the functions run. */
  env: NodeJS.ProcessEnv = {};
  members: Member[];
  /** The `Services` of each cluster that dials out, by the name of its process. */
  private readonly dialling = new Map<string, Services>();

  constructor(private readonly options: ServiceOptions) {
    super();
    if (options.project) useProjectModules(options.project.modules);
    this.bundles = options.project ? join(options.dir, "bundles") : packagePath("dist/functions");
    const { dir, names, configure = (member) => member } = options;
    const { standalone, pubsub = process.env.PUBSUB_EMULATOR_HOST ? undefined : "embedded" } = options;
    this.pubsub = pubsub === "embedded" && !standalone ? new EmbeddedPubSub() : undefined;
    const accounts = standalone ? [STANDALONE_NAME] : [FUNCTIONS_ACCOUNT, ADMIT_ACCOUNT];
    this.fleetFile = join(dir, "fleet.yaml");
    this.admit = new LocalAdmit(dir, options.kubeconfig);
    this.processes = new NodeProcesses(this.supervisor, {
      logFolder: join(dir, "logs"),
      sharedEnv: () => this.env,
      onLog: (entry, name) => this.emit("log", entry, name),
      onCrash: this.crash.resolve,
    });
    this.members = names.map((name, index) => {
      const [connection, admitConnection] = accounts.map((account) => ({
        kubeconfig: `${account}.kubeconfig`,
        context: name,
      }));
      const admissionSecrets = [randomBytes(24).toString("base64url")];
      const way = options.dialOut?.includes(name)
        ? { connection: { dialOut: {} } }
        : { connection, admitConnection, admissionSecrets };
      const access = { ...way, requestsPerSecond: 5000 };
      // Every module is on here, so a project's module could otherwise rely on rights that it lacks in production.
      const isolateProjectModules = options.project && true;
      return configure({ ...localMember(name, modules), hub: index === 0, ...access, isolateProjectModules });
    });
  }

  /** The clusters that these processes connect to. */
  private get reached(): Member[] {
    return this.members.filter((member) => !dialsOut(member));
  }

  async start(): Promise<void> {
    await this.startOwn();
    await Promise.all(this.members.filter(dialsOut).map((member) => this.startDialling(member)));
  }

  private async startOwn(): Promise<void> {
    guardThisProcess();
    await mkdir(join(this.options.dir, "logs"), { recursive: true });
    const { project: own } = this.options;
    if (own) await this.build(own);
    const address = await this.startPubSub();
    // The random project name acts as a password, since nobody can publish without it.
    const project = `local-${randomBytes(12).toString("hex")}`;
    this.env = {
      ...localEnvironment(process.env, { address, project }),
      WAKELINE_FLEET: this.fleetFile,
      WAKELINE_RENDER_URL: await this.startRenderService(),
      ...this.options.env,
    };
    const serve = [own ? join(this.bundles, "forward/wakeline.js") : packagePath("dist/cli/wakeline.js"), "serve"];
    const tlsFlags = await this.admit.prepare();
    const cloud = { project, admitUrl: this.admit.url, admitCertificateAuthority: this.admit.caBundle };
    if (this.options.registryPort !== undefined) {
      this.registryHost = await this.registry.start(this.options.registryPort);
      this.lists = { sourceHosts: [this.registryHost] };
    }
    await this.writeFleet(this.members.map((member) => ({ ...member, cloud })));
    await installClusters(this.reached, this.options);
    await this.options.asMember?.enrol();
    if (this.options.standalone) {
      const flags = [...tlsFlags, ...(this.options.asMember ? [DIAL_OUT_FLAG] : [])];
      this.processes.add(STANDALONE_PROCESS, [...NODE_FLAGS, ...serve, "all", ...flags], {}, "forwarding");
      return this.startAdmit(STANDALONE_PROCESS);
    }
    this.processes.add("admit", [...serve, "admit", ...tlsFlags], {}, "listening");
    await this.addFunction("reconcile");
    if (this.members.some((member) => hasModule(member, RESTARTS_MODULE))) await this.addFunction("restart");
    for (const member of this.reached) this.addForwarder(member);

    await saveEndpoints(this.options.dir, { address, project, functions: this.urls });
    const client = await connectPubSub(this.env);
    const settings = { ...SUBSCRIPTION, ...this.options.subscription };
    await provision(
      client,
      this.reached.map(({ name }) => name),
      this.urls.reconcile ?? "",
      settings,
    ).finally(() => client.close());
    // A push to a function that is not up yet would slow its whole subscription.
    await Promise.all([...Object.keys(this.urls).map((name) => this.startProcess(name)), this.startAdmit("admit")]);
    await Promise.all(this.reached.map(({ name }) => this.startProcess(`${name}-forwarder`)));
  }

  /** Switches to a project's new code: its CRDs, rights, webhooks and bundles. Edits of the fleet file are kept. */
  reload(project: Project): Promise<void> {
    return this.processes.inTurn(() => this.switchCode(project));
  }

  /** Brings rights, webhooks and forwarders in line with the fleet file as it is now. */
  takeUpFleet(): Promise<FleetEdit & { fleet: FleetFile }> {
    return this.processes.inTurn(async () => {
      const fleet = readFleet(this.fleetFile, modules);
      if (fleet.revision < this.revision)
        throw new InputError(
          `${this.fleetFile}: revision ${fleet.revision} is below ${this.revision}, which is in force`,
        );
      this.revision = fleet.revision;
      const edit = fleetEdit({ ...this.options, members: this.members }, fleet);
      const before = this.members;
      this.members = edit.members;
      await this.reinstall(edit).catch((error) => {
        // Restore the old members, so that the next save retries the same changes.
        this.members = before;
        throw error;
      });
      await this.passOnFleet(edit.members);
      return { ...edit, fleet };
    });
  }

  private async reinstall({ changed, removed }: FleetEdit): Promise<void> {
    const { standalone } = this.options;
    const isReached = (member: Member): boolean => !dialsOut(member);
    const [renewed, gone] = [changed.filter(isReached), removed.filter(isReached)];
    if (renewed.length + gone.length === 0) return;
    const processOf = ({ name }: Member): string => (standalone ? STANDALONE_PROCESS : `${name}-forwarder`);
    await Promise.all([...renewed, ...gone].map((member) => this.stopProcess(processOf(member))));
    await this.admit.unregister(gone.map(({ name }) => name));
    await installClusters(this.reached, this.options, renewed);
    await Promise.all(renewed.map((member) => this.admit.register(member, standalone)));
    if (standalone) return this.startProcess(STANDALONE_PROCESS);
    for (const member of gone) this.processes.remove(processOf(member));
    for (const member of renewed) this.addForwarder(member);
    await Promise.all(renewed.map((member) => this.startProcess(processOf(member))));
  }

  /** Updates each dial-out cluster's own copy of the fleet file, as running `wakeline join` again would. */
  private async passOnFleet(members: Member[]): Promise<void> {
    if (this.dialling.size === 0) return;
    const document = objectAt(parseYaml(await readFile(this.fleetFile, "utf8"), this.fleetFile), 0);
    const lists = withAbsolutePaths(without(document, "revision", "clusters"), this.options.dir);
    for (const member of members.filter(dialsOut)) {
      const services = this.dialling.get(`${member.name}-${STANDALONE_PROCESS}`);
      const [own] = services?.members ?? [];
      if (!services || !own) continue;
      const entry = { ...member, connection: own.connection, admissionSecrets: own.admissionSecrets, cloud: own.cloud };
      await writePrivate(services.fleetFile, formatYaml({ revision: this.revision, ...lists, clusters: [entry] }));
      await services.takeUpFleet();
    }
  }

  private async switchCode(project: Project): Promise<void> {
    const document = objectAt(parseYaml(await readFile(this.fleetFile, "utf8"), this.fleetFile), 0);
    await this.build(project);
    const names = this.processes.names();
    await Promise.all(names.map((name) => this.stopProcess(name)));
    const earlier = modules.filter(({ isFromProject }) => isFromProject);
    const before = earlier.map(({ name }) => name);
    const dropped = before.filter((name) => !project.modules.some((module) => module.name === name));
    const added = localMember(
      "local",
      project.modules.filter(({ name }) => !before.includes(name)),
    ).modules;
    useProjectModules(project.modules);
    if (dropped.length > 0 || Object.keys(added).length > 0) {
      const clusters = listAt(document, "clusters").map((entry) => ({
        ...objectAt(entry),
        modules: { ...without(objectAt(entry, "modules"), ...dropped), ...added },
      }));
      await writePrivate(this.fleetFile, formatYaml({ ...document, clusters }));
    }
    this.members = readFleet(this.fleetFile, modules).members.filter(({ name }) => this.options.names.includes(name));
    await installClusters(this.reached, this.options);
    await Promise.all(this.reached.map((member) => this.admit.register(member, this.options.standalone)));
    if (!this.options.standalone) for (const member of this.reached) this.addForwarder(member);
    // A forwarder that starts wakes every object, and the functions must be up by then.
    const isForwarder = (name: string): boolean => name.endsWith("-forwarder");
    for (const group of [names.filter((name) => !isForwarder(name)), names.filter(isForwarder)])
      await Promise.all(group.map((name) => this.startProcess(name)));
    // The list of modules is global. Restore the old one before each member reloads, so that it sees what changed.
    for (const services of this.dialling.values()) {
      useProjectModules(earlier);
      await services.reload(project);
    }
  }

  private async startDialling(member: Member): Promise<void> {
    const { dir, kubeconfig, project, env } = this.options;
    const hub = this.members.find((other) => other.hub)?.name ?? "";
    const services = new Services({
      dir: join(dir, member.name),
      kubeconfig,
      names: [member.name],
      standalone: true,
      project,
      env,
      configure: ({ connection, admissionSecrets }) => ({ ...member, connection, admissionSecrets }),
      asMember: { revision: this.revision, enrol: () => enrolLocally(member, hub, kubeconfig) },
    });
    services.lists = this.lists;
    const name = `${member.name}-${STANDALONE_PROCESS}`;
    this.dialling.set(name, services);
    services.on("log", (entry) => this.emit("log", entry, name));
    void services.crashed.then(this.crash.resolve);
    await services.start();
    this.withoutAdmission.push(...services.withoutAdmission);
  }

  private async build(project: Project): Promise<void> {
    await (await import("../bundling/project.ts")).buildProject(project, this.bundles, { archives: false });
  }

  /** Rewrites the fleet file under a higher revision. `lists` are its other top-level keys. */
  async writeFleet(members: Member[], lists: JsonObject = this.lists): Promise<void> {
    this.lists = lists;
    this.members = members;
    // Based on the clock, so that it also rises between runs on clusters that outlive the emulator.
    this.revision = this.options.asMember?.revision ?? Math.max(this.revision + 1, Math.floor(Date.now() / 1000));
    await writePrivate(this.fleetFile, formatYaml({ revision: this.revision, ...lists, clusters: members }));
  }

  /** `name` is a function's, `<cluster>-forwarder`, `<cluster>-all`, or with `standalone`, `all`. */
  async startProcess(name: string): Promise<void> {
    await (this.dialling.get(name)?.startProcess(STANDALONE_PROCESS) ?? this.processes.start(name));
  }

  async stopProcess(name: string): Promise<void> {
    await this.process(name)?.stop();
  }

  process(name: string): Child | undefined {
    return this.dialling.get(name)?.process(STANDALONE_PROCESS) ?? this.processes.get(name);
  }

  async stop(): Promise<void> {
    this.pubsub?.stop();
    this.registry.stop();
    this.renderService?.close().closeAllConnections();
    await Promise.all([this.supervisor, ...this.dialling.values()].map((one) => one.stop()));
    await this.admit.unregister();
  }

  /**
   * Starts the render service in this process, and returns its secret URL. Helm and Kustomize are fetched on first use.
   */
  private async startRenderService(): Promise<string> {
    const find = programFinder(process.env, (message) => this.emit("log", { severity: "NOTICE", message }, "render"));
    this.renderService = renderServer(childRenderer(find, 2), `/${this.invokerToken}`);
    await once(this.renderService.listen(0, LOOPBACK), "listening");
    return `http://${LOOPBACK}:${(this.renderService.address() as AddressInfo).port}/${this.invokerToken}`;
  }

  /** Gives the address of whichever Pub/Sub is used. */
  private async startPubSub(): Promise<string> {
    if (this.options.pubsub === "google") {
      const { address, child } = await startGoogleEmulator(
        this.supervisor,
        join(this.options.dir, "logs", "pubsub.log"),
      );
      void child.ended.then((error) => error && this.crash.resolve(error));
      return address;
    }
    await this.pubsub?.start();
    return this.pubsub?.address ?? process.env.PUBSUB_EMULATOR_HOST ?? "";
  }

  private async startAdmit(process: string): Promise<void> {
    await Promise.all(this.reached.map((member) => this.admit.register(member, this.options.standalone)));
    await this.startProcess(process);
    const check = async ({ name }: Member): Promise<void> => {
      if (!(await this.admit.isReachedBy(name))) this.withoutAdmission.push(name);
    };
    await Promise.all(this.reached.map(check));
  }

  /**
   * Registers a function for `startProcess`. Only tests add `gcr` or `receive`, since nothing here sends their events.
   */
  async addFunction(name: string): Promise<void> {
    const port = await freePort();
    // `receive` is public, and checks its callers itself.
    const token = name === "receive" ? "" : this.invokerToken;
    this.urls[name] = `http://${LOOPBACK}:${port}/${token && `?token=${token}`}`;
    const args = [packagePath("dist/cli/function-host.js"), name, join(this.bundles, name, "index.js"), String(port)];
    this.processes.add(name, args, { WAKELINE_INVOKER_TOKEN: token }, "listening");
  }

  private addForwarder({ name, modules: enabled }: Member): void {
    const env = {
      KUBECONFIG: join(this.options.dir, `${FORWARDER_ACCOUNT}.kubeconfig`),
      WAKELINE_CONTEXT: name,
      WAKELINE_CLUSTER: name,
      WAKELINE_MODULES: Object.keys(enabled).join(),
    };
    const args = [...FORWARDER_FLAGS, join(this.bundles, "forward/index.js")];
    this.processes.add(`${name}-forwarder`, args, env, "forwarding");
  }
}
