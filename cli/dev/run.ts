import type { LogEntry } from "../../infra/local/node-processes.ts";
import { parse } from "../../shared/core/values/validation.ts";
import { prometheusSchema } from "../../shared/sdk/prometheus-settings.ts";
import { foundConfig } from "../support/config.ts";
import { UsageError } from "../support/options.ts";
import { oneLine, paint, print, tell } from "../support/terminal.ts";
import { withEmulator } from "../support/with-emulator.ts";
import { startUi } from "../ui/run.ts";
import { followFleetFile } from "./fleet-file.ts";
import { followProject } from "./reload.ts";

type Options = {
  clusters: number;
  config?: string;
  dir: string;
  kubeconfig?: string;
  context?: string[];
  registry?: number;
  prometheus?: string;
  standalone?: boolean;
  dialOut?: string[];
  pubsub?: "embedded" | "google";
};

function show({ severity, message, time, ...fields }: LogEntry, process: string): void {
  if (message === "reconciled") {
    const { cluster, key, outcome, writes, durationMs, error } = fields;
    const line = oneLine(`${cluster} ${key} ${outcome} writes=${writes} ${durationMs}ms${error ? `: ${error}` : ""}`);
    print(paint(severity === "INFO" ? (writes === 0 ? "dim" : "green") : "red", line));
  } else if (severity !== "INFO") tell(`${process}: ${message} ${JSON.stringify(fields)}`);
}

export async function runDev({
  clusters,
  dir,
  kubeconfig,
  context,
  pubsub,
  standalone,
  registry,
  ...options
}: Options): Promise<void> {
  if (context && !kubeconfig) throw new UsageError("--context needs --kubeconfig");
  const prometheus =
    options.prometheus === undefined ? undefined : parse(prometheusSchema, { url: options.prometheus }, "--prometheus");
  const config = foundConfig(options.config);
  const followed = config === undefined ? undefined : await followProject(config);
  await withEmulator(
    {
      project: followed?.project,
      clusters,
      dir,
      pubsub,
      standalone,
      registryPort: registry,
      configure: (member) => (prometheus ? { ...member, prometheus } : member),
      dialOut: options.dialOut,
      existing: kubeconfig ? { kubeconfig, contexts: context } : undefined,
    },
    async (emulator) => {
      // Give the UI the administrator's kubeconfig, because the functions' account in the fleet file may not watch.
      const page = await startUi({ fleet: emulator.services.fleetFile, kubeconfig: emulator.kubeconfig });
      print(
        oneLine(
          `ready: ${emulator.names.join(", ")}; PAGE=${page} KUBECONFIG=${emulator.kubeconfig} WAKELINE_FLEET=${emulator.services.fleetFile}`,
        ),
      );
      emulator.services.on("log", show);
      followFleetFile(emulator.services);
      followed?.reloadOnSave(emulator.services);
      return new Promise(() => {});
    },
  );
  // Exit explicitly, since an interrupted start may still be waiting for something.
  process.exit(0);
}
