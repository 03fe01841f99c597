import type { Sourced, SourceFile } from "../../../core/objects/files.ts";
import type { Tree } from "../../../core/render/tree.ts";
import { InputError } from "../../../core/values/errors.ts";
import type { Json } from "../../../core/values/json.ts";
import { shorten } from "../../../core/values/text.ts";
import { PassFailure } from "../../../sdk/failures.ts";
import { isLimitReached, type Renderer, type RenderResult } from "../../../sdk/renderer.ts";
import type { Viewpoint } from "./choices.ts";
import type { Inputs } from "./inputs.ts";
import type { SecretTexts } from "./secret-texts.ts";

// What charts and overlays have in common.

/**
 * An entry's files, and the cluster for which they are rendered. `earlier` are the objects of the entries before it.
 */
export type Material = {
  tree: Tree;
  root: string;
  viewpoint: Viewpoint;
  inputs: Pick<Inputs, "secrets" | "decrypted" | "valuesIn">;
  earlier: readonly Sourced[];
};

/** `readsCluster`: the output depends on what the chart has looked up. `apis` identifies the cluster's capabilities. */
export type Output = { files: SourceFile[]; readsCluster?: boolean; apis?: string; isUpgrade?: boolean };

/** How to render an entry. `identity` is everything that the output depends on, except the cluster's own state. */
export type Recipe<Context> = { identity: Json; make: (renderer: Renderer, context: Context) => Promise<Output> };

/** The limit on an error's length. It fits a template's message, with the chain of templates that led to it. */
const ERROR_LENGTH = 1500;

export function outputOf({ output, error = "" }: RenderResult, secrets: SecretTexts): string {
  if (output !== undefined) return output;
  // Hide secret values. YAML reads an unquoted password that starts with `*` as an alias, and the error quotes part of
  // it.
  const words = secrets
    .hiddenIn(error)
    .replace(/(unknown anchor) '[^']*'/g, "$1")
    .replace(/^(Error: |level=WARN .*|Use --debug flag .*)/gm, "");
  const message = shorten(words.trim().replace(/\s*\n\s*/g, " "), ERROR_LENGTH);
  if (isLimitReached(error)) throw new InputError(message);
  // Keep retrying. The chart may lack a CRD or an object that it looks up, and creating those does not wake the Stack.
  throw new PassFailure({ reason: "RenderFailed", message, stalled: true });
}

/** One file for each document, so that each can be confidential or not. */
export function filesOfOutput(
  output: string,
  nameOf: (document: string, index: number) => string,
  secrets: SecretTexts,
): SourceFile[] {
  return output
    .split(/^---[ \t]*\r?\n/m)
    .filter((document) => document.trim() !== "")
    .map((document, index) => ({
      path: nameOf(document, index),
      bytes: Buffer.from(document),
      confidential: secrets.areIn(document),
    }));
}
