import { findCondition } from "../../core/objects/conditions.ts";
import { explainCommand } from "../../core/objects/diagnosis.ts";
import { controllerOf } from "../../core/objects/object.ts";
import { at, digest, listAt, textAt } from "../../core/values/json.ts";
import { type Announcer, failureNews, type News } from "../../sdk/news.ts";
import { causeOf } from "./causes.ts";
import { RESTART_SCHEDULE, RUN_FAILED } from "./names.ts";

export const restartAnnouncer: Announcer = {
  news(restart, readiness) {
    const workloads = listAt(restart, "status", "workloads").flatMap((entry): News[] => {
      const [state = "", kind, namespace, name] = ["state", "kind", "namespace", "name"].map((key) =>
        textAt(entry, key),
      );
      if (!["Done", "Failed", "Skipped", "Cancelled"].includes(state)) return [];
      const workload = `${kind}/${namespace}/${name}`;
      const result = state === "Done" ? "restarted" : `${state.toLowerCase()}: ${textAt(entry, "message")}`;
      const message = `${kind} ${namespace}/${name}: ${result}; cause: ${causeOf(restart)}`;
      return [{ event: state === "Done" ? "Restarted" : "NotRestarted", detail: digest(workload), workload, message }];
    });
    const hasSucceeded = at(restart, "status", "phase") === "Succeeded";
    return [...workloads, ...(hasSucceeded ? [{ event: "Completed" } as const] : failureNews(readiness))];
  },
  // A scheduled run reports its own failure, since the Stack or rollout that holds its schedule stays ready.
  failsAlone: (restart) => controllerOf(restart)?.kind === RESTART_SCHEDULE.kind,
};

/** Sends a notification for each missed run. A run that has failed sends its own. */
export const scheduleAnnouncer: Announcer = {
  news: (schedule, readiness) =>
    failureNews(readiness).flatMap((news) =>
      readiness.reason === RUN_FAILED
        ? []
        : { ...news, detail: `${news.detail} ${textAt(schedule, "status", "lastMissedTime") ?? ""}`.trim() },
    ),
  failsAlone: () => true,
};

export const fleetRestartAnnouncer: Announcer = {
  news(run, readiness) {
    const clusters = listAt(run, "status", "outcomes")
      .filter((outcome) => at(outcome, "result") !== "Skipped")
      .flatMap((outcome) => textAt(outcome, "name") ?? []);
    if (findCondition(run.status, "Ready")?.status === "True") return [{ event: "Completed" }];
    return failureNews(readiness).map((news) => ({ ...news, clusters }));
  },
  reach: (run) => ({
    clusters: listAt(run, "status", "clusters").flatMap((entry) => textAt(entry, "name") ?? []),
    namespaces: [textAt(run, "spec", "namespace") ?? []].flat(),
  }),
  failsAlone: () => true,
  command: ({ kind, metadata: { namespace, name = "" } }, event, cluster) =>
    event === "Failed" ? explainCommand({ kind, namespace, name, cluster }) : "wakeline restarts history --since 1d",
};
