import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

/** A path in the installed package or the checkout, whether this code runs from source or from a bundle. */
export function packagePath(...steps: string[]): string {
  let folder = dirname(fileURLToPath(import.meta.url));
  while (!existsSync(join(folder, "examples")) && dirname(folder) !== folder) folder = dirname(folder);
  return join(folder, ...steps);
}
