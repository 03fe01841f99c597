import { code, contents, table } from "./markdown.ts";

/** By heading, what each name means. Names that share a meaning share a key, with ", " between. */
export type Glossary = Record<string, Record<string, string>>;

export const namesIn = (glossary: Glossary): string[] =>
  Object.values(glossary).flatMap((meanings) => Object.keys(meanings).flatMap((names) => names.split(", ")));

export function sectionsOf(glossary: Glossary, column: string): string[] {
  const row = ([names, meaning]: [string, string]): string[] => [names.split(", ").map(code).join(", "), meaning];
  const sections = Object.entries(glossary).flatMap(([heading, meanings]) => [
    `## ${heading}`,
    table([column, "Meaning"], Object.entries(meanings).map(row)),
  ]);
  return [contents(Object.keys(glossary)), ...sections];
}
