import { apiVersionOf, isOneOf, keyOf, type Live, type Manifest } from "../../../core/objects/object.ts";
import { kinds } from "../../../core/objects/resources.ts";
import type { JsonObject } from "../../../core/values/json.ts";
import type { Reader } from "../../../sdk/contract.ts";
import { unlessForbidden } from "../../../sdk/failures.ts";
import { inParallel } from "../../../sdk/parallel.ts";
import { ORDINARY_KINDS } from "../names.ts";
import { type Authority, forbidden, outOfReach } from "../privilege.ts";
import { isHook } from "../render/hooks.ts";
import type { Lookup, Release } from "./chart.ts";

// What a chart may learn of the objects in its cluster. `reader` has the Stack's own rights.

const withoutRecords = (live: Live): JsonObject => ({
  ...live,
  metadata: { ...live.metadata, managedFields: undefined },
});

/** Answers a chart's `lookup`. A refusal throws: "not found" would make the chart generate a new password. */
export async function lookUp(
  { resource, namespace, name }: Lookup,
  reader: Reader,
  authority: Authority,
): Promise<JsonObject | undefined> {
  const limit = await outOfReach({ ...resource, namespace, name: name ?? "" }, authority, "read");
  if (limit)
    throw forbidden(
      `the chart looks up ${resource.kind} ${[namespace, name ?? "*"].filter(Boolean).join("/")}: ${limit}`,
    );
  if (name !== undefined)
    return reader.get({ ...resource, namespace, name }).then((live) => live && withoutRecords(live));
  const items = await reader.list({ ...resource, namespace });
  return {
    apiVersion: apiVersionOf(resource),
    kind: `${resource.kind}List`,
    metadata: {},
    items: items.map(withoutRecords),
  };
}

/** Checking this many objects is enough to tell whether a release is installed. */
const MOST_PROBED = 20;

/**
 * Those of a chart's first few objects that exist. Hooks are skipped, since a failed install may have left only those.
 */
export async function liveAmong(
  objects: Manifest[],
  { namespace }: Release,
  reader: Reader,
  authority: Authority,
): Promise<Live[]> {
  const probed = objects.filter((object) => isOneOf(object, ORDINARY_KINDS) && !isHook(object)).slice(0, MOST_PROBED);
  const found = await inParallel(probed, async (object) => {
    const key = { ...keyOf(object), namespace: object.metadata.namespace || namespace };
    if (!key.name || (await outOfReach(key, authority))) return undefined;
    return unlessForbidden(reader.get(key, { metadataOnly: true }));
  });
  return found.filter((live) => live !== undefined);
}

/** Whether Helm itself has installed the release here. */
export async function hasHelmRelease({ release: name, namespace }: Release, reader: Reader): Promise<boolean> {
  const query = { ...kinds.Secret, namespace, selector: { matchLabels: { owner: "helm", name } }, metadataOnly: true };
  const records = (await unlessForbidden(reader.list(query))) ?? [];
  return records.some(({ metadata }) => ["deployed", "superseded"].includes(metadata.labels?.status ?? ""));
}
