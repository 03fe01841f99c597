import { existsSync } from "node:fs";
import { type Command, Option } from "commander";

export const CONFIG_FILE = "wakeline.config.ts";

export const configOption = (byDefault?: string): Option =>
  new Option(
    "--config <file>",
    `a ${CONFIG_FILE}, whose code is run, for a project's own modules${byDefault ? ` (default: ${byDefault})` : ""}`,
  );

/**
 * Finds a config in the working folder. Only `dev` and `build` may use this: other commands may be run in an untrusted
 * folder, and must not execute its code.
 */
export const foundConfig = (named: string | undefined): string | undefined =>
  named ?? (existsSync(CONFIG_FILE) ? CONFIG_FILE : undefined);

export async function useConfig(config: string | undefined): Promise<void> {
  if (config === undefined) return;
  const { loadProject } = await import("../../infra/bundling/project.ts");
  const { useProjectModules } = await import("../../shared/controllers/index.ts");
  useProjectModules((await loadProject(config)).modules);
}

/** A fleet file may name a project's modules, so every command that reads one takes `--config`. */
export function addConfigOptions(command: Command): void {
  command.commands.forEach(addConfigOptions);
  if (!command.options.some(({ long }) => long === "--fleet")) return;
  command.addOption(configOption()).hook("preAction", () => useConfig(command.opts().config));
}
