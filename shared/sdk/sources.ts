import { unpack } from "../core/objects/bundle.ts";
import { type Located, toManifest } from "../core/objects/documents.ts";
import { byName, keyFor, type Live } from "../core/objects/object.ts";
import { kinds } from "../core/objects/resources.ts";
import { Allowance } from "../core/values/allowance.ts";
import { InputError } from "../core/values/errors.ts";
import { formatPath, type Path, stringify } from "../core/values/json.ts";
import type { Reader } from "./contract.ts";
import { StaleRead } from "./failures.ts";
import { type ContentIndex, contentIn, contentSelector } from "./fetched-content.ts";
import { inParallel } from "./parallel.ts";
import type { SourceEntry } from "./source-schema.ts";

/** `confidential` objects came out of a Secret: no message may quote their values. */
export type Sourced = Located & { confidential: boolean };

/** An entry of `spec.sources`, with the ConfigMaps or Secrets that it names. */
export type Fetched = { source: SourceEntry; path: Path; bundles: Live[]; origin?: ContentIndex };

/** A ConfigMap or Secret holds up to 1 MiB, so a list of this many stays within the limit. */
const MOST_LISTED = 32;

export function fetchSources(
  reader: Reader,
  sources: readonly SourceEntry[],
  namespace: string,
  field: Path = ["spec", "sources"],
): Promise<Fetched[]> {
  const stored = new Allowance();
  return inParallel(sources, async (source, index) => {
    const path = [...field, index];
    const { name, selector } = source.configMap ?? source.secret ?? {};
    const type = source.secret || source.source ? kinds.Secret : kinds.ConfigMap;
    const counted = (bundle: Live): Live => {
      const bytes = stringify([bundle.data ?? null, bundle.binaryData ?? null]).length;
      // Base64 makes a third more of what unpacking will count.
      stored.spend({ bytes: bytes * 0.75 }, () => formatPath(path));
      return bundle;
    };
    const get = async (wanted: string): Promise<Live> => {
      const bundle = await reader.get(keyFor(type, namespace, wanted));
      if (!bundle) throw new InputError(`${formatPath(path)}: ${type.kind} ${namespace}/${wanted} does not exist`);
      return counted(bundle);
    };
    if (source.source) {
      const query = { ...type, namespace, selector: contentSelector(source.source.name), metadataOnly: true };
      const content = contentIn(await reader.list(query), source.source.name);
      if (!content)
        throw new InputError(
          `${formatPath(path)}: the source ${namespace}/${source.source.name} does not exist, or has fetched nothing yet`,
        );
      const getPart = async ({ metadata }: Live): Promise<Live> => {
        const part = await reader.get(keyFor(type, namespace, metadata.name));
        if (!part) throw new StaleRead(`Secret ${namespace}/${metadata.name} was replaced while it was being read`);
        return counted(part);
      };
      const bundles = await inParallel(content.parts, getPart, 4);
      return { source, path, bundles, origin: content.index };
    }
    if (!selector) return { source, path, bundles: name === undefined ? [] : [await get(name)] };
    const query = { ...type, namespace, selector };
    const matched = await reader.list({ ...query, metadataOnly: true });
    const bundles =
      matched.length * sources.length <= MOST_LISTED
        ? (await reader.list(query)).map(counted)
        : await inParallel(matched, ({ metadata }) => get(metadata.name), 4);
    if (bundles.length === 0)
      throw new InputError(`${formatPath(path)}: no ${type.kind} in ${namespace} matches the selector`);
    return { source, path, bundles: bundles.sort(byName) };
  });
}

/** The objects of one source. An empty one is refused, since it would read as "remove everything". */
function openSource({ source, path, bundles }: Fetched, allowance: Allowance): Sourced[] {
  const inline = (source.objects ?? []).map((value, position) => {
    const locate = (): string => formatPath([...path, "objects", position]);
    return { object: toManifest(value, locate), locate };
  });
  const unpacked = bundles.flatMap((bundle) => {
    const objects = unpack(bundle, allowance);
    if (objects.length > 0) return objects;
    throw new InputError(`${formatPath(path)}: ${bundle.kind} ${bundle.metadata.name} renders nothing`);
  });
  if (inline.length + unpacked.length === 0) throw new InputError(`${formatPath(path)}: renders nothing`);
  return [...inline, ...unpacked].map((item) => ({ ...item, confidential: source.secret !== undefined }));
}

export function openSources(fetched: readonly Fetched[], allowance: Allowance): Sourced[] {
  return fetched.flatMap((item) => openSource(item, allowance));
}
