import { type Command, Option } from "commander";
import { addKubectlOptions } from "../support/install-options.ts";
import {
  clusterOption,
  collect,
  example,
  fleetOption,
  namespaceOption,
  outputOption,
  selectorOption,
} from "../support/options.ts";

export function addRecommend(program: Command): void {
  addKubectlOptions(program.command("recommend"))
    .description("show each workload's requests beside what its last 8 days call for; it needs nothing installed")
    .addOption(namespaceOption())
    .addOption(selectorOption("only workloads with these labels"))
    .addOption(
      new Option("--prometheus <url>", "the cluster's Prometheus (default: the fleet file's)").env(
        "WAKELINE_PROMETHEUS",
      ),
    )
    .option("--prometheus-token-file <path>", "a file with its bearer token")
    .option("--prometheus-google-credentials", "send Google's application default credentials, for Managed Prometheus")
    .option("--prometheus-label <name=value>", "a label of this cluster's series; may be repeated", collect)
    .addOption(fleetOption())
    .addOption(clusterOption())
    .addOption(outputOption())
    .addHelpText("after", example("wakeline recommend -n shop --prometheus http://127.0.0.1:9090"))
    .action(async (options) => (await import("./run.ts")).runRecommend(options));
}
