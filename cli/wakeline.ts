#!/usr/bin/env node
import { Command, CommanderError } from "commander";
import metadata from "../package.json" with { type: "json" };
import { messageOf } from "../shared/core/values/errors.ts";
import { commandGroups } from "./commands.ts";
import { addConfigOptions } from "./support/config.ts";
import { UsageError } from "./support/options.ts";
import { tell } from "./support/terminal.ts";

const program = new Command("wakeline")
  .description(metadata.description)
  .version(metadata.version)
  .exitOverride()
  .showHelpAfterError("Add --help for usage.");
for (const [heading, commands] of Object.entries(commandGroups)) {
  program.commandsGroup(heading);
  for (const add of commands) add(program);
}
program.commandsGroup("Other Commands:").helpCommand(true);
addConfigOptions(program);

// A closed pipe, as in `wakeline render | head`, is not a failure.
process.stdout.on("error", (error: NodeJS.ErrnoException) => process.exit(error.code === "EPIPE" ? 0 : 1));

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : 2;
  else {
    tell(`error: ${process.env.WAKELINE_DEBUG && error instanceof Error ? error.stack : messageOf(error)}`);
    process.exitCode = error instanceof UsageError ? 2 : 1;
  }
}
