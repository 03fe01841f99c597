import { InputError } from "../../../shared/core/values/errors.ts";
import { parseJson, textAt } from "../../../shared/core/values/json.ts";

type Attributes = Record<string, string>;
export type Filter = (attributes: Attributes) => boolean;

const MOST_BYTES = 256;
const TOKEN = /"(?:[^"\\]|\\.)*"|!=|\w[\w-]*|\S/g;

/** Reads a subscription's filter. As in Pub/Sub, AND and OR cannot be mixed without parentheses. */
export function parseFilter(text: string): Filter {
  if (Buffer.byteLength(text) > MOST_BYTES) throw new InputError(`a filter holds at most ${MOST_BYTES} bytes`);
  const tokens: string[] = text.match(TOKEN) ?? [];
  const refuse = (wanted: string): never => {
    throw new InputError(`filter: expected ${wanted}, found ${tokens[0] ?? "the end"}`);
  };
  const takes = (token: string): boolean => tokens[0] === token && tokens.shift() !== undefined;
  const expect = (token: string): boolean => takes(token) || refuse(token);
  const quoted = (): string =>
    textAt(tokens[0]?.startsWith('"') ? parseJson(tokens.shift() ?? "") : undefined) ?? refuse("a quoted string");
  const key = (): string => (/^\w/.test(tokens[0] ?? "") ? (tokens.shift() ?? "") : quoted());

  function prefixTest(): Filter {
    for (const token of ["(", "attributes", "."]) expect(token);
    const name = key();
    expect(",");
    const prefix = quoted();
    expect(")");
    return (attributes) => textAt(attributes, name)?.startsWith(prefix) ?? false;
  }

  function term(): Filter {
    if (takes("NOT") || takes("-")) {
      const inner = term();
      return (attributes) => !inner(attributes);
    }
    if (takes("(")) {
      const inner = expression();
      expect(")");
      return inner;
    }
    if (takes("hasPrefix")) return prefixTest();
    expect("attributes");
    const asksPresence = takes(":") || !expect(".");
    const name = key();
    if (asksPresence) return (attributes) => Object.hasOwn(attributes, name);
    const isEqual = !takes("!=") && expect("=");
    const value = quoted();
    return (attributes) => (textAt(attributes, name) === value) === isEqual;
  }

  function expression(): Filter {
    const terms = [term()];
    const joiner = tokens[0] === "OR" ? "OR" : "AND";
    while (takes(joiner)) terms.push(term());
    return (attributes) => terms[joiner === "OR" ? "some" : "every"]((test) => test(attributes));
  }

  if (tokens.length === 0) return () => true;
  const filter = expression();
  return tokens.length === 0 ? filter : refuse("the end, or parentheses around a mix of AND and OR");
}
