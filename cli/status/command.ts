import { type Command, Option } from "commander";
import { clusterOption, example, fleetOption, namespaceOption, outputOption } from "../support/options.ts";

export function addStatus(program: Command): void {
  program
    .command("status")
    .description("show every cluster, and every object that is not ready")
    .addOption(fleetOption())
    .addOption(clusterOption())
    .addOption(namespaceOption())
    .addOption(outputOption())
    .addOption(new Option("-w, --watch", "keep the view current until interrupted").conflicts("output"))
    .addHelpText("after", example("wakeline status --watch"))
    .action(async (options) => (await import("./run.ts")).runStatus(options));
}
