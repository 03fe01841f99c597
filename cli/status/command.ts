import { type Command, Option } from "commander";
import { clusterOption, example, fleetOption, namespaceOption, outputOption } from "../support/options.ts";

export function addStatus(program: Command): void {
  program
    .command("status")
    .description("show every cluster, and every object that is not ready")
    .addOption(fleetOption())
    .addOption(clusterOption())
    .addOption(namespaceOption())
    .option("--all", "also show each application's revision and health in each cluster")
    .addOption(new Option("--check", "exit 1 if anything has failed, or a forwarder is silent").conflicts("watch"))
    .addOption(outputOption())
    .addOption(new Option("-w, --watch", "keep the view current until interrupted").conflicts("output"))
    .addHelpText("after", example("wakeline status --all", "wakeline status --check"))
    .action(async (options) => (await import("./run.ts")).runStatus(options));
}
