import { type Command, Option } from "commander";
import { clusterOption, example, fleetOption, namespaceOption, timeoutArgument } from "../support/options.ts";

export function addRefresh(program: Command): void {
  program
    .command("refresh")
    .description("have a Source look at its registry or repository now, and print the revision that is then in force")
    .argument("<name>", "the Source; by default in wakeline-system of the hub")
    .addOption(namespaceOption())
    .addOption(fleetOption())
    .addOption(clusterOption())
    .addOption(new Option("--timeout <duration>", "how long to wait").argParser(timeoutArgument).default(180_000, "3m"))
    .addHelpText("after", example("wakeline refresh shop"))
    .action(async (name, options) => (await import("./run.ts")).runRefresh(name, options));
}
