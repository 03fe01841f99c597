import { existsSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { PART_FILES } from "../../shared/controllers/config-connector/names.ts";
import type { Manifest } from "../../shared/core/objects/object.ts";
import { InputError } from "../../shared/core/values/errors.ts";
import { parse } from "../../shared/core/values/validation.ts";
import { parseYaml } from "../../shared/core/values/yaml.ts";
import { packageConnectorPart, packageStack } from "../../shared/operations/package.ts";
import { readManifests, readText } from "../support/files.ts";
import { type Format, printObjects, tell } from "../support/terminal.ts";

type StackOptions = {
  filename: string[];
  recursive?: boolean;
  namespace?: string;
  serviceAccount?: string;
  adopt?: boolean;
  output: Format;
};

export async function runPackageStack(name: string, options: StackOptions): Promise<void> {
  const objects = (await readManifests(options.filename, options.recursive)).map(({ object }) => object);
  if (objects.length === 0) throw new InputError(`${options.filename.join(", ")}: there is no object to package`);
  printObjects(packageStack(name, objects, options), options.output);
}

const channelSchema = z.object({
  manifests: z.tuple([z.object({ version: z.string().regex(/^\w[\w.+-]*$/) })], z.unknown()),
});

async function releaseFolder(dir: string): Promise<string> {
  const channel = join(dir, "stable");
  if (!existsSync(channel)) return dir;
  const [{ version }] = parse(channelSchema, parseYaml(await readText(channel), channel)[0], channel).manifests;
  return join(dir, "packages", "configconnector", version);
}

export async function runPackageConfigConnector(dir: string, { output }: { output: Format }): Promise<void> {
  const release = await releaseFolder(dir);
  const bundles: Manifest[] = [];
  for (const [part, file] of Object.entries(PART_FILES)) {
    const path = join(release, file);
    if (part !== "crds" && !existsSync(path)) {
      tell(`warning: ${path} is missing, so the package has no part ${part}`);
      continue;
    }
    const objects = (await readManifests([path])).map(({ object }) => object);
    if (objects.length === 0) throw new InputError(`${path}: there is no object to package`);
    bundles.push(...packageConnectorPart(part, objects));
  }
  printObjects(bundles, output);
}
