import { type Document, isMap, isPair, isScalar, LineCounter, parseAllDocuments, visit } from "yaml";
import { InputError } from "../values/errors.ts";
import { type Json, parseJson } from "../values/json.ts";
import { CIPHER_PREFIX, type SopsFormat } from "./detect.ts";

// Parses the four SOPS formats into lists of values in file order. The checksum depends on that order, and a JavaScript
// object would reorder numeric keys.

export type Plain = string | number | bigint | boolean | Buffer;

/** `keys` is the path to the value, without list indexes. `set(undefined)` drops an encrypted comment. */
export type Leaf = { keys: string[]; value: Plain; line: number; set: (plain: Plain | undefined) => void };

/** `metadata` is the `sops` block. */
export type SopsDocument = { metadata: Json | undefined; leaves: Leaf[]; line: number };

export type SopsFile = { documents: SopsDocument[]; print: () => Buffer };

function openDocument(document: Document.Parsed, lines: LineCounter): SopsDocument {
  const block = isMap(document.contents) ? document.contents.get("sops", true) : undefined;
  if (block) document.delete("sops");
  const leaves: Leaf[] = [];
  document.commentBefore = document.comment = null;
  visit(document, {
    Node(role, node, ancestors) {
      node.commentBefore = node.comment = null;
      if (!isScalar(node) || role === "key" || node.value === null) return;
      const parent = ancestors.at(-1) as { items?: unknown[] };
      leaves.push({
        keys: ancestors.filter(isPair).map(({ key }) => (isScalar(key) ? (key.source ?? "") : "")),
        value: node.value as Plain,
        line: lines.linePos(node.range?.[0] ?? 0).line,
        set(plain) {
          if (plain === undefined) parent.items = parent.items?.filter((item) => item !== node);
          else Object.assign(node, { value: plain, type: undefined, source: undefined, tag: undefined });
        },
      });
    },
  });
  const metadata =
    block && parseJson(JSON.stringify(block, (_, item) => (typeof item === "bigint" ? Number(item) : item)));
  return { metadata, leaves, line: lines.linePos(document.range[0]).line };
}

function openTree(text: string, path: string, isJson: boolean): SopsFile {
  const lineCounter = new LineCounter();
  // Kubernetes reads YAML 1.1, in which a decrypted `yes` or `0123` needs quotes to stay text.
  const parsed = [
    ...parseAllDocuments(text, { lineCounter, intAsBigInt: true, compat: "yaml-1.1", logLevel: "silent" }),
  ];
  const [fault] = parsed.flatMap(({ errors }) => errors);
  if (fault) throw new InputError(`${path}:${lineCounter.linePos(fault.pos[0]).line}: not valid YAML`);
  const documents = parsed.map((document) => openDocument(document, lineCounter));
  // Drop the extra document that SOPS creates, with only its own block, when a file ends in `---`.
  const filled = parsed.filter(({ contents }, index) => index === 0 || !isMap(contents) || contents.items.length > 0);
  const print = (): Buffer => {
    if (!isJson) return Buffer.from(filled.map((one) => one.toString({ indent: 4, lineWidth: 0 })).join(""));
    const number = (_: string, item: unknown): unknown => (typeof item === "bigint" ? Number(item) : item);
    return Buffer.from(`${JSON.stringify(parsed[0]?.toJS(), number, "\t")}\n`);
  };
  return { documents: documents.filter(({ metadata, leaves }) => metadata || leaves.length > 0), print };
}

/** Unwraps SOPS's binary format, a JSON file that holds the whole original under the key `data`. */
function asBinary(file: SopsFile, path: string): SopsFile {
  const [leaf, ...others] = file.documents.flatMap(({ leaves }) => leaves);
  if (/\.json$/i.test(path) || others.length > 0 || leaf?.keys.join() !== "data") return file;
  let content = leaf.value;
  leaf.set = (plain) => {
    content = plain ?? "";
  };
  return { ...file, print: () => (Buffer.isBuffer(content) ? content : Buffer.from(String(content))) };
}

/** Rebuilds the `sops` block, which dotenv and INI flatten into names such as `age__list_0__map_enc`. */
function unflatten(fields: [string, string][]): Json {
  type Branch = Map<string, Branch | string>;
  const root: Branch = new Map();
  for (const [name, value] of fields) {
    const steps = name.split(/__map_|__(?=list_)/);
    let branch = root;
    for (const step of steps.slice(0, -1)) {
      const next = branch.get(step);
      branch.set(step, next instanceof Map ? next : new Map());
      branch = branch.get(step) as Branch;
    }
    branch.set(steps.at(-1) ?? "", value.replaceAll("\\n", "\n"));
  }
  const toJson = (node: Branch | string): Json => {
    if (typeof node === "string") return node;
    if ([...node.keys()].some((step) => step.startsWith("list_"))) return [...node.values()].map(toJson);
    return Object.fromEntries([...node].map(([step, child]) => [step, toJson(child)]));
  };
  return toJson(root);
}

/** Quoted as SOPS writes it. */
const iniValue = (text: string): string =>
  /[\n`]/.test(text) ? `"""${text}"""` : /[#;]/.test(text) ? `\`${text}\`` : text;

function openLines(text: string, isIni: boolean): SopsFile {
  // In INI, a value between triple quotes may have several lines.
  const lines: (string | undefined)[] =
    text.replaceAll("\r\n", "\n").match(isIni ? /^[^=\n]*= *"""[\s\S]*?"""$|^.*$/gm : /^.*$/gm) ?? [];
  const [leaves, fields]: [Leaf[], [string, string][]] = [[], []];
  let section = "DEFAULT";
  for (const [index, line = ""] of lines.entries()) {
    if (isIni) section = /^\[(.*)\]\s*$/.exec(line)?.[1] ?? section;
    const [, lead = "", name, written = ""] =
      (isIni ? /^(([^=;#[][^=]*)=\s*)(.*)/s : /^(([^=#][^=]*)=)(.*)/).exec(line) ?? [];
    const key = isIni ? name?.trim() : name;
    const value = isIni ? written.replace(/^("""|`)(.*)\1$/s, "$2") : written;
    const isMetadata = isIni ? section === "sops" : key?.startsWith("sops_");
    if (isMetadata || (key === undefined && line.includes(CIPHER_PREFIX))) lines[index] = undefined;
    if (key === undefined) continue;
    if (isMetadata) fields.push([isIni ? key : key.slice("sops_".length), value]);
    else
      leaves.push({
        keys: isIni ? [section, key] : [key],
        value: isIni ? value : value.replaceAll("\\n", "\n"),
        line: index + 1,
        set(plain = "") {
          lines[index] = lead + (isIni ? iniValue(String(plain)) : String(plain).replaceAll("\n", "\\n"));
        },
      });
  }
  const print = (): Buffer => Buffer.from(lines.filter((line) => line !== undefined).join("\n"));
  return { documents: [{ metadata: unflatten(fields), leaves, line: 1 }], print };
}

export function openSopsFile(text: string, path: string, format: SopsFormat): SopsFile {
  if (format === "dotenv" || format === "ini") return openLines(text, format === "ini");
  return format === "json" ? asBinary(openTree(text, path, true), path) : openTree(text, path, false);
}
