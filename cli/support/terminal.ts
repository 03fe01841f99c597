import { stripVTControlCharacters, styleText } from "node:util";
import type { Manifest } from "../../shared/core/objects/object.ts";
import { type Json, stringify } from "../../shared/core/values/json.ts";
import { formatYaml, formatYamlStream } from "../../shared/core/values/yaml.ts";

export type Format = "json" | "yaml";
export type Colour = "green" | "yellow" | "red" | "dim" | "bold";

/** Escapes control characters. Names and messages come from clusters and files, and must not control the terminal. */
export function plain(text: string): string {
  return text.replace(
    /[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu,
    (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

export function oneLine(text: string): string {
  return plain(text).replace(/\s*[\n\t]\s*/g, " ");
}

export function paint(colour: Colour, text: string): string {
  return process.stdout.isTTY && !process.env.NO_COLOR ? styleText(colour, text, { validateStream: false }) : text;
}

/** Prints a line of the result to standard output. The caller must have passed untrusted text through `plain`. */
export function print(line: string): void {
  process.stdout.write(`${line}\n`);
}

/** Prints progress, warnings and errors to standard error. */
export function tell(line: string): void {
  process.stderr.write(`${plain(line)}\n`);
}

export function printData(value: Json, format: Format): void {
  process.stdout.write(format === "json" ? `${stringify(value, 2)}\n` : formatYaml(value));
}

/** In a form that `kubectl apply -f -` takes. */
export function printObjects(items: Manifest[], format: Format): void {
  if (format === "json") printData({ apiVersion: "v1", kind: "List", items }, format);
  else process.stdout.write(formatYamlStream(items));
}

/** Columns as kubectl prints them. */
export function table(rows: string[][]): string {
  const cells = rows.map((row) => row.map(oneLine));
  const widths = (cells[0] ?? []).map((_, column) =>
    cells.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), 0),
  );
  return cells
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join("   ")
        .trimEnd(),
    )
    .join("\n");
}

/** How often a command that follows something reads it again. */
export const POLL_MS = 500;

/** Shows a view that changes: redrawn in place on a terminal, and printed once per change elsewhere. */
export function liveView(): (text: string) => void {
  let shown = "";
  return (text) => {
    if (text === shown) return;
    if (shown && process.stdout.isTTY) {
      const rowsOf = (line: string): number =>
        Math.max(1, Math.ceil(stripVTControlCharacters(line).length / process.stdout.columns));
      process.stdout.moveCursor(0, -shown.split("\n").reduce((rows, line) => rows + rowsOf(line), 0));
      process.stdout.clearScreenDown();
    } else if (shown) print("");
    shown = text;
    print(text);
  };
}

/** Prints only the lines that changed. In a CI log, repeating the whole view would bury the change. */
export function changedLines(): (text: string) => void {
  let shown = new Set<string>();
  return (text) => {
    const lines = text.split("\n");
    for (const line of lines) if (!shown.has(line)) print(line);
    shown = new Set(lines);
  };
}
