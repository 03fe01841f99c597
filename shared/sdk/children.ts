import { formatKind, type GroupKind, idOf, type Live, type Manifest, type Ref, refOf } from "../core/objects/object.ts";
import type { Selector } from "../core/objects/selector.ts";
import { groupBy } from "../core/values/groups.ts";
import type { Applying, Cluster, Query, Reader, Written } from "./contract.ts";
import { accepted, unlessForbidden } from "./failures.ts";
import { inParallel } from "./parallel.ts";

/** A desired object, the live object of the same name, and the options for applying it. */
export type Child = Applying & { confidential?: boolean };

export type ReadOptions = {
  /** Matches the objects that we wrote earlier, so that one list request finds them. */
  selector?: Selector;
  /** Objects that the selector does not match count as absent. */
  selectedOnly?: boolean;
  /** Whether to read only the metadata of this kind at first. Objects that match `needsContent` are then read whole. */
  metadataFirst?: (type: GroupKind) => boolean;
  needsContent?: (live: Live) => boolean;
};

/** Up to this many objects of one kind and namespace are read one by one, since a list could cost more. */
const FEW = 3;

/** Reads `refs`, which must all have the same kind and namespace. */
async function readGroup(reader: Reader, refs: Ref[], options: ReadOptions): Promise<Live[]> {
  const [{ group, kind, version, namespace }] = refs as [Ref];
  const { selector, selectedOnly, metadataFirst, needsContent = () => false } = options;
  const names = new Set(refs.map(({ name }) => name));
  const scope = { group, kind, version, namespace };
  const metadataOnly = metadataFirst?.(scope) ?? false;
  const getEach = async (some: string[], isBrief = false): Promise<Live[]> =>
    (await inParallel(some, (name) => reader.get({ ...scope, name }, { metadataOnly: isBrief }))).flatMap(
      (live) => live ?? [],
    );
  // Gives `undefined` if the account may `get` but not `list`.
  const list = async (query: Pick<Query, "selector" | "metadataOnly">): Promise<Live[] | undefined> =>
    (await unlessForbidden(reader.list({ ...scope, ...query })))?.filter(({ metadata }) => names.has(metadata.name));
  const namesOf = (objects: Live[]): string[] => objects.map(({ metadata }) => metadata.name);

  const listed = names.size > FEW ? await list({ selector, metadataOnly }) : undefined;
  if (!listed) return getEach([...names], metadataOnly && !options.needsContent);
  const partial = metadataOnly ? listed.filter(needsContent) : [];
  const whole = (partial.length > FEW && (await list({ selector }))) || (await getEach(namesOf(partial)));
  const reread = new Set(namesOf(partial.length > FEW ? listed : partial));
  const found = [...listed.filter(({ metadata }) => !reread.has(metadata.name)), ...whole];
  if (!selector || selectedOnly) return found;

  // Check the names that the selector did not find. Most do not exist, but an object may belong to someone else or have
  // lost its label.
  const seen = new Set(namesOf(found));
  const rest = [...names].filter((name) => !seen.has(name));
  const present = rest.length > FEW ? await list({ metadataOnly: true }) : undefined;
  return [...found, ...(await getEach(present ? namesOf(present).filter((name) => !seen.has(name)) : rest))];
}

/**
 * Reads many objects, and returns them keyed by `formatKey`. Where a kind and namespace has more than a few of them, it
 * uses a list request.
 */
export async function readAll(
  reader: Reader,
  refs: readonly Ref[],
  options: ReadOptions = {},
): Promise<Map<string, Live>> {
  const groups = groupBy(refs, (ref) => `${formatKind(ref)} ${ref.version} ${ref.namespace}`);
  const found = await inParallel(groups, (group) => readGroup(reader, group, options));
  return new Map(found.flat().map((live) => [idOf(live), live]));
}

/**
 * Pairs each desired object with its live one. Read all targets before writing any: the reconcile's inputs are
 * rechecked after a target is read, and this way that happens only once.
 */
export async function readChildren(
  reader: Reader,
  objects: readonly Manifest[],
  options?: ReadOptions,
): Promise<Child[]> {
  // Without a selector, a list would bring every object of the kind, whoever it belongs to.
  if (!options?.selector)
    return inParallel(objects, async (object) => ({ object, live: await reader.get(refOf(object)) }));
  const found = await readAll(reader, objects.map(refOf), options);
  return objects.map((object) => ({ object, live: found.get(idOf(object)) }));
}

export async function applyChild(cluster: Cluster, child: Child): Promise<Exclude<Written, { result: "refused" }>> {
  return accepted(await cluster.write({ do: "apply", ...child }));
}
