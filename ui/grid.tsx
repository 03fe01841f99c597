import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { ClusterCard } from "../cli/ui/api.ts";
import { firstFew } from "../shared/core/values/text.ts";
import type { Application, Deployed } from "../shared/operations/overview/applications.ts";
import { pathOf } from "./address.ts";
import { APPEARANCE, Sign } from "./parts.tsx";

/** With more clusters than this, a cell shows only its status symbol, and the row's heading shows the versions. */
const MOST_WIDE = 8;

export const versionOf = ({ version, revision }: Deployed): string => version ?? revision ?? "";

const STEPS: Record<string, [rows: number, columns: number]> = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
};

/** Tab goes from row to row, and the arrow keys from cell to cell. */
function moveFocus(event: KeyboardEvent): void {
  const cell = (event.target as Element).closest<HTMLTableCellElement>("td, th");
  const [rows, step] = [cell?.closest("table")?.rows, STEPS[event.key]];
  if (!cell || !rows || !step) return;
  event.preventDefault();
  let [row, column] = [(cell.parentElement as HTMLTableRowElement).rowIndex, cell.cellIndex];
  for (;;) {
    [row, column] = [row + step[0], column + step[1]];
    const next = rows[row]?.cells[column];
    const link = next?.querySelector("a");
    link?.focus();
    if (!next || link) return;
  }
}

function placeOf({ namespace, name, rollout }: Application, { cluster, isMissing }: Deployed): string {
  return isMissing ? pathOf("rollouts", rollout) : pathOf("stacks", cluster, namespace, name);
}

function cellOf(
  application: Application,
  cluster: ClusterCard,
  here: Deployed | undefined,
  isWide: boolean,
  usual: string | undefined,
): VNode {
  if (!cluster.isReadable)
    return (
      <td key={cluster.name} class="unread" aria-label="Unknown">
        {cluster.isLoading ? "…" : "?"}
      </td>
    );
  if (!here)
    return (
      <td key={cluster.name} class="absent" aria-label="Not deployed">
        {isWide ? "–" : ""}
      </td>
    );
  // Without a forwarder, an object's status may be long out of date.
  const state =
    cluster.trouble && here.state === "ready"
      ? "unknown"
      : here.reason === "Pending" && here.isMissing
        ? "waiting"
        : here.state;
  const word = state === "ready" || state === "unknown" ? APPEARANCE[state].word : here.reason;
  const label = `${application.name} in ${cluster.name}: ${word} ${versionOf(here)}`;
  const details = [
    label,
    here.revision && `revision ${here.revision}`,
    ...(here.images ?? []),
    cluster.trouble ?? here.message,
  ];
  return (
    <td key={cluster.name}>
      <a
        class={`cell ${state}${versionOf(here) === usual ? "" : " unusual"}`}
        href={placeOf(application, here)}
        tabIndex={-1}
        aria-label={label}
        title={details.filter(Boolean).join("\n")}
      >
        {isWide ? (
          <>
            <Sign state={state} />
            <span>
              <b>{versionOf(here) || "–"}</b>
              <small>{state === "ready" && here.version ? (here.revision ?? word) : word}</small>
            </span>
          </>
        ) : (
          APPEARANCE[state].sign
        )}
      </a>
    </td>
  );
}

/** Each version with its number of clusters, the commonest first. */
function versionCounts({ clusters }: Application): [string, number][] {
  const counts = new Map<string, number>();
  for (const version of clusters.map(versionOf).filter(Boolean)) counts.set(version, (counts.get(version) ?? 0) + 1);
  return [...counts].sort(([, left], [, right]) => right - left);
}

function Row({
  application,
  clusters,
  layout,
}: {
  application: Application;
  clusters: ClusterCard[];
  layout: string;
}): VNode {
  // Memoised, because a fleet has up to ten thousand cells and an update changes few rows.
  return useMemo(() => {
    const isWide = clusters.length <= MOST_WIDE;
    const counts = versionCounts(application);
    const versions = firstFew(
      counts.map(([version, count]) => `${version} ×${count}`),
      2,
    ).join(", ");
    const deployed = new Map(application.clusters.map((here) => [here.cluster, here]));
    const { namespace, name, rollout } = application;
    const first = ["failed", "progressing", "ready"].flatMap((state) =>
      application.clusters.filter((here) => here.state === state),
    )[0];
    const place = rollout ? pathOf("rollouts", rollout) : first && placeOf(application, first);
    return (
      <tr>
        <th scope="row">
          {place ? <a href={place}>{name}</a> : name}{" "}
          <small>{[namespace, isWide ? rollout && `rollout ${rollout}` : versions].filter(Boolean).join(" · ")}</small>
        </th>
        {clusters.map((cluster) => cellOf(application, cluster, deployed.get(cluster.name), isWide, counts[0]?.[0]))}
      </tr>
    );
  }, [JSON.stringify(application), layout]);
}

function clusterWords({ isLoading, isReadable, isReachable, trouble, paused, closed, labels }: ClusterCard): string {
  if (isLoading) return "reading…";
  if (trouble) return isReadable ? "forwarder silent" : isReachable ? "unreadable" : "unreachable";
  return paused ? "paused" : closed ? "window closed" : Object.values(labels).join(", ");
}

export function Grid({ applications, clusters }: { applications: Application[]; clusters: ClusterCard[] }): VNode {
  const isWide = clusters.length <= MOST_WIDE;
  const layout = JSON.stringify(clusters);
  return (
    <>
      {!isWide && (
        <p class="counts quiet">
          A dashed square runs another version than most clusters do. Search for a cluster to see it in full.
        </p>
      )}
      <div class="card scrolls tall">
        <table class={`grid ${isWide ? "wide" : "dense"}`} aria-label="Applications by cluster" onKeyDown={moveFocus}>
          <thead>
            <tr>
              <th scope="col">Application</th>
              {clusters.map((cluster) => (
                <th
                  key={cluster.name}
                  scope="col"
                  class={cluster.trouble && "failed"}
                  title={cluster.trouble ?? cluster.closed ?? clusterWords(cluster)}
                >
                  <span>
                    {cluster.trouble ? "✕ " : cluster.closed && "○ "}
                    {cluster.name}
                  </span>
                  {isWide && <small>{clusterWords(cluster)}</small>}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {applications.map((application) => (
              <Row
                key={`${application.namespace}/${application.name}`}
                application={application}
                clusters={clusters}
                layout={layout}
              />
            ))}
          </tbody>
        </table>
      </div>
    </>
  );
}
