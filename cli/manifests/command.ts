import { type Command, Option } from "commander";
import { clusterOption, example, fleetOption, outputOption } from "../support/options.ts";

export function addManifests(program: Command): void {
  program
    .command("manifests")
    .description("print what a cluster needs for its modules, ready for kubectl apply")
    .addOption(fleetOption())
    .addOption(clusterOption().makeOptionMandatory())
    .option("--image <image>", "the forwarder's image; needed unless --only-webhooks is given")
    .option("--project <id>", "the Google Cloud project (default: cloud.project in the fleet file)")
    .option("--admit-url <url>", "where admit is served (default: cloud.admitUrl in the fleet file)")
    .option("--ca-file <file>", "the CA of admit's certificate, if no public root signed it")
    .option("--no-crds", "leave out all CRDs")
    .option("--no-upstream-crds", "leave out only the CRDs of upstream's kinds, where upstream's own are installed")
    .option("--no-webhooks", "leave out the webhook configurations, whose URL is secret")
    .addOption(new Option("--only-webhooks", "print nothing but the webhook configurations").conflicts("webhooks"))
    .addOption(outputOption().default("yaml"))
    .addHelpText(
      "after",
      example(
        "wakeline manifests --cluster prod-1 --image example.com/wakeline-forwarder:0.1.0 | kubectl apply --server-side -f -",
      ),
    )
    .action(async (options) => (await import("./run.ts")).runManifests(options));
}
