import type { VNode } from "preact";
import type { ClusterCard, FleetAnswer } from "../../cli/ui/api.ts";
import { firstFew } from "../../shared/core/values/text.ts";
import { pathOf, useQuery } from "../address.ts";
import { Grid, versionOf } from "../grid.tsx";
import { APPEARANCE, Badge, Empty, Section, Sign, type State, Table, useFirst, useSearch, View } from "../parts.tsx";
import { useLive } from "../server.ts";

type Item = FleetAnswer["attention"][number];

function placeOf({ kind, cluster, namespace, name }: Item): string | undefined {
  if (kind === "FleetRollout") return pathOf("rollouts", name);
  if (kind === "Stack") return pathOf("stacks", cluster, namespace, name);
  if (kind === "BatchRelease") return pathOf("releases", cluster, namespace, name);
  return kind === "Restart" ? `/restarts?q=${encodeURIComponent(name)}` : undefined;
}

const labelsOf = ({ labels }: ClusterCard): string[] => Object.entries(labels).map((label) => label.join("="));

function Attention({ clusters, applications, attention }: FleetAnswer): VNode | null {
  const matches = useSearch();
  const down = clusters.flatMap(({ name, trouble, isReadable, isReachable }): Item[] =>
    trouble
      ? [
          {
            kind: "Cluster",
            cluster: name,
            clusters: [name],
            name,
            state: "failed",
            reason: isReadable ? "Silent" : isReachable ? "Unreadable" : "Unreachable",
            message: trouble,
          },
        ]
      : [],
  );
  const labels = new Map(clusters.map((cluster) => [cluster.name, labelsOf(cluster)]));
  const placesOf = ({ kind, name, clusters: own }: Item): string[] =>
    kind === "FleetRollout"
      ? applications.flatMap((row) => (row.rollout === name ? row.clusters.map(({ cluster }) => cluster) : []))
      : own;
  const items = [...down, ...attention].filter((item) => {
    const places = [...new Set([item.cluster, ...placesOf(item)])].flatMap((name) => [
      name,
      ...(labels.get(name) ?? []),
    ]);
    return matches(item.kind, `${item.namespace}/${item.name}`, item.rollout, item.state, item.reason, ...places);
  });
  const [shown, more] = useFirst(items, 4);
  if (items.length === 0) return null;
  return (
    <Section title="Needs attention">
      <Table columns={["State", "What", "Where", "Why"]}>
        {shown.map((item) => (
          <tr key={[item.cluster, item.kind, item.namespace, item.name, item.reason].join()}>
            <td>
              <Badge
                state={item.state}
                reason={item.hasBrokenPods && item.state !== "failed" ? "Pods fail" : item.reason}
              />
            </td>
            <td class="name">
              <span class="quiet">{item.kind}</span>{" "}
              {placeOf(item) ? <a href={placeOf(item)}>{item.name}</a> : item.name}
            </td>
            <td class="name">
              {firstFew(item.clusters, 2).join(", ")} <span class="quiet">{item.namespace}</span>
            </td>
            <td>
              <span class="brief" title={item.message}>
                {item.message}
              </span>
            </td>
          </tr>
        ))}
      </Table>
      {more}
    </Section>
  );
}

/** Each search word filters the applications if any of them matches it, and otherwise filters the clusters. */
function narrowed(
  { applications, clusters }: FleetAnswer,
  query: string,
): Pick<FleetAnswer, "applications" | "clusters"> {
  const has = (word: string, ...texts: (string | undefined)[]): boolean =>
    texts.some((text) => text?.toLowerCase().includes(word));
  let [rows, columns] = [applications, clusters];
  for (const word of query.toLowerCase().split(/\s+/).filter(Boolean)) {
    const named = columns.filter((cluster) => has(word, cluster.name, ...labelsOf(cluster)));
    const found = rows.filter(
      (row) =>
        has(word, `${row.namespace}/${row.name}`, row.rollout) ||
        row.clusters.some((here) => has(word, versionOf(here), here.revision, here.state, here.reason)),
    );
    if (found.length === 0 && named.length > 0) columns = named;
    else rows = found;
  }
  const failing = new Set(
    rows.flatMap((row) => row.clusters.filter(({ state }) => state === "failed").map(({ cluster }) => cluster)),
  );
  const isUnwell = ({ name, trouble }: ClusterCard): number => Number(trouble !== undefined || failing.has(name));
  // Move unhealthy clusters to the front only in a large fleet. In a small one, fixed columns are easier to read.
  return {
    applications: rows,
    clusters: columns.length > 8 ? columns.toSorted((left, right) => isUnwell(right) - isUnwell(left)) : columns,
  };
}

function Applications(fleet: FleetAnswer): VNode {
  const [query] = useQuery("q");
  const shown = narrowed(fleet, query);
  // Do not count a "ready" from a cluster that is unreadable or silent.
  const silent = new Set(fleet.clusters.flatMap(({ name, trouble }) => (trouble ? name : [])));
  const cells = fleet.applications
    .flatMap(({ clusters }) => clusters)
    .filter(({ state, cluster }) => state !== "ready" || !silent.has(cluster));
  const count = (state: State): number => cells.filter((here) => here.state === state).length;
  const unread = fleet.clusters.filter(({ isReadable }) => !isReadable).length;
  if (fleet.applications.length === 0 && fleet.clusters.some(({ isLoading }) => isLoading))
    return (
      <Empty title="Reading the clusters…">
        {fleet.clusters.length - unread} of {fleet.clusters.length} have answered so far.
      </Empty>
    );
  if (fleet.applications.length === 0 && unread > 0)
    return (
      <Empty title="No application has been found">
        {unread} of {fleet.clusters.length} clusters have not answered. <code>wakeline doctor</code> says why.
      </Empty>
    );
  if (fleet.applications.length === 0)
    return (
      <Empty title="No applications yet">
        Each Stack and FleetRollout appears here. Try <code>kubectl apply -f examples/stack.yaml</code>.
      </Empty>
    );
  return (
    <Section title="Applications">
      <p class="counts">
        {(["failed", "progressing", "ready"] as const).map((state) => (
          <span key={state}>
            <Sign state={state} /> {count(state)} {APPEARANCE[state].word.toLowerCase()}
          </span>
        ))}
        <span class="quiet">
          {fleet.applications.length} {fleet.applications.length === 1 ? "application" : "applications"} in{" "}
          {fleet.clusters.length} {fleet.clusters.length === 1 ? "cluster" : "clusters"}
          {unread > 0 && `, of which ${unread} not read`}
        </span>
      </p>
      {shown.applications.length > 0 ? (
        <Grid {...shown} />
      ) : (
        <Empty title={`Nothing matches “${query}”`}>
          Search by application, namespace, cluster, label, version or state.
        </Empty>
      )}
    </Section>
  );
}

export const FleetPage = (): VNode => (
  <View title="Fleet" searches="Search applications and clusters" live={useLive<FleetAnswer>("/fleet")}>
    {(fleet) => (
      <>
        <Attention {...fleet} />
        <Applications {...fleet} />
      </>
    )}
  </View>
);
