import { randomBytes } from "node:crypto";
import type { Difference } from "../shared/adapters/memory/overlay-store.ts";
import { modules } from "../shared/controllers/index.ts";
import { describe, formatKey, type Live } from "../shared/core/objects/object.ts";
import { changedFields, type FieldChange } from "../shared/core/values/field-changes.ts";
import { compareText, formatPath, type Json, objectAt, stringify } from "../shared/core/values/json.ts";
import { formatYaml } from "../shared/core/values/yaml.ts";
import { Masker, unmarked } from "../shared/operations/diff/masking.ts";
import { preview } from "../shared/operations/diff/preview.ts";
import { intentOf } from "../shared/sdk/applied.ts";
import { readManifests } from "./files.ts";
import { connect, loadFleet, pickMember, type TargetOptions } from "./target.ts";
import { paint, plain, print, tell } from "./terminal.ts";

type Options = TargetOptions & { filename: string[]; recursive?: boolean; namespace?: string };

function visible(live: Live, confidential: boolean, masker: Masker): Json {
  const { apiVersion, kind, metadata, ...content } = intentOf(live);
  const masked = confidential ? objectAt(masker.all(content)) : content;
  return masker.secrets({ apiVersion, kind, metadata, ...masked });
}

const linesOf = (text: string): string[] => text.replace(/\n$/, "").split("\n");

/** Of a long text, such as a source, only the stretch that differs. */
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

/** Empty if nothing that a person wrote would change. */
function linesFor({ before, after, confidential }: Difference, masker: Masker): string[] {
  if (!after) return before ? [`delete ${describe(before)}`] : [];
  const next = visible(after, confidential, masker);
  if (!before) return [`create ${describe(after)}`, ...linesOf(formatYaml(next)).map((line) => `+   ${line}`)];
  const fields = changedFields(visible(before, confidential, masker), next).flatMap(fieldLines);
  return fields.length > 0 ? [`update ${describe(after)}`, ...fields] : [];
}

function show(line: string): void {
  const text = plain(unmarked(line));
  if (line.startsWith(" ")) print(text);
  else print(paint(line.startsWith("+") ? "green" : line.startsWith("-") ? "red" : "bold", text));
}

export async function runDiff(options: Options): Promise<void> {
  const input = await readManifests(options.filename, options.recursive);
  const fleet = loadFleet(options);
  const member = pickMember(fleet, options.cluster);
  const { differences, failures, warnings } = await preview(input, {
    modules,
    member,
    // Without a fleet file there is no revision that could be out of date.
    fleetRevision: options.fleet ? fleet.revision : Number.MAX_SAFE_INTEGER,
    store: connect(member),
    namespace: options.namespace ?? fleet.namespace,
    now: new Date(),
  });
  const masker = new Masker(randomBytes(32));
  const blocks = differences.map((difference) => linesFor(difference, masker)).filter((lines) => lines.length > 0);
  for (const lines of blocks.sort((left, right) => compareText(left[0] ?? "", right[0] ?? ""))) lines.forEach(show);
  for (const warning of warnings) tell(`warning: ${warning}`);
  for (const { key, failure } of failures) tell(`${formatKey(key)}: ${failure.reason}: ${failure.message}`);
  tell(`${member.name}: ${blocks.length} ${blocks.length === 1 ? "object" : "objects"} would change`);
  if (failures.length > 0) process.exitCode = 1;
}
