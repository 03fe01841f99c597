import { Allowance } from "../values/allowance.ts";
import { InputError } from "../values/errors.ts";
import { decodeText, formatYamlStream } from "../values/yaml.ts";
import { type Located, parseManifests } from "./documents.ts";

/** A file of manifests as its author wrote it. A `confidential` one came out of a Secret: no message may quote it. */
export type SourceFile = {
  path: string;
  bytes: Uint8Array;
  confidential: boolean;
  /** A supporting file for Helm or Kustomize, which is not parsed as manifests. */
  isAside?: boolean;
};

/** With `isLiteral`, placeholders in the object are not substituted. */
export type Sourced = Located & { confidential: boolean; isLiteral?: boolean };

/** A Stack's inventory lists every object, and must fit in the Stack's own 1.5 MiB. */
const MOST_OBJECTS = 5000;

export function objectsOfFiles(files: readonly SourceFile[], allowance = new Allowance()): Sourced[] {
  return files.flatMap(({ path, bytes, confidential }) => {
    allowance.spend({ bytes: bytes.length }, () => path);
    const located = parseManifests(decodeText(bytes, path), path, { confidential, allowance });
    return located.map((item) => ({ ...item, confidential }));
  });
}

/** Writes objects out as a YAML file, for objects that did not come from one. */
export function fileOf(items: readonly Pick<Sourced, "object" | "confidential">[], path: string): SourceFile {
  const bytes = Buffer.from(formatYamlStream(items.map(({ object }) => object)));
  return { path, bytes, confidential: items.some(({ confidential }) => confidential) };
}

export function checkObjectCount({ length }: readonly unknown[], place: string): void {
  if (length > MOST_OBJECTS) throw new InputError(`${place}: ${length} objects; a Stack is limited to ${MOST_OBJECTS}`);
}
