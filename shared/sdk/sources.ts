import { type Bundle, type BundleRef, filesOfBundle } from "../core/objects/bundle.ts";
import { toManifest } from "../core/objects/documents.ts";
import { fileOf, type Sourced, type SourceFile } from "../core/objects/files.ts";
import { byName, keyFor, type Live, type Metadata } from "../core/objects/object.ts";
import { filesOfPackage } from "../core/objects/package.ts";
import { kinds } from "../core/objects/resources.ts";
import { CHART_FILE, foldersWith, treeOfFiles } from "../core/render/tree.ts";
import { sopsFormatOf } from "../core/sops/detect.ts";
import { Allowance } from "../core/values/allowance.ts";
import { InputError } from "../core/values/errors.ts";
import { compareText, formatPath, type Path, stringify } from "../core/values/json.ts";
import { bundleIn, partKeys, pinnedShelf, readParts } from "./bundle-store.ts";
import type { Reader } from "./contract.ts";
import { StaleRead } from "./failures.ts";
import { bundleRefOf, contentSelector, contentShelf, indexIn, type Origin } from "./fetched-content.ts";
import { inParallel } from "./parallel.ts";
import { parsedFiles } from "./parsed-files.ts";
import type { SourceEntry } from "./source-schema.ts";

/** An entry of `spec.sources`, with the ConfigMaps or Secrets that hold its files. */
export type Fetched<Entry extends SourceEntry = SourceEntry> = {
  source: Entry;
  path: Path;
  holders: Live[];
  /** Set if the holders are the parts of a bundle. */
  bundle?: Bundle;
  origin?: Origin;
  /** The folder of the bundle where the entry's paths begin. */
  root?: string;
};

/** Fetch at most this many by one list. Each holds up to 1 MiB, so the list stays within the content limit. */
const MOST_LISTED = 32;

type Reading = { reader: Reader; subject: Pick<Metadata, "name" | "namespace">; place: string };

async function fetchContent(
  name: string,
  { reader, subject, place }: Reading,
): Promise<Omit<Fetched, "source" | "path">> {
  const shelf = contentShelf(subject.namespace ?? "", name);
  const query = { ...kinds.Secret, namespace: shelf.namespace, selector: contentSelector(name), metadataOnly: true };
  const listed = new Map((await reader.list(query)).map((secret) => [secret.metadata.name, secret]));
  const index = indexIn(listed.get(shelf.stem));
  const keys = index && partKeys(shelf, bundleRefOf(index));
  if (!index || !keys?.every((key) => listed.has(key.name)))
    throw new InputError(`${place}: the source ${shelf.namespace}/${name} does not exist, or has fetched nothing yet`);
  const holders = await readParts(reader, keys);
  if (!holders) throw new StaleRead(`the source ${shelf.namespace}/${name} was replaced while it was being read`);
  // Content that older releases stored is not a bundle. `bundle` is then undefined, and it is read as packages.
  const bundle = bundleIn(holders, bundleRefOf(index));
  return { holders, bundle, origin: { revision: index.revision, commit: index.commit }, root: index.root };
}

async function fetchPinned(
  ref: BundleRef,
  { reader, subject, place }: Reading,
): Promise<Omit<Fetched, "source" | "path">> {
  const holders = await readParts(reader, partKeys(pinnedShelf(subject), ref));
  const bundle = bundleIn(holders, ref);
  if (holders && bundle) return { holders, bundle };
  throw new InputError(`${place}: the Secrets of the bundle ${ref.digest} are missing, or have been replaced`);
}

/** Reads the ConfigMaps and Secrets behind each entry. `subject` is the object that the entries belong to. */
export function fetchSources<Entry extends SourceEntry>(
  reader: Reader,
  sources: readonly Entry[],
  subject: Reading["subject"],
  field: Path = ["spec", "sources"],
): Promise<Fetched<Entry>[]> {
  const { namespace } = subject;
  const stored = new Allowance();
  return inParallel(sources, async (source, index) => {
    const path = [...field, index];
    const place = formatPath(path);
    const counted = <T extends Live | undefined>(holder: T): T => {
      // Count 3/4 of the stored size, because base64 is a third larger than the bytes that it encodes.
      stored.spend({ bytes: stringify([holder?.data ?? null, holder?.binaryData ?? null]).length * 0.75 }, () => place);
      return holder;
    };
    const counting: Reader = {
      get: (ref) => reader.get(ref).then(counted),
      list: async (query) => (await reader.list(query)).map(counted),
    };
    const reading = { reader: counting, subject, place };
    if (source.source) return { source, path, ...(await fetchContent(source.source.name, reading)) };
    if (source.bundle) return { source, path, root: source.root, ...(await fetchPinned(source.bundle, reading)) };
    const { name, selector } = source.configMap ?? source.secret ?? {};
    const type = source.secret ? kinds.Secret : kinds.ConfigMap;
    const get = async (wanted: string): Promise<Live> => {
      const holder = await counting.get(keyFor(type, namespace, wanted));
      if (!holder) throw new InputError(`${place}: ${type.kind} ${namespace}/${wanted} does not exist`);
      return holder;
    };
    if (!selector) return { source, path, holders: name === undefined ? [] : [await get(name)] };
    const query = { ...type, namespace, selector };
    const matched = await reader.list({ ...query, metadataOnly: true });
    const holders =
      matched.length * sources.length <= MOST_LISTED
        ? await counting.list(query)
        : await inParallel(matched, ({ metadata }) => get(metadata.name), 4);
    if (holders.length === 0) throw new InputError(`${place}: no ${type.kind} in ${namespace} matches the selector`);
    return { source, path, holders: holders.sort(byName) };
  });
}

/**
 * The content of sources. Files that SOPS has encrypted are in `encrypted`, and their objects are not in `objects`.
 * `files` gives every file, for a caller that stores them.
 */
export type Opened = { objects: Sourced[]; encrypted: SourceFile[]; files: () => SourceFile[] };

/** Parses one source. An empty source is refused, since it would mean "remove everything". */
function openSource({ source, path, holders, bundle }: Fetched, allowance: Allowance): Opened[] {
  const checked = (opened: Opened, what = ""): Opened => {
    if (opened.objects.length + opened.encrypted.length > 0) return opened;
    throw new InputError(`${formatPath(path)}: ${what}renders nothing`);
  };
  const open = (files: SourceFile[]): Opened => {
    const encrypted = new Set(files.filter(sopsFormatOf));
    const readable = files.filter((file) => !encrypted.has(file));
    return { objects: parsedFiles(readable, allowance), encrypted: [...encrypted], files: () => files };
  };
  if (bundle) {
    const all = filesOfBundle(bundle);
    const manifests = all.filter(({ isAside }) => !isAside);
    if (manifests.length === 0 && all.length > 0) throw new InputError(`${formatPath(path)}: ${needsProgram(all)}`);
    return [checked(open(manifests))];
  }
  if (holders.length > 0)
    return holders.map((holder) => {
      const files = filesOfPackage(holder).map((file) => ({ ...file, confidential: source.secret !== undefined }));
      return checked(open(files), `${holder.kind} ${holder.metadata.name} `);
    });
  const objects = (source.objects ?? []).map((value, position) => {
    const locate = (): string => formatPath([...path, "objects", position]);
    return { object: toManifest(value, locate), locate, confidential: false };
  });
  return [checked({ objects, encrypted: [], files: () => [fileOf(objects, formatPath([...path, "objects"]))] })];
}

function needsProgram(files: readonly SourceFile[]): string {
  const [chart] = foldersWith(treeOfFiles(files), [CHART_FILE]).sort(compareText);
  return chart === undefined
    ? "the content needs Kustomize; give the entry `kustomize: {}`, with a path if there are several overlays"
    : `${chart || "the content"} is a Helm chart; give the entry \`helm: {}\`, or \`kustomize\` with a path beside the chart`;
}

export function openSources(fetched: readonly Fetched[], allowance: Allowance): Opened {
  const opened = fetched.flatMap((item) => openSource(item, allowance));
  return {
    objects: opened.flatMap(({ objects }) => objects),
    encrypted: opened.flatMap(({ encrypted }) => encrypted),
    files: () => opened.flatMap(({ files }) => files()),
  };
}
