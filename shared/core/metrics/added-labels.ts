import { LabelMatchers, parser, VectorSelector } from "@prometheus-io/lezer-promql";
import { InputError } from "../values/errors.ts";

/**
 * Narrows every selector of a query to these labels, for a Prometheus that several clusters share. A query that the grammar
 * does not know is refused, since one of its selectors might be missed.
 */
export function withLabels(query: string, labels: Record<string, string>): string {
  const matchers = Object.entries(labels)
    .map(([name, value]) => `${name}=${JSON.stringify(value)}`)
    .join(",");
  const parts: string[] = [];
  let copied = 0;
  parser.parse(query).iterate({
    enter({ type, node, from, to }) {
      if (type.isError)
        throw new InputError(`the cluster's labels cannot be added: the query is not PromQL at character ${from + 1}`);
      if (type.id !== VectorSelector) return;
      const braces = node.getChild(LabelMatchers);
      const place = braces ? braces.from + 1 : to;
      parts.push(query.slice(copied, place), braces ? `${matchers},` : `{${matchers}}`);
      copied = place;
    },
  });
  return parts.join("") + query.slice(copied);
}
