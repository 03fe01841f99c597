import { substitute } from "../render/placeholders.ts";

// Placeholders in PromQL. They may stand only inside a string, so that no value can become part of the query's syntax.

export const QUERY_PLACEHOLDERS = [
  "NAMESPACE",
  "WORKLOAD",
  "CLUSTER",
  "NEW_PODS",
  "STABLE_PODS",
  "CANARY_SERVICE",
] as const;

/** Text is escaped for the place where it lands. A pattern is a regular expression already. */
export type QueryValues = Partial<Record<(typeof QUERY_PLACEHOLDERS)[number], string | { pattern: string }>>;

/** A comment, or a string with the regular expression operator before it, if there is one. */
export const COMMENT_OR_STRING = /#[^\n]*|([=!]~\s*)?("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`)/gs;

/** A regular expression that matches exactly this text. A dot becomes `[.]`, so names need no backslash escapes. */
export const literalPattern = (text: string): string =>
  text.replace(/[\\^$*+?()[\]{}|]/g, "\\$&").replaceAll(".", "[.]");

/**
 * A pattern that matches any of the names. For no names it is `_none_`, which no object can be called, because an empty
 * pattern would match every series that lacks the label.
 */
export const oneOf = (names: readonly string[]): { pattern: string } => ({
  pattern: names.toSorted().map(literalPattern).join("|") || "_none_",
});

/** `undefined` for a backquote in a raw string, which has no escapes. */
function escapedFor(quote: string, text: string): string | undefined {
  if (quote === "`") return text.includes("`") ? undefined : text;
  return text.replace(/[\\\n]/g, (character) => (character === "\n" ? "\\n" : "\\\\")).replaceAll(quote, `\\${quote}`);
}

export function fillQuery(query: string, values: QueryValues): { query: string; problems: string[] } {
  const bare = substitute(query.replace(COMMENT_OR_STRING, " "), new Map()).problems;
  const problems = bare.length > 0 ? ["a placeholder must stand inside a quoted string"] : [];
  const filled = query.replace(COMMENT_OR_STRING, (written, operator = "", string: string | undefined) => {
    if (string === undefined) return written;
    const variables = Object.entries(values).flatMap(([name, value]): [string, string][] => {
      const text = typeof value !== "string" ? value.pattern : operator ? literalPattern(value) : value;
      const escaped = escapedFor(string.charAt(0), text);
      return escaped === undefined ? [] : [[name, escaped]];
    });
    const result = substitute(string, new Map(variables));
    problems.push(...result.problems.map(({ message }) => message));
    return operator + result.value;
  });
  return { query: filled, problems: [...new Set(problems)] };
}
