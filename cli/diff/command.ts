import type { Command } from "commander";
import {
  clusterOption,
  example,
  filesOption,
  fleetOption,
  namespaceOption,
  recursiveOption,
} from "../support/options.ts";

export function addDiff(program: Command): void {
  program
    .command("diff")
    .description(
      "show what applying the given objects would change in a cluster, or a rollout in each of its clusters, with Secrets masked",
    )
    .addOption(filesOption())
    .addOption(recursiveOption())
    .addOption(namespaceOption())
    .addOption(fleetOption())
    .addOption(clusterOption())
    .addHelpText(
      "after",
      example("wakeline diff -f examples/stack.yaml --cluster dev-1", "wakeline diff -f examples/fleet/rollout.yaml"),
    )
    .action(async (options) => (await import("./run.ts")).runDiff(options));
}
