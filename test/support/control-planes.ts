import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { findBinaries } from "../../infra/local/binaries.ts";
import { ControlPlanes } from "../../infra/local/control-planes.ts";

/** Starts the control planes that all cluster tests share. `TEST_CLUSTERS=1` is quicker for files that need only one. */
export default async function setup(project) {
  const binaries = await findBinaries(process.env, console.error);
  const dir = await mkdtemp(join(tmpdir(), "wakeline-test-"));
  const names = Array.from({ length: Number(process.env.TEST_CLUSTERS ?? 3) }, (_, index) => `dev-${index + 1}`);
  const planes = new ControlPlanes({ names, dir, binaries });
  const stop = () => planes.stop().then(() => rm(dir, { recursive: true, force: true }));
  await planes.start().catch(async (error) => {
    await planes.stop();
    throw error;
  });
  project.provide("kubeconfig", planes.kubeconfig);
  project.provide("binaries", binaries);
  return stop;
}
