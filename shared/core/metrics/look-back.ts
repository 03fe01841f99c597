import {
  BinaryExpr,
  DurationExpr,
  LineComment,
  MatrixSelector,
  NumberDurationLiteral,
  OffsetDurationExpr,
  OffsetExpr,
  parser,
  StepInvariantExpr,
  SubqueryExpr,
  UnaryExpr,
} from "@prometheus-io/lezer-promql";
import type { QueryNode } from "./narrowing.ts";
import { COMMENT_OR_STRING } from "./placeholders.ts";

// Computes how far into the past a PromQL query reads. NaN means "unknown", and propagates through the arithmetic.

const UNIT_SECONDS: Record<string, number> = { ms: 0.001, s: 1, m: 60, h: 3600, d: 86_400, w: 604_800, y: 31_536_000 };

const OPERATIONS: Record<string, (left: number, right: number) => number> = {
  "+": (left, right) => left + right,
  "-": (left, right) => left - right,
  "*": (left, right) => left * right,
  "/": (left, right) => left / right,
  "%": (left, right) => left % right,
  "^": (left, right) => left ** right,
};

const CENTURY_SECONDS = 100 * 31_536_000;

function durationsIn(text: string): number {
  const amounts = [...text.matchAll(/([\d.]+)(ms|[smhdwy])/g)];
  return amounts.reduce((sum, [, amount, unit = ""]) => sum + Number(amount) * (UNIT_SECONDS[unit] ?? 0), 0);
}

function childrenOf(node: QueryNode): QueryNode[] {
  const children: QueryNode[] = [];
  for (let child = node.firstChild; child; child = child.nextSibling)
    if (child.type.id !== LineComment) children.push(child);
  return children;
}

/** A duration may be a bare number of seconds, or a sum or product of others. */
function secondsOf(query: string, node: QueryNode | null | undefined): number {
  if (!node) return Number.NaN;
  const textOf = ({ from, to }: QueryNode): string => query.slice(from, to);
  const [first, second, third] = childrenOf(node);
  if (!first) {
    const text = textOf(node);
    return /^[-+]?([\d.]+(ms|[smhdwy]))+$/.test(text)
      ? (text.startsWith("-") ? -1 : 1) * durationsIn(text)
      : Number(text);
  }
  if (!second) return secondsOf(query, first);
  if (!third) return OPERATIONS[textOf(first)]?.(0, secondsOf(query, second)) ?? Number.NaN;
  return OPERATIONS[textOf(second)]?.(secondsOf(query, first), secondsOf(query, third)) ?? Number.NaN;
}

/** How much further back a range, a subquery or an offset makes its operand read. */
function shiftOf(query: string, node: QueryNode): number | undefined {
  switch (node.type.id) {
    case MatrixSelector:
    case SubqueryExpr:
      return secondsOf(query, node.getChild(DurationExpr));
    case OffsetExpr:
      return secondsOf(query, node.getChild(OffsetDurationExpr));
    case StepInvariantExpr:
      return node.getChild(NumberDurationLiteral) ? Number.NaN : 0;
    default:
      return undefined;
  }
}

/**
 * The parser attaches the offset in `a + b offset 1h` to the whole sum. It belongs to `b`, so `pending` passes it down.
 */
function reachOf(query: string, node: QueryNode, pending = 0): number {
  const shift = shiftOf(query, node);
  if (shift !== undefined && node.firstChild) return reachOf(query, node.firstChild, pending + shift);
  const children = childrenOf(node);
  const last = [BinaryExpr, UnaryExpr].includes(node.type.id) ? children.pop() : undefined;
  const reach = Math.max(0, ...children.map((child) => reachOf(query, child)));
  return last ? Math.max(reach, reachOf(query, last, pending)) : reach + pending;
}

/**
 * How far back the query reads, or `undefined` if no wait is long enough, as with a fixed time after `@`. If the query
 * is in a dialect that does not parse, all its durations are added up, which errs on the side of waiting.
 */
export function lookBackMs(query: string): number | undefined {
  const tree = parser.parse(query);
  let isPromQl = true;
  tree.iterate({
    enter({ type }) {
      if (type.isError) isPromQl = false;
    },
  });
  const durations = query.replace(COMMENT_OR_STRING, " ").match(/(?<![\w.])([\d.]+(ms|[smhdwy]))+\b/g) ?? [];
  const seconds = isPromQl ? reachOf(query, tree.topNode) : durationsIn(durations.join(" "));
  return seconds <= CENTURY_SECONDS ? Math.ceil(seconds * 1000) : undefined;
}
