import { type Line, readHistory } from "../controllers/restarts/history.ts";
import { isFinished, RESTART, RESTARTS_MODULE } from "../controllers/restarts/names.ts";
import { restart } from "../controllers/restarts/schema.ts";
import { historyOf } from "../controllers/restarts/verdict.ts";
import { messageOf } from "../core/values/errors.ts";
import { compareText } from "../core/values/json.ts";
import { parseTime } from "../core/values/time.ts";
import type { Cluster } from "../sdk/contract.ts";
import { dialsOut, hasModule, type Member } from "../sdk/member.ts";

export type HistoryRow = Line & { cluster: string; cause: string; run: string };

export type ClusterHistory = { cluster: string; rows: HistoryRow[]; error?: string };

/** A run that is still going on is read from its status, which is ahead of the history. */
export async function historyIn(member: Member, open: (member: Member) => Cluster): Promise<ClusterHistory> {
  if (!hasModule(member, RESTARTS_MODULE)) return { cluster: member.name, rows: [] };
  try {
    const cluster = open(member);
    const [stored, present] = await Promise.all([readHistory(cluster), cluster.list(RESTART)]);
    const running = present
      .filter((live) => !isFinished(live))
      .map((live) => historyOf(live, restart.status.safeParse(live.status ?? {}).data ?? {}));
    // Ignore the cluster name in a dial-out member's lines. Only a hub reports on other clusters, and a member may lie.
    const clusterOf = (line: Line): string => (dialsOut(member) ? undefined : line.cluster) ?? member.name;
    const rows = [...stored, ...running].flatMap(({ lines, ...run }) =>
      lines.map((line) => ({ ...line, cluster: clusterOf(line), ...run })),
    );
    const idOf = (row: HistoryRow): string => [row.cluster, row.run, row.namespace, row.workload, row.time].join();
    return { cluster: member.name, rows: [...new Map(rows.map((row) => [idOf(row), row])).values()] };
  } catch (error) {
    return { cluster: member.name, rows: [], error: messageOf(error) };
  }
}

export type HistoryFilter = { since: Date; namespace?: string; cluster?: string };

/** Filters the rows, and sorts them oldest first. A row with no namespace matches every namespace. */
export function pickRows(
  histories: readonly ClusterHistory[],
  { since, namespace, cluster }: HistoryFilter,
): HistoryRow[] {
  const order = (row: HistoryRow): string => [row.time, row.cluster, row.namespace, row.workload].join(" ");
  return histories
    .flatMap(({ rows }) => rows)
    .filter((row) => (parseTime(row.time) ?? since) >= since && row.cluster === (cluster ?? row.cluster))
    .filter((row) => !namespace || (row.namespace ?? namespace) === namespace)
    .sort((left, right) => compareText(order(left), order(right)));
}
