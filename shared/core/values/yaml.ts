import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";
import { dump, type LoadOptions, loadAll, YAMLException } from "js-yaml";
import type { Allowance } from "./allowance.ts";
import { InputError } from "./errors.ts";
import { isObject, type Json, type Path } from "./json.ts";
import { KUBERNETES_SCHEMA, PRINTING_SCHEMA } from "./yaml-schema.ts";

const YAML_LIMITS = { depth: 200, aliasedValues: 1_000_000 };

export type YamlOptions = {
  /** kubectl lets the last of two equal keys win, and so does the default. */
  duplicateKeys?: "last-wins" | "refuse";
  /** The text is a Secret's, so an error gives its line and nothing that the parser read. */
  confidential?: boolean;
  /** The budget that is charged for each value, and for text that aliases repeat. */
  allowance?: Allowance;
};

/** Text from a file's bytes. PowerShell writes UTF-16, which a byte-order mark announces. */
export function decodeText(bytes: Uint8Array, source: string): string {
  const encoding = getBOMEncoding(bytes) ?? "utf-8";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch (cause) {
    throw new InputError(`${source}: not valid ${encoding.toUpperCase()} text; save it as UTF-8`, { cause });
  }
}

function load(text: string, options: YamlOptions, listener?: LoadOptions["listener"]): unknown[] {
  const limits = { maxDepth: YAML_LIMITS.depth, maxTotalMergeKeys: YAML_LIMITS.aliasedValues };
  return loadAll(text, null, {
    ...limits,
    schema: KUBERNETES_SCHEMA,
    json: options.duplicateKeys !== "refuse",
    listener,
  });
}

/** Copies aliased parts, so that the result is a tree and its size is bounded. */
function expand(documents: unknown[], text: string, source: string, allowance?: Allowance): Json[] {
  const place = (): string => source;
  let paidText = text.length;
  let budget = text.length + YAML_LIMITS.aliasedValues;
  let textBudget = text.length + 64 * YAML_LIMITS.aliasedValues;
  const copy = (value: unknown, depth: number): Json => {
    const length = typeof value === "string" ? value.length : isObject(value) ? Object.keys(value).join("").length : 0;
    textBudget -= length;
    allowance?.spend({ values: 1, bytes: Math.max(length - paidText, 0) }, place);
    paidText = Math.max(paidText - length, 0);
    if (--budget < 0 || textBudget < 0) {
      throw new InputError(`${source}: aliases expand past the limit of ${YAML_LIMITS.aliasedValues} values or 64 MB`);
    }
    if (depth > YAML_LIMITS.depth) throw new InputError(`${source}: nesting is limited to ${YAML_LIMITS.depth} levels`);
    if (Array.isArray(value)) return value.map((item) => copy(item, depth + 1));
    if (isObject(value))
      return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, copy(item, depth + 1)]));
    if (typeof value === "number" && !Number.isFinite(value)) {
      throw new InputError(`${source}: .inf and .nan have no JSON form; quote the value`);
    }
    return (value ?? null) as Json;
  };
  return documents.map((document) => copy(document, 0));
}

/** The cause of a parse error. The library's own message is not used, because it quotes text that may be secret. */
function causeOf({ reason, mark }: YAMLException): string {
  if (reason !== "duplicated mapping key")
    return reason.replace(/(unidentified alias|unknown tag|undeclared tag handle) .*/s, "$1");
  const [, quoted, bare] =
    /^\s*(?:["']([^"'\n]*)|(.*?)\s*:(?:\s|$))/.exec(mark.buffer.slice(mark.position, mark.position + 300)) ?? [];
  return `key "${quoted ?? bare ?? ""}" already set in map`;
}

/** A hint about damage from pasting out of a web page. The parser would report it on a later line, and unclearly. */
function pasteHint(text: string, failedLine: number): string {
  const lines = text.split("\n", failedLine + 1);
  const spaced = lines.findIndex((line) => /^[ -]*([\w./-]+:)?\u00a0/.test(line));
  if (spaced >= 0) return `; line ${spaced + 1} has a no-break space where a plain one belongs`;
  return lines[0]?.startsWith("```") ? "; remove the Markdown fence" : "";
}

/** The parser opens a node for each key and each value, and may open either twice. */
const NODES_PER_VALUE = 4;

/** Stops the parser as soon as it has built more nodes than the allowance permits. */
function nodeCounter(allowance: Allowance, source: string): LoadOptions["listener"] {
  let nodes = 0;
  return (event) => {
    if (event === "open" && ++nodes > NODES_PER_VALUE * (allowance.valuesLeft + 1))
      allowance.spend({ values: nodes }, () => source);
  };
}

/** Every document of a YAML or JSON stream, read as kubectl reads it. An empty document is `null`. */
export function parseYaml(text: string, source: string, options: YamlOptions = {}): Json[] {
  try {
    const { allowance } = options;
    return expand(load(text, options, allowance && nodeCounter(allowance, source)), text, source, allowance);
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const line = (error.mark?.line ?? 0) + 1;
    const cause = options.confidential ? "not valid YAML; a value may need quotes" : causeOf(error);
    throw new InputError(`${source}:${line}: ${cause}${pasteHint(text, line)}`);
  }
}

type Node = { line: number; value?: unknown; children: Node[] };

function child(node: Node, step: string | number): { line: number; node: Node } | undefined {
  // The parser opens a node twice when it first tries it as a mapping's key.
  const [only] = node.children;
  if (only && node.children.length === 1 && only.value === node.value) return child(only, step);
  if (Array.isArray(node.value)) {
    const item = node.children[Number(step)];
    return item && { line: item.children[0]?.line ?? item.line, node: item };
  }
  const index = node.children.findLastIndex(
    (key, position) => position % 2 === 0 && String(key.value) === String(step),
  );
  const [key, value] = [node.children[index], node.children[index + 1]];
  return key && value && { line: key.line, node: value };
}

/** Finds the line of a field, or of its nearest parent, in a stream that `parseYaml` accepted. */
export function lineFinder(text: string): (document: number, path: Path) => number {
  const root: Node = { line: 1, children: [] };
  const open = [root];
  load(text, {}, (event, state) => {
    if (event === "open") open.push({ line: state.line + 1, children: [] });
    else {
      const node = open.pop();
      if (node) open.at(-1)?.children.push({ ...node, value: state.result });
    }
  });
  return (document, path) => {
    const node = root.children[document] ?? root;
    let found = { line: node.line, node };
    for (const step of path) {
      const next = child(found.node, step);
      if (!next) break;
      found = next;
    }
    return found.line;
  };
}

export function formatYaml(value: Json): string {
  return dump(value, { schema: PRINTING_SCHEMA, lineWidth: -1, noRefs: true, skipInvalid: true, quotingType: '"' });
}

export function formatYamlStream(documents: Json[]): string {
  return documents.map(formatYaml).join("---\n");
}
