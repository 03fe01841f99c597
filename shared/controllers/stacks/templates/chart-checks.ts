import { posix } from "node:path";
import { type Tree, under } from "../../../core/render/tree.ts";
import { CIPHER_PREFIX, sopsFormatOf } from "../../../core/sops/detect.ts";
import { Allowance } from "../../../core/values/allowance.ts";
import { InputError } from "../../../core/values/errors.ts";
import { entries, isObject, type Json, parseJson } from "../../../core/values/json.ts";
import { shorten } from "../../../core/values/text.ts";
import { unpackChart } from "../../sources/helm/archive.ts";

// Checks on a chart before Helm runs it, and on the chart's output.

/** The JSON Schema dialects that Helm has built in. It would fetch any other from the network. */
const KNOWN_DIALECT = /^https?:\/\/json-schema\.org\/(draft-0[467]\/|draft\/20(19-09|20-12)\/)?schema#?$/;

/** The template functions whose result differs from one run to the next. */
const UNSTEADY = /\b(rand[A-Z]\w*|uuidv4|gen[A-Z]\w*|shuffle|bcrypt|htpasswd|encryptAES|now|ago|date\w*|htmlDate\w*)\b/;

/** The chart's files, together with the unpacked files of all nested `.tgz` charts. */
export async function withPackagedCharts(chart: Tree, allowance = new Allowance()): Promise<Tree> {
  const all = new Map(chart);
  for (const [path, bytes] of chart) {
    allowance.spend({ bytes: bytes.length }, () => path);
    if (!/(^|\/)charts\/[^/]+\.tgz$/.test(path)) continue;
    const inner = await withPackagedCharts(await unpackChart(bytes, path), allowance);
    for (const [name, content] of under(path, inner)) all.set(name, content);
  }
  return all;
}

function referenceIn(schema: Json): string | undefined {
  const members = Array.isArray(schema) ? [...schema.entries()] : isObject(schema) ? entries(schema) : [];
  for (const [key, value] of members) {
    if (typeof value === "string" && /^\$(ref|dynamicRef|recursiveRef)$/.test(String(key)) && !value.startsWith("#"))
      return value;
    if (typeof value === "string" && key === "$schema" && !KNOWN_DIALECT.test(value)) return value;
    const inner = referenceIn(value);
    if (inner !== undefined) return inner;
  }
  return undefined;
}

/** Refuses a values schema with an external reference. Helm would follow it to any URL or any file on this machine. */
export function refuseOutsideSchemas(files: Tree): void {
  for (const [path, bytes] of files) {
    if (posix.basename(path) !== "values.schema.json" || bytes.length === 0) continue;
    const schema = parseJson(new TextDecoder().decode(bytes));
    if (schema === undefined) throw new InputError(`${path}: not valid JSON`);
    const reference = referenceIn(schema);
    if (reference !== undefined)
      throw new InputError(
        `${path} refers to ${shorten(reference, 200)}, and nothing is fetched while rendering; set skipSchemaValidation`,
      );
  }
}

/**
 * Refuses output that holds a SOPS-encrypted file. A template reads files undecrypted, and may print one, also in
 * base64.
 */
export function refuseEncryptedFiles(files: Tree, output: string): void {
  for (const [path, bytes] of files) {
    const text = Buffer.from(bytes);
    const checksum = text.includes(CIPHER_PREFIX) && /mac\W+(ENC\[[^\]]+\])/.exec(text.toString())?.[1];
    if (
      checksum &&
      sopsFormatOf({ path, bytes }) &&
      [checksum, text.toString("base64")].some((one) => output.includes(one))
    )
      throw new InputError(`the chart prints ${path}, which is encrypted with SOPS; give its content in valuesFiles`);
  }
}

/**
 * Whether two runs may differ, as when the chart generates a password. All text is scanned, since `tpl` can run any.
 */
export function mayVary(files: Tree, values: string): boolean {
  const actionsIn = (text: string): string[] =>
    text
      .split("{{")
      .slice(1)
      .map((rest) => rest.split("}}", 1)[0] ?? "");
  const texts = [values, ...[...files.values()].map((bytes) => Buffer.from(bytes).toString())];
  return texts.some((text) => actionsIn(text).some((action) => UNSTEADY.test(action)));
}
