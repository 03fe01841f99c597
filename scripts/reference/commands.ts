import { Command } from "commander";
import { commandGroups } from "../../cli/commands.ts";
import { addConfigOptions } from "../../cli/support/config.ts";
import { contents, page } from "./markdown.ts";

function helpOf(command: Command): string {
  let help = "";
  const writeOut = (text: string): void => {
    help += text;
  };
  command.configureOutput({ writeOut, getOutHelpWidth: () => 120, getOutHasColors: () => false });
  command.helpOption(false).outputHelp();
  return help.trim();
}

function sections(command: Command, parent: string): string[] {
  const name = `${parent} ${command.name()}`;
  const below = command.commands.flatMap((child) => sections(child, name));
  const isOnlyAGroup = below.length > 0 && command.options.length === 0;
  return [`## ${name}`, ...(isOnlyAGroup ? [] : [`\`\`\`text\n${helpOf(command)}\n\`\`\``]), ...below];
}

export function commandsPage(): string {
  const program = new Command("wakeline");
  for (const add of Object.values(commandGroups).flat()) add(program);
  addConfigOptions(program);
  return page(
    "Commands",
    "A command exits 0 for success, 1 for a refused input or a failure, and 2 for a wrong call. `WAKELINE_DEBUG=1` adds stack traces.",
    contents(program.commands.map((command) => `wakeline ${command.name()}`)),
    ...program.commands.flatMap((command) => sections(command, "wakeline")),
  );
}
