// Finds the objects of an adopted Helm release that the Stack lacks. It never owned them, so it only reports them.

import { gunzipSync } from "node:zlib";
import * as z from "zod";
import { parseManifests } from "../../../core/objects/documents.ts";
import {
  annotationOf,
  apiVersionOf,
  describe,
  formatKey,
  idOf,
  type Live,
  type Manifest,
  refOf,
} from "../../../core/objects/object.ts";
import { kinds } from "../../../core/objects/resources.ts";
import { CONTENT_LIMITS } from "../../../core/values/allowance.ts";
import { groupBy } from "../../../core/values/groups.ts";
import { compareText, textAt } from "../../../core/values/json.ts";
import { type Child, readAll } from "../../../sdk/children.ts";
import { unlessForbidden } from "../../../sdk/failures.ts";
import { inParallel } from "../../../sdk/parallel.ts";
import { identityOf } from "../inventory.ts";
import { ORDINARY_KINDS, owningStack, WATCHABLE_KINDS } from "../names.ts";
import { outOfReach } from "../privilege.ts";
import type { StackStatus } from "../status.ts";
import type { Work } from "./work.ts";

const MOST_NAMED = 200;

type Release = { name: string; namespace: string };
type Leftovers = NonNullable<StackStatus["leftByHelm"]>;

function releaseOf(live: Live): Release | undefined {
  const [name, namespace] = ["name", "namespace"].map((part) => annotationOf(live, `meta.helm.sh/release-${part}`));
  return name && namespace ? { name, namespace } : undefined;
}

/**
 * Helm stores a release as JSON, gzipped and in base64, within the Secret's own base64. A damaged one lists nothing.
 */
function objectsInRecord(secret: Live): Manifest[] {
  try {
    const packed = Buffer.from(Buffer.from(textAt(secret, "data", "release") ?? "", "base64").toString(), "base64");
    const text = gunzipSync(packed, { maxOutputLength: CONTENT_LIMITS.bytes }).toString();
    const { manifest } = z.object({ manifest: z.string() }).parse(JSON.parse(text));
    return parseManifests(manifest, describe(secret)).map(({ object }) => object);
  } catch {
    return [];
  }
}

/** The release's objects according to Helm's own release Secret, which covers every kind. */
async function recordedIn({ name, namespace }: Release, { cluster, authority }: Work): Promise<Manifest[]> {
  if (await outOfReach({ ...kinds.Secret, namespace, name }, authority)) return [];
  const selector = { matchLabels: { owner: "helm", name, status: "deployed" } };
  const records = (await unlessForbidden(cluster.list({ ...kinds.Secret, namespace, selector }))) ?? [];
  const placed = await inParallel(records.flatMap(objectsInRecord), async (object) => {
    const resource = await cluster.resolve(refOf(object));
    const home = resource?.namespaced ? object.metadata.namespace || namespace : undefined;
    return resource ? [{ ...object, metadata: { name: object.metadata.name, namespace: home } }] : [];
  });
  return placed.flat();
}

/** The release's objects according to their Helm annotations. This works even if Helm's release Secret is deleted. */
async function markedWith(release: Release, { cluster, authority }: Work): Promise<Manifest[]> {
  const selector = { matchLabels: { "app.kubernetes.io/managed-by": "Helm" } };
  const lists = await inParallel(authority.account ? WATCHABLE_KINDS : ORDINARY_KINDS, async (type) => {
    const namespace = type.namespaced ? (authority.account ? release.namespace : authority.namespace) : undefined;
    const found = await unlessForbidden(cluster.list({ ...type, namespace, selector, metadataOnly: true }));
    return (found ?? []).map((live) => ({ ...live, apiVersion: apiVersionOf(type), kind: type.kind }));
  });
  // Skip objects with an owner. A controller may copy its object's annotations to the objects that it creates.
  return lists
    .flat()
    .filter((live) => !live.metadata.ownerReferences?.length && idOfRelease(releaseOf(live)) === idOfRelease(release));
}

const idOfRelease = (release: Release | undefined): string => `${release?.namespace}/${release?.name}`;

const asManifest = ({ apiVersion, kind, ...metadata }: Leftovers[number]): Manifest => ({ apiVersion, kind, metadata });

/**
 * The leftover objects. They are remembered in the status, because adoption removes the annotations that lead to them.
 */
export async function leftByHelm(
  found: readonly Child[],
  named: ReadonlySet<string>,
  content: string,
  work: Work,
): Promise<Leftovers> {
  const { spec, cluster, authority, ledger } = work;
  const adopted = spec.adopt ? found.flatMap(({ live }) => (live && !owningStack(live) && releaseOf(live)) || []) : [];
  const had = await inParallel(groupBy(adopted, idOfRelease), async ([release]) => [
    ...(await recordedIn(release, work)),
    ...(await markedWith(release, work)),
  ]);
  const { applied = content, leftByHelm: remembered = [] } = ledger.notes;
  const candidates = groupBy([...remembered.slice(0, MOST_NAMED).map(asManifest), ...had.flat()], idOf)
    .map(([first]) => first)
    .filter((object) => !named.has(idOf(object)));
  const limits = await inParallel(candidates, (object) => outOfReach(refOf(object), authority));
  const inReach = candidates.filter((_, index) => !limits[index]).map(refOf);
  const present = await unlessForbidden(readAll(cluster, inReach, { metadataFirst: () => true }));
  const checked = new Set(present ? inReach.map(formatKey) : []);
  const remains = (object: Manifest): boolean => {
    const live = present?.get(idOf(object));
    // An object that the Stack may not read is reported until the Stack's next change.
    return checked.has(idOf(object)) ? !!live && !owningStack(live) : applied === content || adopted.length > 0;
  };
  return candidates
    .filter(remains)
    .sort((left, right) => compareText(idOf(left), idOf(right)))
    .slice(0, MOST_NAMED)
    .map(identityOf);
}

export const leftoverNote = (entry: Leftovers[number]): string =>
  `${describe(asManifest(entry))} was in the Helm release and is not in the Stack; add it to the sources, or delete it`;
