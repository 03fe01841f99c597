import { randomUUID } from "node:crypto";
import { readinessOf } from "../controllers/index.ts";
import { findCondition } from "../core/objects/conditions.ts";
import { annotationOf, describe, formatKey, type Key, type Live } from "../core/objects/object.ts";
import { PENDING } from "../core/objects/readiness.ts";
import { InputError } from "../core/values/errors.ts";
import { type JsonObject, textAt } from "../core/values/json.ts";
import type { Cluster, Reader } from "../sdk/contract.ts";
import { rerunIfStale } from "../sdk/failures.ts";
import { annotate } from "../sdk/metadata-writes.ts";
import { isRefreshed, REFRESH } from "../sdk/refresh.ts";
import { waitFor } from "./wait.ts";

export async function existing(cluster: Reader, key: Key): Promise<Live> {
  const live = await cluster.get(key);
  if (!live) throw new InputError(`${formatKey(key)} does not exist`);
  return live;
}

/** Requests a reconcile of the object. `more` holds other annotations to set in the same write. */
export function requestRefresh(cluster: Cluster, key: Key, more: JsonObject = {}): Promise<Live> {
  const request = randomUUID();
  return rerunIfStale(async () => {
    const live = await annotate(cluster, await existing(cluster, key), { ...more, [REFRESH]: request });
    if (annotationOf(live, REFRESH) !== request) throw new InputError(`${describe(live)}, or its cluster, is paused`);
    return live;
  });
}

/** Makes a Source poll now, and returns its revision afterwards. Throws if the poll fails. */
export async function refreshSource(
  cluster: Cluster,
  key: Key,
  timeoutMs: number,
  more: JsonObject = {},
): Promise<string> {
  await requestRefresh(cluster, key, more);
  const answer = async (): Promise<Live | undefined> => {
    const live = await existing(cluster, key);
    const isAnswered = isRefreshed(live) && ![PENDING, "Unfinished"].includes(readinessOf(live).reason);
    return isAnswered || findCondition(live.status, "Paused") ? live : undefined;
  };
  const live = await waitFor(`an answer from ${formatKey(key)}`, answer, { timeoutMs });
  const { state, reason, message } = readinessOf(live);
  const pause = isRefreshed(live) ? undefined : findCondition(live.status, "Paused")?.message;
  if (pause || state !== "ready") throw new InputError(`${describe(live)}: ${pause ?? `${reason}: ${message}`}`);
  return textAt(live, "status", "revision") ?? "";
}
