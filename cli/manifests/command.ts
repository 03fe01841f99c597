import { type Command, Option } from "commander";
import { addInstallOptions } from "../support/install-options.ts";
import { example, outputOption } from "../support/options.ts";

export function addManifests(program: Command): void {
  addInstallOptions(program.command("manifests"))
    .description("print what a cluster needs for its modules, ready for kubectl apply")
    .addOption(new Option("--only-webhooks", "print nothing but the webhook configurations").conflicts("webhooks"))
    .addOption(outputOption().default("yaml"))
    .addHelpText(
      "after",
      example(
        "wakeline manifests --cluster prod-1 --image example.com/wakeline-forwarder:0.1.0 | kubectl apply --server-side -f -",
        "wakeline manifests --standalone --image example.com/wakeline:0.1.0 | kubectl apply --server-side -f -",
      ),
    )
    .action(async (options) => (await import("./run.ts")).runManifests(options));
}
