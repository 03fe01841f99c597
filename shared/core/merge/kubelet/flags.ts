import { InputError, messageOf } from "../../values/errors.ts";
import { isObject, type Json } from "../../values/json.ts";
import type { Layer } from "../layers.ts";
import { nested } from "./defaults.ts";
import { FLAGS } from "./flag-table.ts";
import { boolean } from "./flag-values.ts";

function split(argument: string): { name: string; text?: string } {
  const [, name, text] = /^--([^=]+)(?:=(.*))?$/s.exec(argument) ?? /^-(v)(?:=?(.+))?$/s.exec(argument) ?? [];
  if (name !== undefined) return { name: name.replaceAll("_", "-"), text };
  throw new InputError(
    /^-./.test(argument) ? `unknown shorthand flag: '${argument[1]}' in ${argument}` : `unknown command ${argument}`,
  );
}

/** The kubelet's command line as layers, to go after all files. */
export function flagLayers(args: readonly string[]): Layer[] {
  const given = new Map<string, Json>();
  const layers: Layer[] = [];
  const rest = [...args];
  for (let argument = rest.shift(); argument !== undefined; argument = rest.shift()) {
    const { name, text: attached } = split(argument);
    const flag = FLAGS.get(name);
    if (!flag) throw new InputError(`unknown flag: --${name}`);
    const text = attached ?? (flag.read === boolean ? "true" : rest.shift());
    if (text === undefined) throw new InputError(`flag needs an argument: --${name}`);
    let value: Json;
    try {
      value = flag.read(text, given.get(name));
    } catch (cause) {
      const shown = name === "v" ? "-v, --v" : `--${name}`;
      throw new InputError(`invalid argument ${JSON.stringify(text)} for "${shown}" flag: ${messageOf(cause)}`, {
        cause,
      });
    }
    // A map flag replaces the map from the files. Only `--feature-gates` is merged with it.
    const discards = isObject(value) && !given.has(name) && name !== "feature-gates";
    given.set(name, value);
    if (!flag.path) continue;
    if (discards) layers.push({ name: `--${name}`, patch: nested(flag.path, null) });
    layers.push({ name: `--${name}`, patch: nested(flag.path, value) });
  }
  return layers;
}
