// Lets a controller that has written ConfigMaps and Secrets wait for the reloads that this causes.

import { ownAnnotation } from "../../core/objects/bookkeeping.ts";
import { findCondition } from "../../core/objects/conditions.ts";
import { annotationOf, idOf, isOneOf, type Live, type Manifest } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { RECORD } from "../../core/objects/well-known.ts";
import { groupBy } from "../../core/values/groups.ts";
import { digest, type Json, listAt, textAt } from "../../core/values/json.ts";
import type { Pass } from "../../sdk/contract.ts";
import { annotate } from "../../sdk/metadata-writes.ts";
import { inParallel } from "../../sdk/parallel.ts";
import { isRefreshed, REFRESH } from "../../sdk/refresh.ts";
import { SKIPS_WINDOWS } from "../restarts/names.ts";
import { RELOAD } from "./names.ts";

const wordsOf = (input: Json): string => `${textAt(input, "kind")} ${textAt(input, "name")}`;

/** Whether to wait for the Reload: it has not refreshed yet, or it is busy with or has failed on a written object. */
function isConcerned(reload: Live, written: ReadonlySet<string>): boolean {
  if (!isRefreshed(reload)) return true;
  const { status, reason = "" } = findCondition(reload.status, "Ready") ?? {};
  const causes = ["Restarting", "RestartFailed"].includes(reason)
    ? (textAt(reload, "status", "lastRestart", "causes") ?? "").split(", ")
    : [];
  const owed = listAt(reload, "status", "owed", "inputs").map(wordsOf);
  return status !== "True" && [...owed, ...causes].some((words) => written.has(words));
}

/**
 * The Reloads that have not finished with `objects`. Each is asked to refresh once for each `request`, since its status
 * may be from before the write. With `isUrgent`, they do not wait for a window.
 */
export async function unfinishedReloads(
  objects: readonly Manifest[],
  { writer, request, isUrgent }: { writer: Live; request: string; isUrgent: boolean },
  { cluster, modules, isRehearsal }: Pass,
): Promise<Live[]> {
  if (isRehearsal || !modules.some(({ kinds: own = [] }) => own.some(({ resource }) => resource === RELOAD))) return [];
  // Each writer has its own annotation. Two that shared one would overwrite each other's request forever.
  const annotation = ownAnnotation(RECORD, `asked.${digest(idOf(writer), 8)}`);
  const value = digest([idOf(writer), request, isUrgent], 10);
  const asking = { [annotation]: value, [REFRESH]: value, ...(isUrgent && { [SKIPS_WINDOWS]: "true" }) };
  const inputs = objects.filter((object) => isOneOf(object, [kinds.ConfigMap, kinds.Secret]));
  const found = await inParallel(
    groupBy(inputs, ({ metadata }) => metadata.namespace ?? ""),
    async (group) => {
      const written = new Set(group.map(({ kind, metadata }) => `${kind} ${metadata.name}`));
      const all = await cluster.list({ ...RELOAD, namespace: group[0].metadata.namespace });
      const following = all.filter((live) =>
        listAt(live, "status", "inputs").some((input) => written.has(wordsOf(input))),
      );
      const asked = await inParallel(following, async (live) =>
        annotationOf(live, annotation) === value ? live : annotate(cluster, live, asking),
      );
      return asked.filter((live) => isConcerned(live, written));
    },
  );
  return found.flat();
}
