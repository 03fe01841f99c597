import type { Manifest } from "../../core/objects/object.ts";
import type { Readiness } from "../../core/objects/readiness.ts";
import { at, listAt, numberAt, objectAt, textAt } from "../../core/values/json.ts";
import { shellWord } from "../../core/values/text.ts";
import { type Announcer, failureNews, type News } from "../../sdk/news.ts";
import { AWAITING_PROMOTION, releaseStatusCommand } from "./names.ts";

function news(release: Manifest, readiness: Readiness): News[] {
  const status = objectAt(release, "status");
  const revision = textAt(status, "updateRevision");
  const batch = numberAt(status, "canaryStatus", "currentBatch") ?? 0;
  const failure: News = { event: "Failed", revision, detail: `batch ${batch + 1}` };
  const hasStopped =
    at(status, "canaryStatus", "halted") ||
    listAt(status, "canaryStatus", "gates").some((gate) => at(gate, "state") === "Failed");
  const isOver = status.phase === "Completed";
  if (status.ending === "Aborted" || readiness.reason === "RolledBack")
    return [...(hasStopped ? [failure] : []), ...(isOver ? [{ event: "RolledBack", revision } as const] : [])];
  // Send no notification: the workload is gone, or someone has taken it out of the release.
  if (status.ending === "Abandoned") return [];
  if (status.ending === "Promoted" && isOver) return [{ event: "Completed", revision }];
  if (readiness.reason === AWAITING_PROMOTION) return [{ event: "AwaitingApproval", revision, detail: failure.detail }];
  return hasStopped && readiness.state === "failed" ? [failure] : failureNews(readiness);
}

export const releaseAnnouncer: Announcer = {
  news,
  command({ metadata }, event, cluster, revision) {
    if (event !== "AwaitingApproval") return releaseStatusCommand(metadata, cluster);
    const seen = revision ? ` --revision ${shellWord(revision)}` : "";
    return `wakeline release promote batchrelease/${metadata.name} -n ${metadata.namespace} --cluster ${cluster}${seen}`;
  },
};
