import { type Command, Option } from "commander";
import { example, pubsubOption } from "../support/options.ts";

export function addDemo(program: Command): void {
  program
    .command("demo")
    .description("start the emulator, walk through the examples, and stop")
    .addOption(pubsubOption())
    .addOption(
      new Option("--standalone", "run it on `serve all`, with no Pub/Sub and no functions").conflicts("pubsub"),
    )
    .addHelpText("after", example("wakeline demo"))
    .action(async (options) => (await import("./run.ts")).runDemo(options));
}
