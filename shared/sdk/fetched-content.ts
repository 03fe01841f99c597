import * as z from "zod";
import { annotationOf, byName, type Live } from "../core/objects/object.ts";
import type { Selector } from "../core/objects/selector.ts";
import { parseJson } from "../core/values/json.ts";

// Content that was fetched from a registry or from Git lies in Secrets: parts that hold the objects, and an index that
// says which parts are in force. The index is written last, so a reader never sees half of a revision.

/** A label on the index and the parts: the name by which `spec.sources` refers to them. */
export const CONTENT_OF = "wakeline.dev/content-of";
/** An annotation on the index. */
export const CONTENT_INDEX = "wakeline.dev/content-index";
/** An annotation on each part: the `content` that it is a part of. */
export const CONTENT_PART = "wakeline.dev/content-part";

export const originSchema = z.object({
  revision: z.string().max(512).describe("The tag or branch, if there is one, with the digest or commit."),
  commit: z.string().max(256).optional().describe("The commit that an artifact says it was made from."),
});

const indexSchema = originSchema.extend({ content: z.string(), parts: z.int().min(1), asked: z.string() });

/** `content` identifies the objects, and `asked` the request that they answer. */
export type ContentIndex = z.infer<typeof indexSchema>;

export const indexName = (name: string): string => `${name}.content`;
export const contentSelector = (name: string): Selector => ({ matchLabels: { [CONTENT_OF]: name } });

/** What is in force among the Secrets with the label. `undefined` unless all of it is there. */
export function contentIn(secrets: readonly Live[], name: string): { index: ContentIndex; parts: Live[] } | undefined {
  const head = secrets.find(({ metadata }) => metadata.name === indexName(name));
  const index = indexSchema.safeParse(parseJson((head && annotationOf(head, CONTENT_INDEX)) ?? "")).data;
  if (!index) return undefined;
  const isPart = (secret: Live): boolean =>
    annotationOf(secret, CONTENT_PART) === index.content && secret.metadata.name.startsWith(`${indexName(name)}-`);
  const parts = secrets.filter(isPart).sort(byName);
  return parts.length === index.parts ? { index, parts } : undefined;
}
