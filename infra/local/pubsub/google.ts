import { existsSync, realpathSync } from "node:fs";
import { delimiter, join } from "node:path";
import { InputError } from "../../../shared/core/values/errors.ts";
import { deferred } from "../../../shared/sdk/parallel.ts";
import { type Child, freePort, LOOPBACK, type Supervisor } from "../processes.ts";

const SCRIPT = "cloud-pubsub-emulator";

/**
 * Finds the emulator's script on the PATH or in the Cloud SDK. We avoid `gcloud` itself, which would contact Google.
 */
export function findGoogleEmulator(env: NodeJS.ProcessEnv): string | undefined {
  const onPath = (name: string): string[] =>
    (env.PATH ?? "")
      .split(delimiter)
      .map((folder) => join(folder, name))
      .filter(existsSync);
  const inSdks = onPath("gcloud").map((path) => join(realpathSync(path), "../../platform/pubsub-emulator/bin", SCRIPT));
  return [...onPath(SCRIPT), ...inSdks].find(existsSync);
}

/** Starts Google's Pub/Sub emulator on loopback. `address` is as `PUBSUB_EMULATOR_HOST` takes it. */
export async function startGoogleEmulator(
  supervisor: Supervisor,
  logFile: string,
): Promise<{ address: string; child: Child }> {
  const command = findGoogleEmulator(process.env);
  if (!command)
    throw new InputError(
      "Google's Pub/Sub emulator is not installed: add the Google Cloud CLI's component pubsub-emulator, and Java",
    );
  const port = await freePort();
  const ready = deferred();
  const child = supervisor.start({
    name: "Google's Pub/Sub emulator",
    command,
    args: [`--host=${LOOPBACK}`, `--port=${port}`],
    logFile,
    onLine: (line) => line.includes("Server started") && ready.resolve(),
  });
  await child.until(ready.promise);
  return { address: `${LOOPBACK}:${port}`, child };
}
