import { InputError, messageOf } from "../../values/errors.ts";
import { at, entries, formatPath, type JsonObject, objectAt, type Path } from "../../values/json.ts";
import { parseQuantity } from "../../values/quantity.ts";
import { DEFAULT_THRESHOLDS } from "./defaults.ts";
import { knownFields, kubeletSchema } from "./fields.ts";

const RESERVABLE = ["cpu", "memory", "ephemeral-storage", "pid"];

/** Gives `file:line` of the layer that set a field. */
export type Locate = (path: Path) => string;

const toPath = (steps: PropertyKey[]): Path => steps.map((step) => (typeof step === "number" ? step : String(step)));

export function checkTypes(document: JsonObject, locate: Locate): void {
  const issues = (kubeletSchema.safeParse(document).error?.issues ?? []).filter(
    ({ code }) => code !== "unrecognized_keys",
  );
  const lines = issues.map(
    ({ path, message }) =>
      `${locate(toPath(path))}: ${formatPath(toPath(path))}: ${message.replace(/^Invalid input: /, "")}`,
  );
  if (lines.length > 0) throw new InputError(lines.join("\n"));
}

/** Warns of unknown fields, which stay in the output. The kubelet ignores them, and in a drop-in does so silently. */
export function unknownFieldWarnings(document: JsonObject, locate: Locate): string[] {
  return (kubeletSchema.safeParse(document).error?.issues ?? []).flatMap((issue) =>
    (issue.code === "unrecognized_keys" ? issue.keys : []).map((key) => {
      const path = [...toPath(issue.path), key];
      const twin = knownFields(issue.path).find((name) => name.toLowerCase() === key.toLowerCase());
      return `${locate(path)}: unknown field "${formatPath(path)}"${twin ? `, which differs from "${twin}" only by case` : ""}`;
    }),
  );
}

function reservationProblem(resource: string, amount: string): string | undefined {
  const name = JSON.stringify(resource);
  if (!RESERVABLE.includes(resource)) return `cannot reserve ${name} resource`;
  try {
    return parseQuantity(amount).nanos < 0n ? `resource quantity for ${name} cannot be negative: ${amount}` : undefined;
  } catch (error) {
    return `failed to parse quantity ${JSON.stringify(amount)} for ${name} resource: ${messageOf(error)}`;
  }
}

export function checkReservations(document: JsonObject, locate: Locate): void {
  for (const [field, flag] of Object.entries({
    kubeReserved: "--kube-reserved",
    systemReserved: "--system-reserved",
  })) {
    for (const [resource, amount] of entries(objectAt(document, field))) {
      const problem = reservationProblem(resource, String(amount));
      if (problem)
        throw new InputError(`${flag} value failed to parse: ${problem} (set by ${locate([field, resource])})`);
    }
  }
}

/** Warns of results that are valid but probably unintended. `config` is what the kubelet would run with. */
export function trapWarnings(document: JsonObject, config: JsonObject, hasBase: boolean): string[] {
  const warnings: string[] = [];
  const missing = Object.keys(DEFAULT_THRESHOLDS).filter((signal) => at(config, "evictionHard", signal) === undefined);
  if (document.evictionHard !== undefined && missing.length > 0) {
    warnings.push(
      `evictionHard turns off the default thresholds for ${missing.join(", ")}: set them, or set mergeDefaultEvictionSettings: true in the base and give no --eviction-hard`,
    );
  }
  if (!hasBase && at(document, "authentication", "anonymous", "enabled") === undefined) {
    warnings.push("with no base file, a kubelet that is given the layers accepts anonymous requests");
  }
  return warnings;
}
