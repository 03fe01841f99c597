import type { JsonObject } from "../../core/values/json.ts";
import type { Commit, MessageType, NewsEvent } from "../../sdk/news.ts";

/** One message, with all that any receiver is told. `reason` and `message` are users' text. */
export type Notification = {
  id: string;
  time: string;
  event: NewsEvent | "Trial";
  cluster: string;
  kind: string;
  namespace?: string;
  name: string;
  revision?: string;
  clusters?: string[];
  workload?: string;
  commits?: Commit[];
  reason: string;
  message: string;
  command: string;
};

const HEADLINES: Record<Notification["event"], string> = {
  Failed: "has failed",
  Recovered: "has recovered",
  AwaitingApproval: "waits for approval",
  Completed: "has completed",
  RolledBack: "was rolled back",
  Drifted: "has drifted",
  Restarted: "has restarted a workload",
  NotRestarted: "has not restarted a workload",
  Trial: "can reach this receiver",
};

/** Flattens users' text to one line, so that it cannot imitate one of our own lines. */
export const flat = (text: string): string => text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]+/gu, " ");

function chatText({
  event,
  kind,
  namespace,
  name,
  cluster,
  clusters = [cluster],
  revision,
  reason,
  message,
  command,
}: Notification): string {
  const what = `${kind} ${namespace ? `${namespace}/` : ""}${name} ${HEADLINES[event]}`;
  const lines = [
    `${event}: ${what}`,
    `Why: ${[reason, message].filter(Boolean).join(": ")}`,
    `Where: ${clusters.join(", ")}${revision ? `, revision ${revision}` : ""}`,
    `Next: ${command}`,
  ];
  // Insert a zero-width space, so that "@channel" never becomes a mention.
  return lines
    .map(flat)
    .join("\n")
    .replace(/@(?=(channel|here|everyone|all)\b)/gi, "@\u200b");
}

/** Escapes `&`, `<` and `>`, because Slack turns text in angle brackets into mentions and links. */
function slackBody(notification: Notification): JsonObject {
  const text = chatText(notification).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  return { text, mrkdwn: false, unfurl_links: false, unfurl_media: false };
}

const LOOK_ALIKES: Record<string, string> = { "<": "‹", ">": "›", "*": "∗", "~": "∼", "`": "ˋ", _: "ˍ" };

/**
 * Replaces Google Chat's markup characters with look-alikes, because it has no way to escape them. An underscore within
 * a word is not markup, and stays.
 */
const googleChatBody = (notification: Notification): JsonObject => ({
  text: chatText(notification)
    .replace(/[<>*~`]|(?<![a-z\d])_|_(?![a-z\d])/gi, (sign) => LOOK_ALIKES[sign] ?? sign)
    .replaceAll("](", "] ("),
});

/** Teams Workflows accept only an Adaptive Card. A TextRun is used because a TextBlock would interpret Markdown. */
function teamsBody(notification: Notification): JsonObject {
  const body = chatText(notification)
    .split("\n")
    .map((text, index) => ({
      type: "RichTextBlock",
      inlines: [{ type: "TextRun", text, weight: index === 0 ? "Bolder" : undefined }],
    }));
  const content = { type: "AdaptiveCard", version: "1.4", msteams: { width: "Full" }, body };
  return { type: "message", attachments: [{ contentType: "application/vnd.microsoft.card.adaptive", content }] };
}

function cloudEvent({ id, time, ...data }: Notification): JsonObject {
  return {
    specversion: "1.0",
    id,
    source: `/wakeline/clusters/${data.cluster}`,
    type: `dev.wakeline.${data.event}`,
    subject: [data.kind, data.namespace, data.name].filter(Boolean).join("/"),
    time,
    datacontenttype: "application/json",
    data,
  };
}

export const FORMATS: Record<MessageType, { contentType: string; body: (notification: Notification) => JsonObject }> = {
  slack: { contentType: "application/json", body: slackBody },
  "google-chat": { contentType: "application/json; charset=UTF-8", body: googleChatBody },
  teams: { contentType: "application/json", body: teamsBody },
  webhook: { contentType: "application/cloudevents+json; charset=utf-8", body: cloudEvent },
};
