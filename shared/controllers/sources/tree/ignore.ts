import { posix } from "node:path";
import { InputError } from "../../../core/values/errors.ts";
import { decodeText } from "../../../core/values/yaml.ts";
import type { Files } from "../remote.ts";

// Implements `.sourceignore` as Flux reads it. The syntax is that of `.gitignore`, but the last rule that matches a
// file decides, even if an earlier one left out its folder. Rules are not compiled to regular expressions, since a
// tenant could write one that runs for hours.

export const IGNORE_FILE = ".sourceignore";

const MOST_RULES = 1000;
const RULE_LIMIT = 256;

/** What Flux leaves out unless a rule takes it back in. */
const DEFAULT_RULES = [
  ...["jpg", "jpeg", "gif", "png", "wmv", "flv", "tar.gz", "zip"].map((ending) => `*.${ending}`),
  ...[".git/", ".gitignore", ".gitmodules", ".gitattributes", ".github/", ".circleci/"],
  ...[".travis.yml", ".gitlab-ci.yml", "appveyor.yml", ".drone.yml", "cloudbuild.yaml"],
  ...["codeship-services.yml", "codeship-steps.yml", ".goreleaser.yml", ".sops.yaml", ".flux.yaml"],
];

/** A test of one item, or `ANY` for any number of items. An item is a character of a name, or a name of a path. */
const ANY = Symbol();
type Step = typeof ANY | ((item: string) => boolean);

function fits(steps: readonly Step[], items: ArrayLike<string>): boolean {
  let [step, item, stepAfterAny, itemAfterAny] = [0, 0, -1, 0];
  while (item < items.length) {
    const test = steps[step];
    if (test === ANY) [stepAfterAny, itemAfterAny] = [++step, item];
    else if (test?.(items[item] ?? "")) [step, item] = [step + 1, item + 1];
    else if (stepAfterAny < 0) return false;
    else [step, item] = [stepAfterAny, ++itemAfterAny];
  }
  return steps.slice(step).every((rest) => rest === ANY);
}

function characterStep(token: string): Step {
  if (token === "*") return ANY;
  if (token === "?") return () => true;
  const [, not, members] = /^\[([!^]?)(.+)\]$/.exec(token) ?? [];
  if (members === undefined) return (character) => character === token.at(-1);
  const ranges = [...members.matchAll(/\\?(.)(?:-\\?(.))?/g)];
  return (character) => ranges.some(([, from = "", to = from]) => character >= from && character <= to) === !not;
}

function nameStep(pattern: string): Step {
  if (pattern === "**") return ANY;
  if (!/[*?[\\]/.test(pattern)) return (name) => name === pattern;
  const steps = (pattern.match(/\\.|\[[^\]]+\]|./g) ?? []).map(characterStep);
  return (name) => fits(steps, name);
}

type Rule = { folder: string; steps: Step[]; takesIn: boolean };

function parseRule(line: string, folder: string): Rule {
  const text = line.replace(/^!/, "");
  const names = text.split("/").filter(Boolean).map(nameStep);
  const isAnchored = text.slice(0, -1).includes("/");
  const below: Step[] = text.endsWith("/") ? [() => true, ANY] : [ANY];
  return { folder, steps: [...(isAnchored ? [] : ([ANY] as const)), ...names, ...below], takesIn: text !== line };
}

/**
 * Returns a test for whether a path is ignored, by the defaults and these `.sourceignore` files. A deeper file wins.
 */
export function ignoreRules(ignoreFiles: Files): (path: string) => boolean {
  const written = [...ignoreFiles]
    .sort(([left], [right]) => left.length - right.length)
    .flatMap(([path, bytes]) =>
      decodeText(bytes, path)
        .split("\n")
        .map((line) => ({ path, line: line.trimEnd() }))
        .filter(({ line }) => line && !line.startsWith("#")),
    );
  const excess = written[MOST_RULES] ?? written.find(({ line }) => line.length > RULE_LIMIT);
  if (excess)
    throw new InputError(`${excess.path}: the limit is ${MOST_RULES} rules in all, of ${RULE_LIMIT} characters each`);
  const rules = [
    ...DEFAULT_RULES.map((line) => parseRule(line, "")),
    ...written.map(({ path, line }) => parseRule(line, path.slice(0, -posix.basename(path).length))),
  ];
  return (path) => {
    const names = path.split("/");
    const last = rules.findLast(
      ({ folder, steps }) =>
        path.startsWith(folder) && fits(steps, folder ? path.slice(folder.length).split("/") : names),
    );
    return last?.takesIn === false;
  };
}
