import type { Command } from "commander";
import { clusterOption, example, fleetOption, outputOption } from "../support/options.ts";

export function addDoctor(program: Command): void {
  program
    .command("doctor")
    .description("check each cluster's installation from end to end, and say how to fix what fails")
    .addOption(fleetOption())
    .addOption(clusterOption())
    .option("--notify", "also send a trial to each receiver of notifications")
    .addOption(outputOption())
    .addHelpText("after", example("wakeline doctor --cluster prod-1"))
    .action(async (options) => (await import("./run.ts")).runDoctor(options));
}
