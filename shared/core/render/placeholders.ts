import { entries, isObject, type Json, type Path } from "../values/json.ts";

export const VARIABLE_NAME = /^[A-Za-z_][A-Za-z0-9_]*$/;

const PLACEHOLDER = /\$(\$?)\{([A-Za-z_][A-Za-z0-9_]*)\?\}/g;

/** A regular expression that matches the text with any values in its placeholders. */
export function patternOf(text: string): RegExp {
  const parts = text.split(/\$\{[A-Za-z_]\w*\?\}/).map((part) => part.replace(/[^\w/]/g, "\\$&"));
  return new RegExp(`^${parts.join(".*")}$`);
}

export type Variables = ReadonlyMap<string, string>;
export type TemplateProblem = { path: Path; message: string };

/**
 * Replaces `${NAME?}` in the strings and keys of parsed data, so a value can never add structure. `$${NAME?}` gives the
 * placeholder itself. One without a value stays as written and is listed in `problems`.
 */
export function substitute<T extends Json>(
  value: T,
  variables: Variables,
  { confidential = false, onGrowth }: { confidential?: boolean; onGrowth?: (bytes: number) => void } = {},
): { value: T; problems: TemplateProblem[] } {
  const problems: TemplateProblem[] = [];
  const fill = (text: string, path: () => Path): string =>
    text.replace(PLACEHOLDER, (written, escaped: string, name: string) => {
      if (escaped) return written.slice(1);
      if (!variables.has(name))
        problems.push({
          path: path(),
          message: `${confidential ? "a variable" : `the variable ${name}`} has no value`,
        });
      const text = variables.get(name) ?? written;
      onGrowth?.(text.length);
      return text;
    });
  const visit = (item: Json, path: () => Path): Json => {
    if (typeof item === "string") return fill(item, path);
    if (Array.isArray(item)) return item.map((member, index) => visit(member, () => [...path(), index]));
    if (!isObject(item)) return item;
    const members = new Map<string, Json>();
    for (const [written, member] of entries(item)) {
      const inner = (): Path => [...path(), written];
      const key = fill(written, inner);
      if (members.has(key)) problems.push({ path: inner(), message: "two keys are the same after substitution" });
      members.set(key, visit(member, inner));
    }
    return Object.fromEntries(members);
  };
  return { value: visit(value, () => []) as T, problems };
}
