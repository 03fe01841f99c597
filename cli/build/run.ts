import { buildProject, loadProject } from "../../infra/bundling/project.ts";
import { InputError } from "../../shared/core/values/errors.ts";
import { CONFIG_FILE, foundConfig } from "../support/config.ts";
import { oneLine, print, tell } from "../support/terminal.ts";

export async function runBuild(options: { config?: string; out: string }): Promise<void> {
  const config = foundConfig(options.config);
  if (config === undefined)
    throw new InputError(`this folder has no ${CONFIG_FILE}: name one with --config, or start with \`wakeline init\``);
  const project = await loadProject(config);
  tell(`bundling wakeline with ${project.modules.map(({ name }) => name).join(", ") || "no module of the project"}`);
  for (const path of await buildProject(project, options.out, { archives: true })) print(oneLine(path));
}
