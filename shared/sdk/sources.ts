import { unpack } from "../core/objects/bundle.ts";
import { type Located, toManifest } from "../core/objects/documents.ts";
import { byName, keyFor, type Live } from "../core/objects/object.ts";
import { kinds } from "../core/objects/resources.ts";
import { InputError } from "../core/values/errors.ts";
import { formatPath, type Path } from "../core/values/json.ts";
import type { Reader } from "./contract.ts";
import { inParallel } from "./parallel.ts";
import type { Source } from "./source-schema.ts";

/** `confidential` objects came out of a Secret: no message may quote their values. */
export type Sourced = Located & { confidential: boolean };

/** An entry of `spec.sources`, with the ConfigMaps or Secrets that it names. */
export type Fetched = { source: Source; index: number; bundles: Live[] };

const placeOf = (index: number, ...rest: Path): string => formatPath(["spec", "sources", index, ...rest]);

export function fetchSources(reader: Reader, sources: readonly Source[], namespace: string): Promise<Fetched[]> {
  return inParallel(sources, async (source, index) => {
    const { name, selector } = source.configMap ?? source.secret ?? {};
    const type = source.secret ? kinds.Secret : kinds.ConfigMap;
    if (name !== undefined) {
      const bundle = await reader.get(keyFor(type, namespace, name));
      if (!bundle) throw new InputError(`${placeOf(index)}: ${type.kind} ${namespace}/${name} does not exist`);
      return { source, index, bundles: [bundle] };
    }
    const bundles = selector ? await reader.list({ ...type, namespace, selector }) : [];
    if (selector && bundles.length === 0)
      throw new InputError(`${placeOf(index)}: no ${type.kind} in ${namespace} matches the selector`);
    return { source, index, bundles: bundles.sort(byName) };
  });
}

/** The objects of one source. An empty one is refused, since it would read as "remove everything". */
export function openSource({ source, index, bundles }: Fetched): Sourced[] {
  const inline = (source.objects ?? []).map((value, position) => {
    const locate = (): string => placeOf(index, "objects", position);
    return { object: toManifest(value, locate), locate };
  });
  const unpacked = bundles.flatMap((bundle) => {
    const objects = unpack(bundle);
    if (objects.length > 0) return objects;
    throw new InputError(`${placeOf(index)}: ${bundle.kind} ${bundle.metadata.name} renders nothing`);
  });
  if (inline.length + unpacked.length === 0) throw new InputError(`${placeOf(index)}: renders nothing`);
  return [...inline, ...unpacked].map((item) => ({ ...item, confidential: source.secret !== undefined }));
}
