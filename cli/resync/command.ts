import type { Command } from "commander";
import { clusterOption, example, fleetOption } from "../support/options.ts";

export function addResync(program: Command): void {
  program
    .command("resync")
    .description("have every object looked at again, as after an edit of the fleet file")
    .addOption(fleetOption())
    .addOption(clusterOption())
    .addHelpText("after", example("wakeline resync --cluster prod-1"))
    .action(async (options) => (await import("./run.ts")).runResync(options));
}
