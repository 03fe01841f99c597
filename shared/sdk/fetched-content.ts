import * as z from "zod";
import { type BundleRef, bundleRefSchema } from "../core/objects/bundle.ts";
import { type Key, keyFor, type Live } from "../core/objects/object.ts";
import { jsonAnnotation } from "../core/objects/records.ts";
import { kinds } from "../core/objects/resources.ts";
import type { Selector } from "../core/objects/selector.ts";
import type { Shelf } from "./bundle-store.ts";

// Content fetched from a registry or from Git is stored as a bundle in Secrets. One more Secret, the index, names the
// current bundle. The index is written last, so a reader never sees a partly written version.

/** A label on the index and on the bundle's Secrets. Its value is the name that `spec.sources` refers to. */
export const CONTENT_OF = "wakeline.dev/content-of";
/** The annotation on the index Secret that holds the `ContentIndex` as JSON. */
export const CONTENT_INDEX = "wakeline.dev/content-index";

export const originSchema = z.object({
  revision: z.string().max(512).describe("The tag or branch, if there is one, with the digest or commit."),
  commit: z.string().max(256).optional().describe("The commit that an artifact says it was made from."),
});

export type Origin = z.infer<typeof originSchema>;

const indexSchema = originSchema.extend({
  content: z.string().regex(/^[0-9a-f]+$/),
  parts: bundleRefSchema.shape.parts,
  asked: z.string(),
  pin: z.string().optional(),
  root: z.string().optional(),
});

/**
 * `content` is the bundle's digest. `asked` identifies the request that fetched it, and `pin` the pin, if any. `root`
 * is the folder that was requested. If `root` is absent, the bundle holds only manifests and no supporting files.
 */
export type ContentIndex = z.infer<typeof indexSchema>;

export const contentSelector = (name: string): Selector => ({ matchLabels: { [CONTENT_OF]: name } });

/** Where a source's content is stored. The index Secret's name is the `stem` itself. */
export const contentShelf = (namespace: string, name: string): Shelf => ({ namespace, stem: `${name}.content` });

export const indexKey = ({ namespace, stem }: Shelf): Key => keyFor(kinds.Secret, namespace, stem);

export const bundleRefOf = ({ content, parts }: ContentIndex): BundleRef => ({ digest: content, parts });

export const indexIn = (secret: Live | undefined): ContentIndex | undefined =>
  jsonAnnotation(indexSchema, secret, CONTENT_INDEX);
