// A CronJob's schedule, rewritten so that the cron library runs it on the same days.

const NICKNAMES = new Map([
  ["@annually", "@yearly"],
  ["@midnight", "@daily"],
]);

type Field = { least: number; most: number; names?: string };

const FIELDS: Field[] = [
  { least: 0, most: 59 },
  { least: 0, most: 23 },
  { least: 1, most: 31 },
  { least: 1, most: 12, names: "jan feb mar apr may jun jul aug sep oct nov dec" },
  { least: 0, most: 6, names: "sun mon tue wed thu fri sat" },
];
const WEEKDAY = 4;

/** The values of one item of a list. `*` stands for all, and `undefined` for an item that a CronJob would refuse. */
function valuesOf(item: string, { least, most, names }: Field): (number | "*")[] | undefined {
  const [, star, from, to, by] = /^(?:([*?])(?:-[^/]*)?|(\+?\w+)(?:-(\+?\w+))?)(?:\/(\+?\d+))?$/.exec(item) ?? [];
  const number = (text = ""): number => {
    const position = names?.split(" ").indexOf(text.toLowerCase()) ?? -1;
    return position >= 0 ? least + position : /^\+?\d+$/.test(text) ? Number(text) : Number.NaN;
  };
  const step = Number(by ?? 1);
  if (star && step === 1) return ["*"];
  const first = star ? least : number(from);
  const last = to ? number(to) : by ? most : first;
  if (!(least <= first && first <= last && last <= most && step > 0)) return undefined;
  return Array.from({ length: Math.floor((last - first) / step) + 1 }, (_, index) => first + index * step);
}

/**
 * Rewrites each field in CronJob syntax as `*` or a plain list. That fixes how day of month and day of week combine: if
 * one is `*` both must match, and otherwise either may. The library's own syntax, such as `L`, is left as it is.
 * Returns `undefined` if a field lists no value, so that the schedule never fires.
 */
export function forCronLibrary(cron: string): string | undefined {
  const text = cron.trim();
  const fields = text.split(/\s+/).map((field, index) => {
    const range = FIELDS[index];
    // Keep a leading + on the weekday. It tells the library that day of month and day of week must both match.
    if (!range || (index === WEEKDAY && field.startsWith("+"))) return field;
    const items = field
      .split(",")
      .filter(Boolean)
      .map((item) => valuesOf(item, range));
    if (items.includes(undefined)) return field;
    return items.flat().includes("*") ? "*" : [...new Set(items.flat())].join();
  });
  const [, , day, , weekday] = fields;
  if (day === "" && weekday && weekday !== "*") fields[2] = "*";
  if (weekday === "" && day && day !== "*") fields[WEEKDAY] = "*";
  return fields.includes("") ? undefined : (NICKNAMES.get(text) ?? fields.join(" "));
}
