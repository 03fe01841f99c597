import { type Command, Option } from "commander";
import { configOption, foundConfig, useConfig } from "../support/config.ts";
import { collect, example, integerArgument, pubsubOption } from "../support/options.ts";

export function addDev(program: Command): void {
  const dev = program
    .command("dev")
    .description("run wakeline and real Kubernetes control planes on this machine, until interrupted")
    .addOption(
      new Option("--clusters <count>", "how many clusters to start").argParser(integerArgument(1, 20)).default(1),
    )
    .option("--dir <folder>", "where to write kubeconfig, fleet.yaml and the logs", ".wakeline")
    .addOption(
      new Option("--kubeconfig <file>", "use existing clusters, such as kind's, in place of new ones").conflicts(
        "clusters",
      ),
    )
    .option("--context <name>", "a context of --kubeconfig to use; may be repeated (default: the current one)", collect)
    .addOption(
      new Option("--registry [port]", "also run a registry with no login, for `push` and Sources")
        .preset("5000")
        .argParser(integerArgument(1, 65_535)),
    )
    .option(
      "--dial-out <cluster>",
      "a cluster that dials the hub, with no route from the functions to it; may be repeated",
      collect,
    )
    .option("--prometheus <url>", "the Prometheus of every cluster, for gates and the recommender")
    .addOption(pubsubOption())
    .addOption(new Option("--standalone", "run `serve all` in place of Pub/Sub and the functions").conflicts("pubsub"))
    .addOption(configOption("the one in this folder, if any"))
    .addHelpText(
      "after",
      example(
        "wakeline dev --clusters 2",
        "kubectl --kubeconfig .wakeline/kubeconfig apply -f examples/brokercell.yaml",
      ),
    )
    .action(async (options) => (await import("./run.ts")).runDev(options));
  dev
    .command("publish")
    .description("publish an event to a topic of the running emulator, for the fleet file's restartTriggers")
    .argument("<topic>", "the topic that the triggers name")
    .option("--data <text>", "the message's content", "{}")
    .option("--attribute <key=value>", "an attribute of the message; may be repeated", collect)
    .addHelpText("after", example("wakeline dev publish secret-events --attribute eventType=SECRET_VERSION_ADD"))
    .hook("preAction", () => useConfig(foundConfig(dev.opts().config)))
    .action(async (topic, options) => (await import("./publish.ts")).runPublish(topic, { ...dev.opts(), ...options }));
}
