import { annotationOf, type Live, type Manifest, objectNameSchema } from "../../core/objects/object.ts";
import { InputError, messageOf } from "../../core/values/errors.ts";
import { shorten } from "../../core/values/text.ts";
import { goDurationMs } from "../../core/values/time.ts";
import {
  AUTO,
  excludedList,
  IGNORE,
  type InputKind,
  isOff,
  isOn,
  MATCH,
  namedList,
  ourSwitch,
  PAUSE_PERIOD,
  reloaderSwitches,
  SEARCH,
  typedAuto,
} from "./annotations.ts";
import { RELOAD_ON } from "./names.ts";

const LIST_LIMIT = 4096;
const LONGEST_PAUSE_MS = 24 * 3_600_000;

/** Which objects of one kind restart a workload. */
export type Rule = {
  /** Which of the objects that its pods use count: all, those with Reloader's `match` annotation, or none. */
  used: "all" | "matching" | "none";
  names: string[];
  patterns: { test(name: string): boolean }[];
  excluded: string[];
};

export type Rules = Record<InputKind, Rule> & { pauseMs: number };

const wrong = (annotation: string, cause: string): InputError => new InputError(`annotation ${annotation}: ${cause}`);

function itemsOf(annotation: string, value = ""): string[] {
  if (value.length > LIST_LIMIT) throw wrong(annotation, `is over the limit of ${LIST_LIMIT} characters`);
  return value
    .split(/[,\n]/)
    .map((item) => item.trim())
    .filter(Boolean);
}

const isName = (text: string): boolean => objectNameSchema.safeParse(text).success;

/** These are valid object names, but are refused: whoever writes one means to switch reloads on or off. */
const SWITCH_WORDS = /^(true|false|yes|no|on|off|enabled|disabled|auto|all|0|1)$/;

function ourNames(value: string, kind: InputKind): string[] {
  const items = itemsOf(RELOAD_ON, value);
  const advice = 'give "true", "false", or a list of names such as "settings, secret/password"';
  if (items.length === 0) throw wrong(RELOAD_ON, `is empty; ${advice}`);
  return items.flatMap((item) => {
    const [, prefix, name = ""] = /^(?:(configmap|secret)\/)?(.*)$/is.exec(item) ?? [];
    if (!isName(name) || SWITCH_WORDS.test(item))
      throw wrong(RELOAD_ON, `${JSON.stringify(shorten(item, 80))} is not understood; ${advice}`);
    return (prefix ?? kind).toLowerCase() === kind.toLowerCase() ? [name] : [];
  });
}

/** Compiles Reloader's patterns, which are Go's. RE2 reads them as Go does, and no pattern can make it slow. */
async function compiled(annotation: string, patterns: string[]): Promise<Rule["patterns"]> {
  if (patterns.length === 0) return [];
  const { RE2JS } = await import("@bufbuild/re2");
  return patterns.map((pattern) => {
    try {
      return RE2JS.compile(`^${pattern}$`);
    } catch (error) {
      throw wrong(
        annotation,
        `${JSON.stringify(shorten(pattern, 80))} is no name or regular expression: ${messageOf(error)}`,
      );
    }
  });
}

async function ruleFor(workload: Manifest, kind: InputKind): Promise<Rule> {
  const switches = reloaderSwitches(workload, kind);
  const isSet = (annotation: string): boolean => {
    const value = switches[annotation];
    if (!isOff(value) && !(annotation === SEARCH ? value === "true" : isOn(value)))
      throw wrong(annotation, `${JSON.stringify(shorten(value ?? "", 80))} must be "true" or "false"`);
    return !isOff(value);
  };
  const [isAuto, isTypedAuto, searches] = [AUTO, typedAuto(kind), SEARCH].map(isSet);
  const ours = ourSwitch(workload);
  const listed = itemsOf(namedList(kind), switches[namedList(kind)]);
  return {
    used: ours === "true" || isAuto || isTypedAuto ? "all" : searches ? "matching" : "none",
    names: [...(ours === undefined || ours === "true" ? [] : ourNames(ours, kind)), ...listed.filter(isName)],
    patterns: await compiled(
      namedList(kind),
      listed.filter((item) => !isName(item)),
    ),
    excluded: itemsOf(excludedList(kind), annotationOf(workload, excludedList(kind))),
  };
}

/** Throws `InputError` for a wrong annotation. */
export async function readRules(workload: Manifest): Promise<Rules> {
  const pauseMs = goDurationMs(annotationOf(workload, PAUSE_PERIOD) ?? "0");
  if (pauseMs === undefined || pauseMs < 0 || pauseMs > LONGEST_PAUSE_MS)
    throw wrong(PAUSE_PERIOD, "must be a duration such as 5m, within the limit of 24h");
  return { ConfigMap: await ruleFor(workload, "ConfigMap"), Secret: await ruleFor(workload, "Secret"), pauseMs };
}

export const isListed = ({ names, patterns }: Rule, name: string): boolean =>
  names.includes(name) || patterns.some((pattern) => pattern.test(name));

/**
 * Whether a change of an object that the rule follows is a reason to restart, going by the object's own annotations.
 */
export function counts(rule: Rule, input: Live): boolean {
  if (annotationOf(input, IGNORE) === "true") return false;
  return rule.used === "all" || isListed(rule, input.metadata.name) || annotationOf(input, MATCH) === "true";
}
