import type { Command } from "commander";
import { example } from "../options.ts";

export function addDemo(program: Command): void {
  program
    .command("demo")
    .description("start the emulator, walk through the examples, and stop")
    .addHelpText("after", example("wakeline demo"))
    .action(async () => (await import("../demo/run.ts")).runDemo());
}
