import { explainCommand } from "../../shared/core/objects/diagnosis.ts";
import { groupBy } from "../../shared/core/values/groups.ts";
import { firstFew, shellWord, summarize } from "../../shared/core/values/text.ts";
import {
  type Application,
  applicationName,
  byUrgency,
  type Deployed,
} from "../../shared/operations/overview/applications.ts";
import { type ClusterStatus, troubleOf, type Unready } from "../../shared/operations/status.ts";
import { oneLine, table } from "../support/terminal.ts";

/**
 * More similar routine rows than this are merged into one. Failures are never merged, and `-o yaml` shows everything.
 */
const MOST_ALIKE = 5;

const namespacesOf = (items: { namespace?: string }[]): string =>
  firstFew([...new Set(items.map(({ namespace = "" }) => namespace))], 2).join(", ");

const isRoutine = ({ state, isSuperseded, hasBrokenPods }: Unready): boolean =>
  (state === "progressing" && !hasBrokenPods) || isSuperseded === true;

/** One line for the rollouts that have the same warnings. A new cluster may be in no wave of hundreds of them. */
function drawWarnings(clusters: ClusterStatus[]): string[] {
  const rollouts = groupBy(
    clusters.flatMap(({ warnings = [] }) => warnings),
    ({ rollout }) => rollout,
  ).map((same) => ({ name: same[0].rollout, words: summarize(same.map(({ message }) => message)) }));
  const lines = groupBy(rollouts, ({ words }) => words).map((same) =>
    oneLine(`warning: FleetRollout ${firstFew(same.map(({ name }) => name)).join(", ")}: ${same[0].words}`),
  );
  return lines.length > 0 ? [firstFew(lines).join("\n")] : [];
}

export function drawClusters(clusters: ClusterStatus[]): string {
  const stateOf = ({ reachable, error, paused }: ClusterStatus): string =>
    !reachable ? "unreachable" : error ? "error" : paused ? "paused" : "reachable";
  const beatOf = ({ forwarder, error }: ClusterStatus): string => {
    if (!forwarder) return error ? "-" : "unknown";
    return forwarder.alive ? "alive" : forwarder.lastBeat ? `silent since ${forwarder.lastBeat}` : "never seen";
  };
  const rows = clusters.map((cluster) => {
    const { name, objects, notReady, error, unread } = cluster;
    return [
      name,
      stateOf(cluster),
      beatOf(cluster),
      error ? "-" : `${objects - notReady.length}/${objects}`,
      error ?? (unread ? `not allowed to list ${unread.join(", ")}` : ""),
    ];
  });
  const problems = clusters.flatMap(({ name: cluster, notReady }) => {
    const reasonOf = ({ reason, isSuperseded }: Unready): string => (isSuperseded ? `${reason} (superseded)` : reason);
    const rowOf = (item: Unready): string[] => [
      cluster,
      item.namespace ?? "",
      `${item.kind}/${item.name}`,
      reasonOf(item),
      item.message,
    ];
    const routine = groupBy(notReady.filter(isRoutine), (item) => `${item.kind} ${reasonOf(item)}`);
    return [
      ...notReady.filter((item) => !isRoutine(item)).map(rowOf),
      ...routine.flatMap((same) =>
        same.length <= MOST_ALIKE
          ? same.map(rowOf)
          : [
              [
                cluster,
                namespacesOf(same),
                `${same.length} × ${same[0].kind}`,
                reasonOf(same[0]),
                firstFew(
                  same.map(({ name }) => name),
                  3,
                ).join(", "),
              ],
            ],
      ),
    ];
  });
  const reloads = clusters.flatMap(({ name, reloaded = [] }) => {
    const causes = firstFew([...new Set(reloaded.map((item) => item.causes))], 3).join("; ");
    if (reloaded.length > MOST_ALIKE)
      return [[name, namespacesOf(reloaded), `${reloaded.length} workloads`, `last at ${reloaded[0]?.time}`, causes]];
    return reloaded.map((item) => [name, item.namespace ?? "", item.workload, item.time, item.causes]);
  });
  const tables = [
    [["CLUSTER", "STATE", "FORWARDER", "READY", ""], ...rows],
    [["CLUSTER", "NAMESPACE", "NOT READY", "REASON", "MESSAGE"], ...problems],
    [["CLUSTER", "NAMESPACE", "RELOADED", "AT", "FOR"], ...reloads],
  ];
  const commands = clusters.flatMap((status) =>
    troubleOf(status) !== undefined
      ? [`wakeline doctor --cluster ${shellWord(status.name)}`]
      : status.notReady
          .filter((item) => !isRoutine(item))
          .map((item) => explainCommand({ ...item, cluster: status.name })),
  );
  const hints = firstFew(commands).map((command) => `  ${oneLine(command)}`);
  return [
    ...tables.filter((lines) => lines.length > 1).map((lines) => table(lines)),
    ...drawWarnings(clusters),
    ...(hints.length > 0 ? [["To find the cause, try:", ...hints].join("\n")] : []),
  ].join("\n\n");
}

/** Beyond this many clusters, a column for each would not fit a terminal. */
const MOST_COLUMNS = 4;

const versionOf = ({ version, revision }: Deployed): string =>
  version && revision ? `${version} (${revision})` : (version ?? revision ?? "-");

const healthOf = ({ state, reason }: Deployed): string =>
  state === "ready" ? "Ready" : state === "failed" && reason !== "Failed" ? `Failed: ${reason}` : reason;

export function drawApplications(applications: Application[], clusters: ClusterStatus[]): string {
  if (applications.length === 0) return "No applications: no Stack or FleetRollout was found.";
  if (clusters.length <= MOST_COLUMNS) {
    const cell = ({ clusters: deployed }: Application, { name, error }: ClusterStatus): string => {
      const here = deployed.find(({ cluster }) => cluster === name);
      return here ? `${healthOf(here)} ${versionOf(here)}` : error === undefined ? "-" : "unknown";
    };
    const rows = applications.map((application) => [
      applicationName(application),
      ...clusters.map((cluster) => cell(application, cluster)),
    ]);
    return table([["APPLICATION", ...clusters.map(({ name }) => name)], ...rows]);
  }
  const rows = applications.flatMap((application) =>
    groupBy(application.clusters.toSorted(byUrgency), (deployed) => `${healthOf(deployed)} ${versionOf(deployed)}`).map(
      (group) => [
        applicationName(application),
        healthOf(group[0]),
        versionOf(group[0]),
        firstFew(
          group.map(({ cluster }) => cluster),
          8,
        ).join(", "),
      ],
    ),
  );
  return table([["APPLICATION", "HEALTH", "VERSION", "CLUSTERS"], ...rows]);
}
