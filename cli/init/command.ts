import type { Command } from "commander";
import { example } from "../support/options.ts";

export function addInit(program: Command): void {
  program
    .command("init")
    .description("start a project with a controller of your own, an example and a test")
    .argument("<dir>", "its folder, which is made if need be")
    .addHelpText("after", example("wakeline init websites"))
    .action(async (dir) => (await import("./run.ts")).runInit(dir));
}
