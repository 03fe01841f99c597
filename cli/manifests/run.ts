import { type InstallOptions, installationOf } from "../support/installation.ts";
import { type Format, printObjects } from "../support/terminal.ts";

export async function runManifests(options: InstallOptions & { output: Format }): Promise<void> {
  printObjects((await installationOf(options)).objects, options.output);
}
