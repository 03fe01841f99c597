import type { Located } from "../../core/objects/documents.ts";
import { hasFluxOption } from "../../core/objects/foreign-options.ts";
import type { Manifest } from "../../core/objects/object.ts";
import { InputError } from "../../core/values/errors.ts";
import { at, entries, isObject, type Json } from "../../core/values/json.ts";
import { parseYaml } from "../../core/values/yaml.ts";
import { Fields } from "./fields.ts";

// A Kustomization substitutes its variables in everything that it applies, including Flux's own objects.

/** Matches Flux's `${NAME}`, `${NAME:=default}` and so on, but not the escaped form `$${NAME}`. */
export const VARIABLE = /(?<!\$)\$\{([A-Za-z_]\w*)(?:(:?[=-])([^}]*)|[^}?]*)\}/g;

export const substitutes = ({ located }: Fields): boolean => at(located.object, "spec", "postBuild") != null;

/** Parses a substituted value as YAML. Flux substitutes in unquoted YAML text, so `false` becomes a boolean. */
function asYaml(text: string): Json {
  try {
    return text.includes("\n")
      ? text
      : (parseYaml(`value: ${text}`, "a variable").map((map) => at(map, "value"))[0] ?? null);
  } catch (error) {
    if (error instanceof InputError) return text;
    throw error;
  }
}

/** The object as `parent` applies it. A variable whose value is in the cluster becomes a placeholder. */
export function filledBy(parent: Fields | undefined, located: Located): Fields {
  if (!parent || !substitutes(parent) || hasFluxOption(located.object, "substitute", "disabled"))
    return new Fields(located);
  const known = parent.object("postBuild.substitute");
  const hasOthers = at(parent.located.object, "spec", "postBuild", "substituteFrom") != null;
  const remarks: string[] = [];
  const textFor = (written: string, name: string, _: string, fallback?: string): string => {
    const given = at(known, name);
    if (given !== undefined && (fallback !== undefined || written === `\${${name}}`))
      return String(given) || (fallback ?? "");
    if (fallback !== undefined && !hasOthers) return fallback;
    remarks.push(`give ${name} a value in vars of the fleet file, in place of ${written}; it is filled in as text`);
    return `\${${name}?}`;
  };
  const fill = (value: Json): Json => {
    if (Array.isArray(value)) return value.map(fill);
    if (isObject(value)) return Object.fromEntries(entries(value).map(([key, item]) => [fillText(key), fill(item)]));
    if (typeof value !== "string") return value;
    return value.match(VARIABLE)?.[0] === value ? asYaml(fillText(value)) : fillText(value);
  };
  const fillText = (text: string): string => text.replace(VARIABLE, textFor).replaceAll("$${", "${");
  const fields = new Fields({ ...located, object: fill(located.object) as Manifest });
  for (const text of remarks) fields.remark(text, true);
  return fields;
}
