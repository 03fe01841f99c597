import * as z from "zod";
import { dnsLabelSchema, type Key, type Live, type Manifest } from "../core/objects/object.ts";
import type { Readiness } from "../core/objects/readiness.ts";
import { selectorSchema } from "../core/objects/selector.ts";
import { isLoopback } from "../core/values/hosts.ts";
import { scalarTextSchema } from "../core/values/validation.ts";

// Notifications about objects. A `News` is a fact about an object that people may want to know. The engine logs each
// one once, and sends it to the receivers in the fleet file.

/** Events about a single workload. They are meant for programs, so a chat receiver gets them only if it lists them. */
const WORKLOAD_EVENTS = ["Restarted", "NotRestarted"] as const;

export const CHAT_EVENTS = ["Failed", "Recovered", "AwaitingApproval", "Completed", "RolledBack", "Drifted"] as const;

export const NEWS_EVENTS = [...CHAT_EVENTS, ...WORKLOAD_EVENTS] as const;

export type NewsEvent = (typeof NEWS_EVENTS)[number];

/**
 * A fact that is currently true of an object. A notification is sent when it becomes true. Only the engine produces
 * `Recovered`.
 */
export type News = {
  event: Exclude<NewsEvent, "Recovered">;
  revision?: string;
  /** Distinguishes facts with the same event and revision, such as two waves that wait for approval. */
  detail?: string;
  /** By default, the message of the object's readiness. */
  message?: string;
  /** The workload that the event is about, such as `Deployment/shop/web`. */
  workload?: string;
  /** The clusters that this is about. By default, all that the object acts in. */
  clusters?: string[];
  /** It adds nothing to a `Recovered` notification, so it is dropped when one is sent at the same time. */
  isRoutine?: boolean;
};

/** Customises a kind's notifications. Without an announcer, a kind notifies only of failures and recoveries. */
export type Announcer = {
  news?: (object: Manifest, readiness: Readiness) => News[];
  /** Where the object acts, if not in its own cluster and namespace. */
  reach?: (object: Manifest) => { clusters?: string[]; namespaces?: string[] };
  /**
   * Whether the object can fail while everything that a rollout checks stays ready. If so, it sends its own failure
   * notification, since the rollout would not.
   */
  failsAlone?: (object: Manifest) => boolean;
  /** What a person would run next. By default `wakeline explain` after a failure, and otherwise `wakeline status`. */
  command?: (object: Manifest, event: NewsEvent, cluster: string, revision?: string) => string;
};

/** `repository` is a `repositoryId`, where that is known. */
export const commitSchema = z.object({
  hash: z.string().regex(/^[0-9a-f]{40,64}$/),
  repository: z.string().max(1024).optional(),
});
export type Commit = z.infer<typeof commitSchema>;

/** The argument of the `commitsOf` hook. `inputs` are the objects that the notifying reconcile read. */
export type CommitQuestion = {
  subject: Live;
  revision: string | undefined;
  inputs: readonly Live[];
  reader: { get(key: Key): Promise<Live | undefined> };
};

export const failureNews = ({ state, reason }: Readiness): News[] =>
  state === "failed" ? [{ event: "Failed", detail: reason }] : [];

const LOOPBACK_ONLY = "must be https, unless it is a webhook's or on loopback";

/** Why a receiver cannot have this address. The address is a secret, so it is not quoted. */
export function addressFault(type: string, address: string): string | undefined {
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (!url || !/^https?:$/.test(url.protocol)) return "must be an http or https URL";
  if (url.username || url.password) return "must not hold a user or password";
  return url.protocol === "https:" || type === "webhook" || isLoopback(url) ? undefined : LOOPBACK_ONLY;
}

const MESSAGE_TYPES = ["slack", "google-chat", "teams", "webhook"] as const;
const GIT_HOSTS = ["github", "gitlab", "gitea"] as const;

export type MessageType = (typeof MESSAGE_TYPES)[number];

/** A Git host receives commit statuses instead of messages. */
export const isGitHost = (type: string): type is (typeof GIT_HOSTS)[number] => GIT_HOSTS.some((host) => host === type);

/** An entry of the fleet file's `notifications`. */
export const receiverSchema = z
  .strictObject({
    name: dnsLabelSchema.describe("A DNS label. Logs show it in place of the address."),
    type: z
      .enum([...MESSAGE_TYPES, ...GIT_HOSTS])
      .describe("A chat, a webhook, or a Git host that gets commit statuses."),
    url: z
      .string()
      .max(4096)
      .optional()
      .describe(
        "The address; for a Git host, the repository. Only a webhook's, or one on loopback, may be plain HTTP.",
      ),
    urlFile: z.string().min(1).optional().describe("In place of url: a file that holds it."),
    secretFile: z
      .string()
      .min(1)
      .optional()
      .describe("For a webhook, the key that signs its messages. For a Git host, its token."),
    authorizationFile: z.string().min(1).optional().describe("For a webhook, the value of its Authorization header."),
    appId: scalarTextSchema
      .optional()
      .describe("For github: act as this App, whose private key is then in secretFile."),
    events: z
      .array(z.enum(NEWS_EVENTS))
      .min(1)
      .optional()
      .describe("Which to send. Default: all, but for a chat none about one workload."),
    clusterSelector: selectorSchema.optional().describe("Send only what concerns these clusters."),
    namespaces: z.array(dnsLabelSchema).min(1).optional().describe("Send only what concerns these namespaces."),
  })
  .superRefine(({ type, url, urlFile, secretFile, authorizationFile, appId }, context) => {
    const fault =
      (url === undefined) === (urlFile === undefined)
        ? "needs either url or urlFile"
        : url !== undefined && addressFault(type, url);
    const refuse = (field: string, message: string): void =>
      context.addIssue({ code: "custom", path: [field], message });
    if (fault) refuse("url", fault);
    if (isGitHost(type) && !url) refuse("url", "must be the repository's address");
    if (isGitHost(type) && !secretFile) refuse("secretFile", "must name the file with the token");
    if (secretFile && type !== "webhook" && !isGitHost(type)) refuse("secretFile", "only a webhook is signed");
    if (authorizationFile && type !== "webhook") refuse("authorizationFile", "is only for a webhook");
    if (appId && type !== "github") refuse("appId", "is only for github");
  });

export type Receiver = z.infer<typeof receiverSchema>;
