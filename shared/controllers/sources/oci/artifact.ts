import { InputError } from "../../../core/values/errors.ts";
import { shorten } from "../../../core/values/text.ts";
import { remoteFailure } from "../../../sdk/answers.ts";
import { unpackChart } from "../helm/archive.ts";
import { CHART_CONFIG, CHART_LAYERS } from "../helm/names.ts";
import { FETCH_LIMITS } from "../names.ts";
import type { Files, Known, Resolved } from "../remote.ts";
import type { OciSpec } from "../schema.ts";
import { collect, mayHoldObjects } from "../tree/collect.ts";
import { treeOf } from "../tree/walk.ts";
import { highestIn } from "../versions.ts";
import { isGzip, Unpacking } from "./archive.ts";
import { TAG } from "./reference.ts";
import { type Descriptor, MEDIA_TYPES, type OciManifest, REVISION_ANNOTATION, type Registry } from "./registry.ts";
import { checkSignature, type Signers } from "./signatures.ts";

const TITLE = "org.opencontainers.image.title";
/** The annotation that oras puts on a layer made from a folder. Any other layer with a title is a single file. */
const ORAS_FOLDER = "io.deis.oras.content.unpack";
const MOST_LAYERS = 100;

const titleOf = ({ annotations }: Descriptor): string | undefined =>
  annotations?.[ORAS_FOLDER] ? undefined : annotations?.[TITLE];

function isLargeOtherFile(layer: Descriptor): boolean {
  const title = titleOf(layer);
  const isOther =
    title !== undefined && !mayHoldObjects(title) && !/\.(tar|t?gz)$/.test(title) && !layer.mediaType.includes("gzip");
  return isOther && layer.size > FETCH_LIMITS.otherFileBytes;
}

const chartLayerOf = ({ config, layers }: OciManifest): Descriptor | undefined =>
  layers?.find(
    ({ mediaType }) =>
      mediaType === CHART_LAYERS[0] || (config?.mediaType === CHART_CONFIG && CHART_LAYERS.includes(mediaType)),
  );

export async function chartArchiveOf(registry: Registry, manifest: OciManifest, url: string): Promise<Uint8Array> {
  const layer = chartLayerOf(manifest);
  if (!layer) throw new InputError(`${url} is not a Helm chart`);
  return registry.blob(layer, FETCH_LIMITS.downloadBytes);
}

function contentLayers({ layers, manifests }: OciManifest, url: string): Descriptor[] {
  if (manifests || !layers?.length)
    throw new InputError(`${url} is an index or has no layer, and so holds no manifests`);
  const flux = layers.filter(({ mediaType }) => mediaType === MEDIA_TYPES.fluxContent);
  const chosen = flux.length > 0 ? flux : layers.filter((layer) => !isLargeOtherFile(layer));
  if (chosen.length > MOST_LAYERS) throw new InputError(`${url} has more than the limit of ${MOST_LAYERS} layers`);
  if (chosen.reduce((sum, { size }) => sum + size, 0) > FETCH_LIMITS.downloadBytes)
    throw new InputError(`${url} is larger than the limit of ${FETCH_LIMITS.downloadBytes / 2 ** 20} MiB`);
  return chosen;
}

async function filesOf(registry: Registry, layers: Descriptor[]): Promise<Files> {
  const unpacking = new Unpacking();
  let bytesLeft = FETCH_LIMITS.downloadBytes;
  for (const layer of layers) {
    const bytes = await registry.blob(layer, bytesLeft);
    bytesLeft -= bytes.length;
    const title = titleOf(layer);
    if (title && !isGzip(bytes) && !title.endsWith(".tar")) unpacking.add(title, bytes);
    else await unpacking.addArchive(bytes);
  }
  return unpacking.files;
}

async function tagOf(registry: Registry, { url, tag, semver, digest }: OciSpec): Promise<string | undefined> {
  if (!semver) return digest ? undefined : (tag ?? "latest");
  const tags = (await registry.tags()).filter((name) => TAG.test(name));
  const highest = highestIn(semver, tags);
  if (!highest) throw remoteFailure("NotFound", `no tag of ${url} is in the range ${semver}`);
  return highest;
}

/** `url` names the artifact in messages. The manifest is read only when it is needed. */
export type FoundArtifact = { revision: string; url: string; digest: string; manifest: () => Promise<OciManifest> };

export async function findArtifact(registry: Registry, spec: OciSpec): Promise<FoundArtifact> {
  const tag = await tagOf(registry, spec);
  const reference = tag ?? spec.digest ?? "";
  const url = `${spec.url}${tag ? ":" : "@"}${reference}`;
  const claimed = await registry.claimedDigest(reference);
  let read: OciManifest | undefined;
  const manifest = async (): Promise<OciManifest> => {
    read ??= await registry.manifest(claimed ?? reference);
    if (!read) throw remoteFailure("NotFound", `${url} does not exist`);
    return read;
  };
  const digest = claimed ?? (await manifest()).digest;
  return { revision: tag ? `${tag}@${digest}` : digest, url, digest, manifest };
}

/** With `signers`, an artifact that none of them has signed is refused, and no older one is taken in its place. */
export async function resolveArtifact(
  registry: Registry,
  spec: OciSpec,
  { signers, known, isChart }: { signers?: Signers; known?: Known; isChart?: boolean },
): Promise<Resolved> {
  const { revision, url, digest, manifest } = await findArtifact(registry, spec);
  if (signers && revision !== known?.revision) await checkSignature(registry, digest, signers.keys, signers.keyless);
  return {
    revision,
    async commit() {
      const commit = (await manifest()).annotations?.[REVISION_ANNOTATION];
      return commit && shorten(commit, 200);
    },
    async files() {
      const read = await manifest();
      return isChart || chartLayerOf(read)
        ? unpackChart(await chartArchiveOf(registry, read, url), url)
        : collect(treeOf(await filesOf(registry, contentLayers(read, url))), spec.path);
    },
  };
}
