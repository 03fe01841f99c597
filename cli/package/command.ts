import type { Command } from "commander";
import { example, filesOption, namespaceOption, outputOption, recursiveOption } from "../support/options.ts";

export function addPackage(program: Command): void {
  const stackExample = "helm template shop ./chart | wakeline package stack shop -n shop -f - > shop.yaml";
  const connectorExample = "wakeline package configconnector operator/channels | kubectl apply --server-side -f -";
  const parent = program
    .command("package")
    .description("turn manifests into objects that fit in a cluster")
    .addHelpText("after", example(stackExample, connectorExample));
  parent
    .command("stack")
    .description("print a Stack and its sources, split and compressed, with Secrets in a Secret")
    .argument("<name>", "the Stack's name")
    .addOption(filesOption())
    .addOption(recursiveOption())
    .addOption(namespaceOption())
    .addOption(outputOption().default("yaml"))
    .option("--service-account <name>", "the account that the Stack acts as, for add-ons")
    .option("--adopt", "take over the objects that exist, as after Helm or kubectl")
    .addHelpText("after", example(stackExample))
    .action(async (name, options) => (await import("./run.ts")).runPackageStack(name, options));
  parent
    .command("configconnector")
    .description("print the ConfigMaps that hold a release of Config Connector")
    .argument("<dir>", "a release's folder, which has crds.yaml, or a channels folder, which has stable")
    .addOption(outputOption().default("yaml"))
    .addHelpText("after", example(connectorExample))
    .action(async (dir, options) => (await import("./run.ts")).runPackageConfigConnector(dir, options));
}
