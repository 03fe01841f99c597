import { type Command, Option } from "commander";
import { clusterOption, example, fleetOption, namespaceOption, outputOption } from "../options.ts";

// The commands that join clusters to the fleet and look after them.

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
    .action(async (options) => (await import("../manifests.ts")).runManifests(options));
}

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
    .action(async (options) => (await import("../status.ts")).runStatus(options));
}

export function addDoctor(program: Command): void {
  program
    .command("doctor")
    .description("check each cluster's installation from end to end, and say how to mend what fails")
    .addOption(fleetOption())
    .addOption(clusterOption())
    .addOption(outputOption())
    .addHelpText("after", example("wakeline doctor --cluster prod-1"))
    .action(async (options) => (await import("../doctor/run.ts")).runDoctor(options));
}

export function addResync(program: Command): void {
  program
    .command("resync")
    .description("have every object looked at again, as after an edit of the fleet file")
    .addOption(fleetOption())
    .addOption(clusterOption())
    .addHelpText("after", example("wakeline resync --cluster prod-1"))
    .action(async (options) => (await import("../resync.ts")).runResync(options));
}
