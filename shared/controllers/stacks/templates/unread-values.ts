import type { Tree } from "../../../core/render/tree.ts";
import { InputError } from "../../../core/values/errors.ts";
import { entries, formatPath, isObject, type JsonObject, objectAt, stringify } from "../../../core/values/json.ts";
import { firstFew } from "../../../core/values/text.ts";
import { decodeText, parseYaml } from "../../../core/values/yaml.ts";

// Finds values that a chart never reads. Helm ignores them silently, so a misspelt key deploys the chart's default.
// Templates can build a key's name as they run, so this is a guess from their text, and it errs towards silence.

/** Values from one file or field. `place` names it. */
export type GivenValues = { place: string; values: JsonObject };

const MOST_PER_PLACE = 10;

/** Helm reads these itself. */
const HELMS_OWN = ["global", "tags"];

/** By convention, such a key only holds a YAML anchor or a note. */
const IS_ASIDE = /^([_.$]|x-)/;

/** Shorter keys, such as `cpu` and `gpu`, differ by one letter without being misspelt. Longer ones are data. */
const MISSPELT_LENGTH = { least: 4, most: 64 };

/** Two keys share a spelling if they differ only in case, in `-` and `_`, or in a letter added, changed or moved. */
function spellingsOf(key: string): string[] {
  const plain = key.toLowerCase().replaceAll(/[-_]/g, "");
  if (plain.length <= MISSPELT_LENGTH.least || plain.length > MISSPELT_LENGTH.most) return [plain];
  return [plain, ...[...plain.matchAll(/[a-z]/g)].map(({ index }) => plain.slice(0, index) + plain.slice(index + 1))];
}

/** `named`: keys that the chart spells out. `takenWhole`: maps that a template uses other than to pick one key. */
function wordsOf(chart: Tree, given: readonly GivenValues[]): { named: Set<string>; takenWhole: Set<string> } {
  const words = { named: new Set(HELMS_OWN), takenWhole: new Set(HELMS_OWN) };
  const texts = [...chart].map(([path, bytes]) => ({ path, text: Buffer.from(bytes).toString() }));
  // A value may itself be a template, which the chart runs with `tpl`.
  for (const { path, text } of [...texts, ...given.map(({ values }) => ({ path: "", text: stringify(values) }))]) {
    // `Chart.yaml` and its kin name subcharts, whose values go to them whole.
    if (/(^|\/)(Chart|requirements)\.yaml$/.test(path))
      for (const [word] of text.matchAll(/[\w-]+/g)) for (const set of Object.values(words)) set.add(word);
    for (const action of text.split("{{").slice(1))
      for (const [, word = "", dot] of (action.split("}}", 1)[0] ?? "").matchAll(/[."`]([\w-]+)(?=(\.)?)/g)) {
        words.named.add(word);
        if (!dot) words.takenWhole.add(word);
      }
  }
  return words;
}

function defaultsOf(chart: Tree): JsonObject {
  try {
    return objectAt(
      parseYaml(decodeText(chart.get("values.yaml") ?? new Uint8Array(), "values.yaml"), "values.yaml"),
      0,
    );
  } catch (error) {
    // Helm accepts some YAML that wakeline refuses, and it is Helm that reads this file.
    if (error instanceof InputError) return {};
    throw error;
  }
}

/** A warning for each given value that the chart seems not to read. `chart` includes its subcharts, unpacked. */
export function unreadValues(chart: Tree, given: readonly GivenValues[]): string[] {
  const { named, takenWhole } = wordsOf(chart, given);
  const search = (values: JsonObject, defaults: JsonObject, path: string[]): string[] => {
    const unset = Object.keys(defaults).filter((known) => !Object.hasOwn(values, known));
    const bySpelling = new Map(unset.flatMap((known) => spellingsOf(known).map((spelling) => [spelling, known])));
    return entries(values).flatMap(([key, value]) => {
      const isKnown = Object.hasOwn(defaults, key) || named.has(key);
      if (isKnown) return isObject(value) ? search(value, objectAt(defaults, key), [...path, key]) : [];
      const [meant] = spellingsOf(key).flatMap((spelling) => bySpelling.get(spelling) ?? []);
      const mayBeRead = ["Values", ...path].some((name) => takenWhole.has(name));
      if (IS_ASIDE.test(key) || (mayBeRead && meant === undefined)) return [];
      const hint = meant === undefined ? "" : `; it has ${formatPath([...path, meant])}`;
      return `the chart does not seem to read the value ${formatPath([...path, key])}${hint}`;
    });
  };
  const defaults = defaultsOf(chart);
  return given.flatMap(({ place, values }) =>
    firstFew(search(values, defaults, []), MOST_PER_PLACE).map((finding) => `${place}: ${finding}`),
  );
}
