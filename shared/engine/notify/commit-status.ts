import { repositoryId } from "../../core/values/hosts.ts";
import type { JsonObject } from "../../core/values/json.ts";
import { shorten } from "../../core/values/text.ts";
import { gitHubApiOf, installationToken } from "../../sdk/github-app.ts";
import type { Commit, Receiver } from "../../sdk/news.ts";
import type { OutsideResponse, Requester } from "../../sdk/outside.ts";
import { flat, type Notification } from "./formats.ts";

// Posts a notification as a status on the commits that it is about. The receiver's `url` names the repository.

const STATES: Partial<Record<Notification["event"], "success" | "pending" | "failure">> = {
  Completed: "success",
  Recovered: "success",
  AwaitingApproval: "pending",
  Failed: "failure",
  RolledBack: "failure",
  Drifted: "failure",
};

/** The commits in the receiver's repository. An artifact's commit may have no known repository, and goes to all. */
export const commitsFor = ({ url = "" }: Receiver, commits: readonly Commit[] = []): Commit[] =>
  commits.filter(({ repository }) => repository === undefined || repository === repositoryId(url));

function statusOf(type: Receiver["type"], notification: Notification): JsonObject {
  const { event, cluster, kind, namespace, name, reason, message } = notification;
  const context = shorten(["wakeline", cluster, kind, namespace, name].filter(Boolean).join("/"), 255);
  // GitHub accepts at most 140 characters, and none outside Unicode's Basic Multilingual Plane.
  const description = shorten(flat(`${event}: ${message || reason}`).replace(/[^\0-\uffff]/gu, ""), 140);
  const state = STATES[event];
  if (type !== "gitlab") return { state, context, description };
  return { state: state === "failure" ? "failed" : state, name: context, description };
}

/** Posts a status on each commit, and returns the first failed response, if any. A trial only reads the repository. */
export async function postStatuses(
  receiver: Receiver,
  notification: Notification,
  secret: string,
  request: Requester,
): Promise<Pick<OutsideResponse, "status" | "words" | "retryAfterMs">> {
  const { type, appId } = receiver;
  const web = new URL(receiver.url ?? "");
  const repository = web.pathname.replace(/^\/|(\.git)?\/?$/g, "");
  const api = apiOf(receiver);
  const base = type === "gitlab" ? `${api}/projects/${encodeURIComponent(repository)}` : `${api}/repos/${repository}`;
  const token = appId ? await installationToken({ api, id: appId, privateKey: secret, repository }, request) : secret;
  const call = { credentials: { authorization: `Bearer ${token}` }, maxBytes: 2 ** 20 };
  if (notification.event === "Trial") return request({ ...call, url: base });
  const [headers, body] = [{ "content-type": "application/json" }, JSON.stringify(statusOf(type, notification))];
  for (const commit of commitsFor(receiver, notification.commits)) {
    const answer = await request({ ...call, url: `${base}/statuses/${commit.hash}`, method: "POST", headers, body });
    const words = answer.words ?? "";
    // GitLab refuses to set the state that a status already has. That counts as success.
    const isSet = answer.status < 300 || words.includes("Cannot transition status");
    const isForeign =
      commit.repository === undefined && /no commit found|commit not found|object does not exist/i.test(words);
    if (!isSet && !isForeign) return answer;
  }
  return { status: 200 };
}

export function apiOf({ type, url = "" }: Receiver): string {
  const web = new URL(url);
  return type === "github" ? gitHubApiOf(web) : `${web.origin}/api/${type === "gitlab" ? "v4" : "v1"}`;
}
