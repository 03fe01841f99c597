import semver from "semver";

// Version ranges as Flux reads them. npm's library reads each single comparison.

const TERM = /^(!=|>=|=>|<=|=<|~>|[<>=~^])?v?((?:\d+|[xX*])(?:\.(?:\d+|[xX*])){0,2})(-[\w.-]+)?(\+[\w.-]+)?$/;
const NPM_OPERATORS: Record<string, string> = { "=>": ">=", "=<": "<=", "~>": "~", "!=": "" };

type Matcher = (version: semver.SemVer) => boolean;

const withoutPadding = (numbers: string): string => numbers.replace(/(^|[v.])0+(?=\d)/g, "$1");

/**
 * Parses a version as Flux does, allowing leading zeros as in `2026.01.05`. In a registry's tag, `_` stands for `+`.
 */
const parseVersion = (text: string): semver.SemVer | null =>
  semver.parse(text.replace(/^v?[\d.]+/, withoutPadding).replace("_", "+"));

export const isVersion = (text: string): boolean => parseVersion(text) !== null;

export function isSameVersion(left: string, right: string): boolean {
  const [one, other] = [parseVersion(left), parseVersion(right)];
  return one !== null && other !== null && semver.compareBuild(one, other) === 0;
}

function parseGroup(group: string): Matcher | undefined {
  const terms = group
    .replace(/([^\s,]+)\s+-\s+([^\s,]+)/g, ">=$1 <=$2")
    .replace(/([<>=~^])\s+/g, "$1")
    .split(/[\s,]+/)
    .filter(Boolean)
    .map((term) => TERM.exec(term));
  // A pre-release matches only a group that mentions one.
  const includePrerelease = terms.some((term) => term?.[3] !== undefined);
  const matchers = terms.map((term): Matcher | undefined => {
    const [, operator = "", numbers = "", prerelease = ""] = term ?? [];
    const padded = [...withoutPadding(numbers).split("."), "x", "x"].slice(0, 3).join(".");
    const text = `${NPM_OPERATORS[operator] ?? operator}${padded}${prerelease}`;
    if (!term || semver.validRange(text) === null) return undefined;
    const range = new semver.Range(text, { includePrerelease });
    return (version) => range.test(version) !== (operator === "!=");
  });
  if (matchers.length === 0 || matchers.includes(undefined)) return undefined;
  return (version) =>
    (includePrerelease || version.prerelease.length === 0) && matchers.every((matches) => matches?.(version));
}

/** `undefined` if the text is no range. */
export function parseRange(text: string): Matcher | undefined {
  const groups = text.split("||").map(parseGroup);
  return groups.includes(undefined) ? undefined : (version) => groups.some((matches) => matches?.(version));
}

/**
 * The tag of the highest version in the range. Tags that are no full version, such as `latest` or `1.2`, are passed
 * over.
 */
export function highestIn(range: string, tags: readonly string[]): string | undefined {
  const matches = parseRange(range);
  const found = tags.toSorted().flatMap((tag) => {
    const version = parseVersion(tag);
    return version && matches?.(version) ? [{ tag, version }] : [];
  });
  return found.sort((left, right) => semver.compareBuild(left.version, right.version)).at(-1)?.tag;
}

export const isInRange = (range: string, version: string): boolean => highestIn(range, [version]) !== undefined;

/** The tag or branch in a Source's revision, such as `1.2.0@sha256:…`. */
export const tagIn = (revision: string): string => revision.replace(/@sha\d+:[0-9a-f]+$/, "");

/**
 * Whether `offered` is lower than the current version, which is still in range, as when a registry lists too few tags.
 */
export function isStepBack(range: string, inForce: string, offered: string): boolean {
  const [present, next] = [tagIn(inForce), tagIn(offered)];
  return present !== next && highestIn(range, [present, next]) === present;
}
