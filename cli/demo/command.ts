import type { Command } from "commander";
import { example } from "../support/options.ts";

export function addDemo(program: Command): void {
  program
    .command("demo")
    .description("start the emulator, walk through the examples, and stop")
    .addHelpText("after", example("wakeline demo"))
    .action(async () => (await import("./run.ts")).runDemo());
}
