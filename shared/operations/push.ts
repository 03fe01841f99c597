import { gzipSync } from "node:zlib";
import { packTar } from "modern-tar";
import { filesToKeep } from "../controllers/sources/manifest-files.ts";
import { digestOf, MEDIA_TYPES, REVISION_ANNOTATION, type Registry } from "../controllers/sources/oci/registry.ts";
import type { Located } from "../core/objects/documents.ts";
import { describe } from "../core/objects/object.ts";
import type { Tree } from "../core/render/tree.ts";
import { stillEncrypted } from "../core/sops/detect.ts";
import { InputError } from "../core/values/errors.ts";
import { compareText, entries, isObject, type Json, type JsonObject } from "../core/values/json.ts";
import { summarize } from "../core/values/text.ts";
import { timestamp } from "../core/values/time.ts";
import { formatYamlStream } from "../core/values/yaml.ts";

const FILE_NAME = "manifests.yaml";
const UPLOAD_TIMEOUT_MS = 300_000;
/** The offset of the operating system in a gzip header, and the value for "unknown". */
const GZIP_SYSTEM = { offset: 9, unknown: 255 };

/** Where the manifests came from. `time` is the commit's, so that the same commit gives the same artifact. */
export type Provenance = { revision?: string; source?: string; time?: Date };

export type Artifact = { manifest: Buffer; blobs: Buffer[]; digest: string };

/** Whether the value is a Secret or contains one, for example in a Stack's or a rollout's `objects`. */
function holdsSecret(value: Json | undefined): boolean {
  if (Array.isArray(value)) return value.some(holdsSecret);
  if (!isObject(value)) return false;
  return (
    (value.kind === "Secret" && value.apiVersion === "v1" && isObject(value.metadata)) ||
    entries(value).some(([, item]) => holdsSecret(item))
  );
}

export function refuseSecrets(input: Located[]): void {
  const found = input.filter(({ object }) => holdsSecret(object));
  if (found.length === 0) return;
  const places = summarize(found.map(({ object, locate }) => `${locate()}: ${describe(object)}`));
  throw new InputError(`${places}: anyone who may pull could read a Secret here; leave it out, or add --allow-secrets`);
}

/** Refuses Flux's objects. A cluster without Flux would reject them, and one with Flux would bypass the waves. */
export function refuseFlux(input: Located[]): void {
  const found = input.filter(({ object }) => /^(helm|kustomize)\.toolkit\.fluxcd\.io\//.test(object.apiVersion));
  if (found.length === 0) return;
  const places = summarize(found.map(({ object, locate }) => `${locate()}: ${describe(object)}`));
  throw new InputError(
    `${places}: this is an order to Flux, and not the application; convert it with \`wakeline import flux\`, or add --allow-flux`,
  );
}

export function refuseCiphertext(input: Located[]): void {
  const problems = input.flatMap(({ object, locate }) =>
    stillEncrypted(object) ? [`${locate()}: ${stillEncrypted(object)}`] : [],
  );
  if (problems.length > 0) throw new InputError(summarize(problems));
}

/** An artifact in Flux's format. Its digest depends on nothing but the arguments. */
export async function buildArtifact(
  input: Located[],
  { revision, source, time }: Provenance,
  asTheyAre: Tree = new Map(),
): Promise<Artifact> {
  const files = new Map([...asTheyAre].sort(([left], [right]) => compareText(left, right)));
  if (input.length > 0) files.set(FILE_NAME, Buffer.from(formatYamlStream(input.map(({ object }) => object))));
  // Called only to validate, so that files that a Source would refuse fail now.
  filesToKeep(files);
  const tar = await packTar(
    [...files].map(([name, body]) => ({ header: { name, size: body.length, mode: 0o644, mtime: new Date(0) }, body })),
  );
  const layer = gzipSync(tar);
  layer[GZIP_SYSTEM.offset] = GZIP_SYSTEM.unknown;
  const config = Buffer.from(JSON.stringify({ rootfs: { type: "layers", diff_ids: [digestOf(tar)] }, config: {} }));
  const descriptor = (mediaType: string, blob: Buffer): JsonObject => ({
    mediaType,
    size: blob.length,
    digest: digestOf(blob),
  });
  const manifest = Buffer.from(
    JSON.stringify({
      schemaVersion: 2,
      mediaType: MEDIA_TYPES.manifest,
      config: descriptor(MEDIA_TYPES.fluxConfig, config),
      layers: [descriptor(MEDIA_TYPES.fluxContent, layer)],
      annotations: {
        "org.opencontainers.image.created": timestamp(time ?? new Date(0)),
        [REVISION_ANNOTATION]: revision,
        "org.opencontainers.image.source": source,
      },
    }),
  );
  return { manifest, blobs: [config, layer], digest: digestOf(manifest) };
}

export async function pushArtifact(registry: Registry, tag: string, { manifest, blobs }: Artifact): Promise<void> {
  for (const blob of blobs) await registry.putBlob(blob, UPLOAD_TIMEOUT_MS);
  await registry.putManifest(tag, manifest);
}
