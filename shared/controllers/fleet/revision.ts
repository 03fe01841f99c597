import { createHmac } from "node:crypto";
import * as z from "zod";
import { type Bundle, type BundleRef, bundleAfter, bundleRefSchema } from "../../core/objects/bundle.ts";
import type { Sourced, SourceFile } from "../../core/objects/files.ts";
import { formatKind, isKind, keyOf } from "../../core/objects/object.ts";
import { digestOfTree, treeOfFiles } from "../../core/render/tree.ts";
import { digest, type JsonObject, stringify, textAt } from "../../core/values/json.ts";
import { openObjectSchema } from "../../sdk/source-schema.ts";
import type { Opened } from "../../sdk/sources.ts";
import { STACK } from "../stacks/names.ts";
import { asDelivered, isBareNamespace, isSecret } from "../stacks/rollout/given.ts";

// A revision consists of bundles of files, and the specs of the Stacks that read them. Waves are not part of it.

/** An entry of a Stack's `spec.sources`, with its fields for Helm or Kustomize. */
const pinnedSchema = z.object({ bundle: bundleRefSchema, fields: openObjectSchema.optional() });

export const revisionSchema = z.object({
  /** Identifies the specs and the objects, whatever files they came in. */
  content: z.string(),
  /** The key for the `content` digest and the bundles' digests. It is empty if nothing is secret. */
  key: z.string(),
  stacks: z.array(
    z.object({ name: z.string(), namespace: z.string(), spec: openObjectSchema, sources: z.array(pinnedSchema) }),
  ),
  /** The rollout's own `sources`. */
  given: bundleRefSchema.optional(),
  /** The number of Stacks, including those in `given`. */
  stackCount: z.int(),
  kinds: z.array(z.string()),
  /** For gates. `namespaces` is every namespace that is written to. `homes` is where the Stacks put their objects. */
  namespaces: z.array(z.string()),
  homes: z.array(z.string()),
});
export type Revision = z.infer<typeof revisionSchema>;

/** What a rollout's spec and sources hold. A Stack's `spec` lacks its sources. */
export type Content = { given: Opened; stacks: { name: string; namespace: string; spec: JsonObject; parts: Part[] }[] };

/** A part becomes one bundle. If it has `fields`, it is a chart or an overlay, which only the member renders. */
export type Part = Opened & { fields?: JsonObject };

const objectsOf = (parts: Part[]): Sourced[] => parts.flatMap(({ objects }) => objects);

/** The files whose objects the hub cannot read. */
const unreadOf = ({ fields, files, encrypted }: Part): SourceFile[] => (fields ? files() : encrypted);

export type Packed = { revision: Revision; bundles: Bundle[] };

/** Drops bare Namespace objects for the Stacks' namespaces. The hub creates those anyway, so they change nothing. */
export function beyondNamespaces(given: Sourced[], stacks: Content["stacks"]): Sourced[] {
  const namespaces = stacks.map(({ namespace }) => namespace);
  return given.filter(({ object }) => !isBareNamespace(object, namespaces));
}

/**
 * Whether the content may hold a secret. A ConfigMap or a Stack may contain a Secret's manifest, perhaps compressed.
 */
export function holdsSecrets({ given, stacks }: Content): boolean {
  const parts = stacks.flatMap((stack) => stack.parts);
  // Treat every chart or overlay as secret, since any of a chart's values may be a password.
  if (parts.some(({ fields }) => fields)) return true;
  const objects = objectsOf([given, ...parts]);
  const text = stringify([...objects.map(({ object }) => object), ...stacks.map(({ spec }) => spec)]);
  return objects.some(isSecret) || /\b(Secret|binaryData)\b/.test(text);
}

export function contentDigest(content: Content, key: string): string {
  const stacks = content.stacks.map(({ name, namespace, spec, parts }) => [
    { name, namespace, spec },
    asDelivered(objectsOf(parts), namespace, spec.serviceAccountName !== undefined).map(({ object }) => object),
    ...parts.flatMap((part) =>
      unreadOf(part).length > 0 ? [[part.fields ?? null, digestOfTree(treeOfFiles(unreadOf(part)))]] : [],
    ),
  ]);
  return createHmac("sha256", key)
    .update(
      digest([beyondNamespaces(content.given.objects, content.stacks).map(({ object }) => object), ...stacks], 64),
    )
    .digest("hex")
    .slice(0, 10);
}

const distinct = (names: (string | undefined)[]): string[] => [...new Set(names.flatMap((name) => name ?? []))].sort();

/** Compresses the files into bundles, which is slow for large files. Unchanged files are shared with `earlier`. */
export function packContent(content: Content, key: string, earlier?: Packed): Packed {
  const bundles: Bundle[] = [];
  const pack = ({ files }: Opened, before: BundleRef | undefined): BundleRef => {
    const base = earlier?.bundles.find(({ ref }) => ref.digest === before?.digest);
    const bundle = bundleAfter(base, files(), key);
    bundles.push(bundle);
    return bundle.ref;
  };
  const earlierOf = ({ name, namespace }: Content["stacks"][number]): Revision["stacks"][number] | undefined =>
    earlier?.revision.stacks.find((stack) => stack.name === name && stack.namespace === namespace);
  const objects = content.given.objects.map(({ object }) => object);
  const nested = objects.filter((object) => isKind(object, STACK));
  const allStacks = [
    ...content.stacks,
    ...nested.map(({ metadata, spec }) => ({ namespace: metadata.namespace, spec })),
  ];
  const homes = distinct(allStacks.map(({ namespace, spec }) => textAt(spec, "targetNamespace") ?? namespace));
  const namespaces = distinct([...homes, ...[...allStacks, ...objects.map(keyOf)].map(({ namespace }) => namespace)]);
  const revision = {
    content: contentDigest(content, key),
    key,
    stacks: content.stacks.map((stack) => ({
      name: stack.name,
      namespace: stack.namespace,
      spec: stack.spec,
      sources: stack.parts.map((part, index) => ({
        bundle: pack(part, earlierOf(stack)?.sources[index]?.bundle),
        fields: part.fields,
      })),
    })),
    given: objects.length > 0 ? pack(content.given, earlier?.revision.given) : undefined,
    stackCount: allStacks.length,
    kinds: distinct([...objects.map(keyOf), ...content.stacks.map(() => STACK)].map(formatKind)),
    namespaces,
    homes: homes.length > 0 ? homes : namespaces,
  };
  return { revision, bundles };
}
