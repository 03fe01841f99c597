import {
  EqlSingle,
  Info,
  LabelMatchers,
  LabelName,
  LineComment,
  MatchOp,
  parser,
  QuotedLabelName,
  StringLiteral,
  VectorSelector,
} from "@prometheus-io/lezer-promql";
import { InputError } from "../values/errors.ts";
import { literalPattern } from "./placeholders.ts";

/** The series that a query may read: those with all these labels and, if `namespaces` is given, in one of them. */
export type Scope = { labels: Record<string, string>; namespaces?: readonly string[] };

export type QueryNode = ReturnType<typeof parser.parse>["topNode"];

const NAMESPACE_LABEL = "namespace";

/** Matches a properly closed string. The parser is made for editors, and also accepts one that ends with its line. */
const WHOLE_STRING = /^("([^"\\]|\\.)*"|'([^'\\]|\\.)*'|`[^`]*`)$/s;

function matchersOf({ labels, namespaces }: Scope): string {
  const matchers = Object.entries(labels).map(([name, value]) => `${name}=${JSON.stringify(value)}`);
  if (namespaces?.length === 1) matchers.push(`${NAMESPACE_LABEL}=${JSON.stringify(namespaces[0])}`);
  else if (namespaces) matchers.push(`${NAMESPACE_LABEL}=~${JSON.stringify(namespaces.map(literalPattern).join("|"))}`);
  return matchers.join(",");
}

/**
 * Refuses a selector for a namespace outside the scope. It would match nothing, so with `or vector(0)` its check would
 * always pass.
 */
function refuseOtherNamespace(query: string, matcher: QueryNode, { namespaces }: Scope): void {
  const textOf = (node: QueryNode | null): string => query.slice(node?.from, node?.to).replace(/^["'`]|["'`]$/g, "");
  const name = matcher.getChild(LabelName) ?? matcher.getChild(QuotedLabelName);
  if (!namespaces || !name || textOf(name) !== NAMESPACE_LABEL) return;
  const [value, isEquality] = [textOf(matcher.lastChild), matcher.getChild(MatchOp)?.getChild(EqlSingle)];
  const isPlainPattern = query.slice(name.to, matcher.to).trimStart().startsWith("=~") && /^[\w|-]+$/.test(value);
  const named = isEquality ? [value] : isPlainPattern ? value.split("|") : [];
  const other = named.find((namespace) => !namespaces.includes(namespace));
  if (other !== undefined)
    throw new InputError(`it may not read the namespace "${other}": see prometheus.gateAccess in the fleet file`);
}

/**
 * Adds the scope's matchers to every selector of a query. Matchers are ANDed, so the query's own cannot widen the
 * scope. A query that does not parse is refused, since one of its selectors might be missed.
 */
export function narrowed(query: string, scope: Scope): string {
  const matchers = matchersOf(scope);
  const parts: string[] = [];
  let copied = 0;
  const replace = (from: number, to: number, text: string): void => {
    parts.push(query.slice(copied, from), text);
    copied = to;
  };
  const refusal = (why: string): InputError => new InputError(`the query cannot be kept to its own series: ${why}`);
  parser.parse(query).iterate({
    enter({ type, node, from, to }) {
      if (type.isError) throw refusal(`it is not PromQL at character ${from + 1}`);
      if (type.id === Info) throw refusal("info() reads series that no selector names");
      if (type.id === MatchOp && node.parent) refuseOtherNamespace(query, node.parent, scope);
      if (type.id === LabelMatchers) replace(from, from + 1, `{${matchers},`);
      if (type.id === VectorSelector && !node.getChild(LabelMatchers)) replace(to, to, `{${matchers}}`);
      // Strip comments and requote raw strings. Servers disagree on where those end, and could find a selector in one.
      if (type.id === LineComment) replace(from, to, "");
      if (type.id !== StringLiteral) return;
      if (!WHOLE_STRING.test(query.slice(from, to))) throw refusal(`the string at character ${from + 1} has no end`);
      if (query[from] === "`") replace(from, to, JSON.stringify(query.slice(from + 1, to - 1)));
    },
  });
  return parts.join("") + query.slice(copied);
}
