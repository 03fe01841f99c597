import { mkdir } from "node:fs/promises";
import { join, resolve } from "node:path";
import { readContext } from "../../shared/adapters/kube/kubeconfig.ts";
import { InputError } from "../../shared/core/values/errors.ts";
import type { Member } from "../../shared/sdk/member.ts";
import { findBinaries } from "./binaries.ts";
import { ControlPlanes } from "./control-planes.ts";
import { writeKubeconfig } from "./kubeconfig.ts";
import { type ServiceOptions, Services } from "./services.ts";

export type EmulatorOptions = Pick<
  ServiceOptions,
  "dir" | "configure" | "pubsub" | "standalone" | "registryPort" | "project" | "env" | "dialOut"
> & {
  clusters: number;
  /** Existing clusters to use in place of new control planes. Without `contexts`, the current one. */
  existing?: { kubeconfig: string; contexts?: string[] };
  progress: (line: string) => void;
};

/** Clusters `dev-1` to `dev-N`, and wakeline running on them. */
export class Emulator {
  private planes: ControlPlanes | undefined;
  private stopped = false;
  private readonly dir: string;
  readonly names: string[];
  readonly kubeconfig: string;
  readonly services: Services;

  constructor(private readonly options: EmulatorOptions) {
    const { existing, clusters, pubsub, standalone, configure: adjust = (member) => member } = options;
    // Labels for the examples' cluster selectors to pick.
    const configure = (member: Member): Member =>
      adjust({ ...member, labels: { env: member.hub ? "staging" : "prod" } });
    const count = existing ? (existing.contexts?.length ?? 1) : clusters;
    this.dir = resolve(options.dir);
    this.names = Array.from({ length: count }, (_, index) => `dev-${index + 1}`);
    const stranger = options.dialOut?.find((name) => !this.names.slice(1).includes(name));
    if (stranger !== undefined)
      throw new InputError(
        `${stranger} cannot dial out: dev-1 is the hub, and the other clusters are ${this.names.slice(1).join(", ") || "none"}`,
      );
    this.kubeconfig = join(this.dir, "kubeconfig");
    this.services = new Services({
      dir: this.dir,
      kubeconfig: this.kubeconfig,
      names: this.names,
      isExisting: existing !== undefined,
      configure,
      pubsub,
      standalone,
      registryPort: options.registryPort,
      project: options.project,
      dialOut: options.dialOut,
      env: options.env,
    });
  }

  /** Call `stop` whether or not this succeeds. */
  async start(): Promise<void> {
    const { existing, progress } = this.options;
    await mkdir(this.dir, { recursive: true, mode: 0o700 });
    if (existing) {
      if (resolve(existing.kubeconfig) === this.kubeconfig)
        throw new InputError(`${this.kubeconfig} would be overwritten: choose another folder`);
      const contexts = this.names.map((name, index) => ({
        ...readContext(existing.kubeconfig, existing.contexts?.[index]),
        name,
      }));
      await writeKubeconfig(this.kubeconfig, contexts);
    } else {
      const binaries = await findBinaries(process.env, progress);
      if (this.stopped) return;
      progress(`starting ${this.names.join(", ")}: etcd, kube-apiserver, kube-controller-manager and a stand-in node`);
      this.planes = new ControlPlanes({ names: this.names, dir: this.dir, binaries, playsAddOns: true });
      await this.planes.start();
    }
    progress(`starting ${this.parts()}`);
    await this.services.start();
    for (const name of this.services.withoutAdmission) {
      progress(
        `warning: the API server of ${name} cannot reach the webhook at ${this.services.admit.url}, so new pods are not sized, new templates are not held, and a wrong spec shows only in its status`,
      );
    }
  }

  private parts(): string {
    if (this.options.standalone) return "wakeline serve all";
    const other = this.options.pubsub ? "Google's Pub/Sub emulator" : "the Pub/Sub emulator in PUBSUB_EMULATOR_HOST";
    const pubsub = this.services.pubsub ? "an embedded Pub/Sub, which is for local work only" : other;
    return `the functions and forwarders, with ${pubsub}`;
  }

  /** Resolves when a control plane ends, or one of our processes cannot be started again. */
  crashed(): Promise<Error> {
    return Promise.race([this.services.crashed, ...(this.planes ? [this.planes.crashed] : [])]);
  }

  async stop(): Promise<void> {
    this.stopped = true;
    await this.services.stop();
    await this.planes?.stop();
  }
}
