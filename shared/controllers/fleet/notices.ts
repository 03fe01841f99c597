import * as z from "zod";
import { annotationOf, controllerReference, keyFor, type Live } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { SYSTEM_NAMESPACE, WAKE_AT } from "../../core/objects/well-known.ts";
import { parseJson, textAt } from "../../core/values/json.ts";
import { after, earliest, parseTime } from "../../core/values/time.ts";
import { applyChild } from "../../sdk/children.ts";
import type { Pass } from "../../sdk/contract.ts";
import type { RolloutStatus } from "./schema.ts";

// A notice is a message that something changed in a member. Every write of a rollout's status stores all clusters'
// entries again, so a large rollout batches notices: it collects the senders' names in a small ConfigMap, and checks
// those members together. Each name gets a rising number, and the status records the last number that was handled. So
// no notice is lost, wherever a reconcile stops.

const SMALL_FLEET = 32;
const GATHER_MS = 2000;
/** Stop collecting as soon as this share of the clusters has sent a notice. */
const GATHER_SHARE = 0.1;

export type Heard = { name: string; number?: number };

/** `heard` lists the members to check now, in order. If `gatherUntil` is set, keep collecting until then instead. */
export type Notices = { heard: Heard[]; gatherUntil?: Date };

const journalSchema = z.record(z.string(), z.int());

export async function takeNotices(rollout: Live, status: RolloutStatus, pass: Pass): Promise<Notices> {
  const { clusters = [], noticesRead = 0 } = status;
  const direct = pass.sender === undefined ? [] : [{ name: pass.sender }];
  if (clusters.length <= SMALL_FLEET) return { heard: direct };
  const name = `${rollout.metadata.name}.notices`;
  const live = await pass.cluster.get(keyFor(kinds.ConfigMap, SYSTEM_NAMESPACE, name));
  const journal = Object.entries(journalSchema.safeParse(parseJson(textAt(live, "data", "heard") ?? "")).data ?? {});
  const unread = journal.filter(([, number]) => number > noticesRead).sort(([, left], [, right]) => left - right);
  const heard = [...direct, ...unread.map(([sender, number]) => ({ name: sender, number }))];
  const names = new Set(heard.map((item) => item.name));
  const updating = clusters.filter(({ state }) => state === "Updating");
  const gatherUntil = earliest(parseTime(annotationOf(rollout, WAKE_AT)), after(pass.now, GATHER_MS)) ?? pass.now;
  const isEnough =
    names.size >= GATHER_SHARE * clusters.length ||
    (updating.length > 0 && updating.every((entry) => names.has(entry.name)));
  if (pass.sender === undefined || isEnough || gatherUntil <= pass.now) return { heard };

  const next = Math.max(noticesRead, ...journal.map(([, number]) => number)) + 1;
  const metadata = { name, namespace: SYSTEM_NAMESPACE, ownerReferences: [controllerReference(rollout)] };
  const data = { heard: JSON.stringify({ ...Object.fromEntries(unread), [pass.sender]: next }) };
  const written = await applyChild(pass.cluster, {
    object: { apiVersion: "v1", kind: "ConfigMap", metadata, data },
    live,
  });
  return written.result === "paused" ? { heard } : { heard, gatherUntil };
}

/** The number up to which every notice has been dealt with. */
export function readUpTo(
  heard: Heard[],
  unvisited: ReadonlySet<string>,
  before: number | undefined,
): number | undefined {
  const firstOpen = heard.findIndex(({ name, number }) => number !== undefined && unvisited.has(name));
  return heard.slice(0, firstOpen < 0 ? undefined : firstOpen).at(-1)?.number ?? before;
}
