import type { Command } from "commander";
import { configOption } from "../support/config.ts";
import { example } from "../support/options.ts";

export function addBuild(program: Command): void {
  program
    .command("build")
    .description("write the function archives and the forwarder's bundle, with a project's modules in")
    .addOption(configOption("the one in this folder"))
    .option("--out <folder>", "where to write them: Terraform's `bundles`", "dist/functions")
    .addHelpText(
      "after",
      example(
        "wakeline build",
        "docker build -f node_modules/wakeline/infra/Containerfile -t IMAGE dist/functions/forward",
      ),
    )
    .action(async (options) => (await import("./run.ts")).runBuild(options));
}
