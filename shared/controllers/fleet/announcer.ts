import { explainCommand, placedInClusters } from "../../core/objects/diagnosis.ts";
import type { Manifest } from "../../core/objects/object.ts";
import type { Readiness } from "../../core/objects/readiness.ts";
import { at, type Json, listAt, numberAt, textAt } from "../../core/values/json.ts";
import { shellWord } from "../../core/values/text.ts";
import { type Announcer, failureNews, type News } from "../../sdk/news.ts";

const entriesOf = (rollout: Manifest): Json[] =>
  listAt(rollout, "status", "clusters").filter((entry) => at(entry, "wave") !== undefined);

const namesOf = (entries: Json[]): string[] => entries.flatMap((entry) => textAt(entry, "name") ?? []);

function news(rollout: Manifest, readiness: Readiness): News[] {
  const [phase, revision, abandoned, cause] = ["phase", "revision", "abandoned", "abandonReason"].map((field) =>
    textAt(rollout, "status", field),
  );
  const wave = numberAt(rollout, "status", "wave") ?? 1;
  const entries = entriesOf(rollout);
  const inState = (...states: string[]): string[] =>
    namesOf(entries.filter((entry) => states.includes(textAt(entry, "state") ?? "") && !at(entry, "graceUntil")));
  const inWave = namesOf(entries.filter((entry) => at(entry, "wave") === wave));
  const reached = namesOf(entries.filter((entry) => (numberAt(entry, "wave") ?? 0) <= wave));
  const when = (holds: unknown, item: Omit<News, "revision">): News[] => (holds ? [{ revision, ...item }] : []);
  const down = inState("Failed", "Degraded", "Unreachable", "Refused");
  const [degraded, drifted] = [inState("Degraded"), inState("Drifted")];
  const hasFailed = readiness.state === "failed";
  const isExplained = [phase, "Drifted", "Degraded", "CatchingUp"].includes(readiness.reason);
  const waveFailure = { event: "Failed", detail: `wave ${wave}` } as const;
  return [
    ...(isExplained ? [] : failureNews(readiness).map((item) => ({ ...item, clusters: namesOf(entries) }))),
    ...when(phase === "Halted" && !abandoned, { ...waveFailure, clusters: down }),
    ...when(cause === "Failed", {
      ...waveFailure,
      clusters: inWave,
      message: `${abandoned}; wave ${wave} has failed`,
    }),
    ...when(phase === "Halted" && abandoned && cause !== "Failed", {
      ...waveFailure,
      clusters: reached,
    }),
    ...when(phase === "RollingBack" && hasFailed, { event: "Failed", detail: "rollback", clusters: down }),
    ...when(phase === "RolledBack", { event: "RolledBack", clusters: reached }),
    ...when(phase === "AwaitingApproval", { event: "AwaitingApproval", detail: `wave ${wave}`, clusters: inWave }),
    ...when(phase === "Complete", { event: "Completed", clusters: inState("Ready") }),
    ...when(phase === "Complete" && hasFailed && isExplained && down.length > 0, {
      event: "Failed",
      detail: "degraded",
      clusters: down,
    }),
    // After a rollback, the earlier revision may stay in use for a long time, and it can degrade like any other.
    ...when(phase === "RolledBack" && degraded.length > 0, {
      event: "Failed",
      detail: "degraded",
      clusters: degraded,
      message: wordsOf(entries, degraded),
    }),
    ...when(drifted.length > 0, { event: "Drifted", clusters: drifted, message: wordsOf(entries, drifted) }),
  ];
}

const wordsOf = (entries: Json[], names: string[]): string =>
  placedInClusters(
    entries
      .map((entry) => ({
        name: textAt(entry, "name") ?? "",
        state: textAt(entry, "state") ?? "",
        message: textAt(entry, "message"),
      }))
      .filter(({ name }) => names.includes(name)),
  );

/** The namespaces of a rollout's Stacks and inline objects. Objects inside a packaged source are not included. */
function namespacesOf(rollout: Manifest): string[] {
  const objects = listAt(rollout, "spec", "sources").flatMap((source) => listAt(source, "objects"));
  return [
    ...listAt(rollout, "spec", "stacks").flatMap((stack) => [
      textAt(stack, "namespace"),
      textAt(stack, "targetNamespace"),
    ]),
    ...objects.map((object) => textAt(object, "metadata", "namespace")),
  ].filter((name) => name !== undefined);
}

export const rolloutAnnouncer: Announcer = {
  news,
  reach: (rollout) => ({ clusters: namesOf(entriesOf(rollout)), namespaces: namespacesOf(rollout) }),
  command({ kind, metadata: { namespace, name = "" } }, event, cluster, revision) {
    if (event === "Failed" || event === "Drifted") return explainCommand({ kind, namespace, name, cluster });
    return event === "AwaitingApproval" && revision
      ? `wakeline rollout promote ${name} --revision ${shellWord(revision)}`
      : `wakeline rollout status ${name}`;
  },
};
