import type { Command } from "commander";
import { clusterOption, example, fleetOption, integerArgument } from "../support/options.ts";

export function addUi(program: Command): void {
  program
    .command("ui")
    .description("show the fleet on a web page, served on this machine only")
    .addOption(fleetOption())
    .addOption(clusterOption())
    .option(
      "--port <number>",
      "the port on 127.0.0.1; 0 takes any (default: 7373, or any if that is taken)",
      integerArgument(0, 65_535),
    )
    .option("--no-open", "print the address, and open no browser")
    .addHelpText("after", example("wakeline ui --fleet fleet.yaml"))
    .action(async (options) => (await import("./run.ts")).runUi(options));
}
