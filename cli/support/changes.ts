import type { FieldChange } from "../../shared/core/values/field-changes.ts";
import { formatPath, type Json, stringify } from "../../shared/core/values/json.ts";
import { formatYaml } from "../../shared/core/values/yaml.ts";
import type { ObjectChange } from "../../shared/operations/diff/changes.ts";
import { unmarked } from "../../shared/operations/diff/masking.ts";
import { paint, plain, print } from "./terminal.ts";

const linesOf = (text: string): string[] => text.replace(/\n$/, "").split("\n");

/** Diffs a long text, showing only the lines between the common start and the common end. */
function changedLines(before: string, after: string): string[] {
  const [old, next] = [linesOf(before), linesOf(after)];
  const shorter = Math.min(old.length, next.length);
  let [head, tail] = [0, 0];
  while (head < shorter && old[head] === next[head]) head++;
  while (head + tail < shorter && old.at(-1 - tail) === next.at(-1 - tail)) tail++;
  const middle = (lines: string[], sign: string): string[] =>
    lines.slice(head, lines.length - tail).map((line) => `${sign}     ${line}`);
  return [`      (from line ${head + 1})`, ...middle(old, "-"), ...middle(next, "+")];
}

function fieldLines({ path, before, after }: FieldChange): string[] {
  if (typeof before === "string" && typeof after === "string" && (before + after).includes("\n"))
    return [`    ${formatPath(path)}:`, ...changedLines(before, after)];
  const side = (sign: string, value: Json | undefined): string[] =>
    value === undefined ? [] : [`${sign}   ${formatPath(path)}: ${stringify(value)}`];
  return [...side("-", before), ...side("+", after)];
}

function linesFor(change: ObjectChange): string[] {
  if (change.action === "create") return linesOf(formatYaml(change.content)).map((line) => `+   ${line}`);
  return change.action === "delete" ? [] : change.fields.flatMap(fieldLines);
}

function show(line: string): void {
  const text = plain(unmarked(line));
  if (line.startsWith(" ")) print(text);
  else print(paint(line.startsWith("+") ? "green" : line.startsWith("-") ? "red" : "bold", text));
}

export function printChanges(changes: readonly ObjectChange[]): void {
  const heading = (change: ObjectChange): string =>
    `${change.action} ${change.object}${change.action === "replace" ? `: ${change.loses} will be deleted, and made again` : ""}`;
  for (const change of changes)
    [heading(change), ...linesFor(change), ...(change.consumers ?? []).map((line) => `    ${line}`)].forEach(show);
}
