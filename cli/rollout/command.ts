import type { Command } from "commander";
import { example, fleetOption, outputOption } from "../support/options.ts";

const work = () => import("./run.ts");

export function addRollout(program: Command): void {
  const parent = program
    .command("rollout")
    .description("follow and steer a FleetRollout")
    .addHelpText("after", example("wakeline rollout status shop --watch"));
  const verb = (name: string, description: string, flags = ""): Command =>
    parent
      .command(name)
      .description(description)
      .argument("<name>", "the FleetRollout, in wakeline-system of the hub")
      .addOption(fleetOption())
      .addHelpText("after", example(`wakeline rollout ${name} shop${flags}`));
  verb("status", "draw the waves; for a deleted rollout, list what it left behind", " --watch")
    .addOption(outputOption().conflicts("watch"))
    .option("-w, --watch", "follow until it completes (exit 0), or halts or is rolled back (exit 1)")
    .action(async (name, options) => (await work()).showRollout(name, options));
  verb("promote", "let the next wave go: approve it, end a soak in progress, and override gates that hold it", " --all")
    .option("--all", "approve every remaining wave; their soaks still hold")
    .action(async (name, options) => (await work()).runPromote(name, options));
  verb("abort", "return to the last completed revision, without soaks").action(async (name, options) =>
    (await work()).runAbort(name, options),
  );
  verb("history", "list the kept revisions, with the commit or digest of each")
    .addOption(outputOption())
    .action(async (name, options) => (await work()).showHistory(name, options));
  verb("undo", "return to a kept revision, without waves or soaks, until the next edit", " --to 3 --wait")
    .option("--to <revision>", "its name or number (default: the last that completed before the one in force)")
    .option("--wait", "follow until every cluster is ready with it (exit 0), or that fails (exit 1)")
    .action(async (name, options) => (await work()).runUndo(name, options));
  verb("pause", "stop writing to clusters").action(async (name, options) =>
    (await work()).setPaused(name, true, options),
  );
  verb("resume", "end a pause").action(async (name, options) => (await work()).setPaused(name, false, options));
}
