import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { mergeKubelet } from "../../shared/core/merge/kubelet/merge.ts";
import {
  explainLayers,
  type Layer,
  type LayerFile,
  mergeGeneric,
  type Setting,
} from "../../shared/core/merge/layers.ts";
import { formatPath, stringify } from "../../shared/core/values/json.ts";
import { readText, unreadable } from "../support/files.ts";
import { UsageError } from "../support/options.ts";
import { type Format, print, printData, table, tell } from "../support/terminal.ts";

type Options = {
  config?: string;
  configDir?: string;
  type: "kubelet" | "generic";
  output?: Format;
  explain?: boolean;
  pin?: boolean;
};

const ENDINGS = { kubelet: [".conf"], generic: [".conf", ".yaml", ".yml", ".json"] };

/** Lists files depth first, in byte order of their names. Symbolic links to folders are not followed. */
async function walk(folder: string): Promise<string[]> {
  const entries = await readdir(folder, { withFileTypes: true }).catch((cause) =>
    Promise.reject(unreadable(folder, cause)),
  );
  const paths: string[] = [];
  for (const entry of entries.sort((left, right) => Buffer.compare(Buffer.from(left.name), Buffer.from(right.name)))) {
    const path = join(folder, entry.name);
    paths.push(...(entry.isDirectory() ? await walk(path) : [path]));
  }
  return paths;
}

const readSource = async (name: string): Promise<LayerFile> => ({ name, text: await readText(name) });

async function readDropIns(folder: string, endings: string[]): Promise<LayerFile[]> {
  const sources: LayerFile[] = [];
  for (const path of await walk(folder)) {
    if (endings.some((ending) => path.endsWith(ending))) sources.push(await readSource(path));
    else tell(`warning: skipped ${path}: its name does not end in ${endings.join(" or ")}`);
  }
  return sources;
}

function explain(layers: Layer[], output: Format | undefined): void {
  const origins = explainLayers(layers).map(({ path, value, layer, overrode }) => ({
    field: formatPath(path),
    value,
    layer,
    overrode,
  }));
  const shown = ({ value }: Pick<Setting, "value">): string => (value === null ? "(removed)" : stringify(value));
  const rows = origins.map((origin) => [
    origin.field,
    shown(origin),
    origin.layer,
    origin.overrode.map((old) => `${shown(old)} (${old.layer})`).join(", "),
  ]);
  if (output) printData(origins, output);
  else print(table([["FIELD", "VALUE", "SET BY", "OVERRODE"], ...rows]));
}

export async function runMerge(flags: string[], options: Options): Promise<void> {
  if (options.type === "generic" && flags.length > 0) throw new UsageError("flags need --type kubelet");
  if (options.type === "generic" && options.pin) throw new UsageError("--pin needs --type kubelet");
  const base = options.config === undefined ? undefined : await readSource(options.config);
  const dropIns = options.configDir === undefined ? [] : await readDropIns(options.configDir, ENDINGS[options.type]);
  const { document, layers, warnings } =
    options.type === "kubelet"
      ? mergeKubelet(base, dropIns, flags, { pin: options.pin, hasFolder: options.configDir !== undefined })
      : mergeGeneric(base, dropIns);
  for (const warning of warnings) tell(`warning: ${warning}`);
  if (options.explain) explain(layers, options.output);
  else printData(document, options.output ?? "yaml");
}
