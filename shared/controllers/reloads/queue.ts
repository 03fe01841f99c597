import { apiVersionOf, type Live } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { hasLabel } from "../../core/objects/selector.ts";
import { isPaused } from "../../core/objects/well-known.ts";
import { compareText, stringify } from "../../core/values/json.ts";
import type { Cluster, Pass } from "../../sdk/contract.ts";
import type { Run } from "../../sdk/controller.ts";
import { accepted } from "../../sdk/failures.ts";
import { annotate } from "../../sdk/metadata-writes.ts";
import { isTurnOf, QUEUE_KEY, RELOAD, TICKET, TURNS, type Turn, ticketOf, turnsOf } from "./names.ts";
import { reloadSettingsSchema } from "./settings.ts";

// Limits how many workloads of a cluster reload at once. A Reload takes a ticket, which is a label, and keeps it until
// its Restart has ended. One controller grants turns by writing them to a Lease, so racing instances cannot exceed the
// limit.

/** Reloads that have a turn keep it, and free turns go to the oldest tickets. */
function nextTurns(turns: Turn[], asking: Live[], cap: number): Turn[] {
  const kept = turns.filter((turn) => asking.some((reload) => isTurnOf(turn, reload)));
  const waiting = asking
    .filter((reload) => !kept.some((turn) => isTurnOf(turn, reload)))
    .map((reload) => ({
      namespace: reload.metadata.namespace ?? "",
      name: reload.metadata.name,
      ticket: ticketOf(reload) ?? "",
    }))
    .sort((left, right) => compareText(left.ticket, right.ticket));
  const given = waiting.slice(0, Math.max(cap - kept.length, 0)).map((turn) => ({ ...turn, isNew: true }));
  return given.length === 0 ? kept : [...kept.map((turn) => ({ ...turn, isNew: undefined })), ...given];
}

export const queueController: Run = async (queue, { cluster, settings }) => {
  const asking = await cluster.list({ ...RELOAD, selector: hasLabel(TICKET), metadataOnly: true });
  const { maxConcurrent } = reloadSettingsSchema.parse(settings);
  const turns = nextTurns(
    turnsOf(queue),
    asking.filter((reload) => !isPaused(reload)),
    maxConcurrent,
  );
  await annotate(cluster, queue, { [TURNS]: turns.length > 0 ? stringify(turns) : null });
  return {};
};

async function setTicket(cluster: Cluster, live: Live, ticket: string | null): Promise<void> {
  accepted(await cluster.write({ do: "patch", live, patch: { metadata: { labels: { [TICKET]: ticket } } } }));
}

export async function leaveQueue(cluster: Cluster, reload: Live): Promise<void> {
  if (ticketOf(reload) !== undefined) await setTicket(cluster, reload, null);
}

/** Takes a ticket if the Reload has none, and says whether its turn has come. */
export async function hasTurn(reload: Live, { cluster, now }: Pass): Promise<boolean> {
  const queue = await cluster.get(QUEUE_KEY);
  const metadata = { name: QUEUE_KEY.name, namespace: QUEUE_KEY.namespace };
  const object = { apiVersion: apiVersionOf(kinds.Lease), kind: "Lease", metadata };
  if (!queue) accepted(await cluster.write({ do: "create", object }));
  if (ticketOf(reload) === undefined) await setTicket(cluster, reload, String(now.getTime()));
  return queue !== undefined && turnsOf(queue).some((turn) => isTurnOf(turn, reload));
}
