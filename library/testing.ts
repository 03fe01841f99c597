import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Emulator } from "../infra/local/emulator.ts";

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

/** Starts real control planes with wakeline running on them, for a test suite's setup. */
export async function startEmulator({ clusters = 1 }: { clusters?: number } = {}): Promise<RunningEmulator> {
  const dir = await mkdtemp(join(tmpdir(), "wakeline-"));
  const emulator = new Emulator({ clusters, dir, progress: () => {} });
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
