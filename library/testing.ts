import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Emulator } from "../infra/local/emulator.ts";

export { type Simulated, type SimulateOptions, simulate, type TestCluster } from "../shared/operations/simulate.ts";

export type RunningEmulator = {
  /** `dev-1`, the hub, and so on. Each is also a context of the kubeconfig. */
  clusters: string[];
  /** The path of an administrator's kubeconfig. */
  kubeconfig: string;
  /** The path of the fleet file. */
  fleetFile: string;
  /** Ends every process, and removes the files. */
  stop(): Promise<void>;
};

type EmulatorOptions = {
  clusters?: number;
  /** The path of a `wakeline.config.ts`, whose modules run too. */
  config?: string;
};

/** Starts real control planes with wakeline running on them, for a test suite's setup. */
export async function startEmulator({ clusters = 1, config }: EmulatorOptions = {}): Promise<RunningEmulator> {
  const project =
    config === undefined ? undefined : await (await import("../infra/bundling/project.ts")).loadProject(config);
  const dir = await mkdtemp(join(tmpdir(), "wakeline-"));
  const emulator = new Emulator({ clusters, dir, project, progress: () => {} });
  try {
    await emulator.start();
  } catch (error) {
    // The folder stays, since the error points to its logs.
    await emulator.stop();
    throw error;
  }
  const stop = (): Promise<void> => emulator.stop().then(() => rm(dir, { recursive: true, force: true }));
  return { clusters: emulator.names, kubeconfig: emulator.kubeconfig, fleetFile: emulator.services.fleetFile, stop };
}
