import { keyFor } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { objectAt, textAt } from "../../core/values/json.ts";
import { contentSelector } from "../../sdk/fetched-content.ts";
import type { Module } from "../../sdk/module.ts";
import { type Announcer, failureNews } from "../../sdk/news.ts";
import { conditionReporting } from "../../sdk/reporting.ts";
import { SOURCE, SOURCES_MODULE } from "./names.ts";

/** Each refused revision gets a notification of its own. */
const announcer: Announcer = {
  news(source, readiness) {
    const poll = objectAt(source, "status", "lastPoll");
    return failureNews(readiness).map((item) => ({
      ...item,
      revision: poll.refused ? textAt(poll, "revision") : undefined,
    }));
  },
};

export const sources: Module = {
  name: SOURCES_MODULE,
  kinds: [
    {
      resource: SOURCE,
      roles: { read: "view", write: "edit" },
      reporting: conditionReporting,
      announcer,
      // A rollout may not deliver a Source. A member that fetched for itself would get a moved tag before its wave.
      staysHome: true,
      load: async () => (await import("./schema.ts")).source,
    },
  ],
  controllers: [
    {
      name: "source",
      for: { resource: SOURCE },
      watches: [{ resource: kinds.Secret, metadataOnly: true }],
      interests: ({ metadata: { namespace, name }, spec }) => [
        { group: "", kind: kinds.Secret.kind, namespace, selector: contentSelector(name) },
        ...[textAt(spec, "secret"), textAt(spec, "certSecret"), textAt(spec, "verify", "secret")].flatMap((secret) =>
          secret ? [keyFor(kinds.Secret, namespace, secret)] : [],
        ),
      ],
      plainAnnotationNames: true,
      load: async () => (await import("./controller.ts")).sourceController,
    },
  ],
  permissions: () => [{ resources: [kinds.Secret], verbs: ["get", "list", "create", "patch", "delete"] }],
  publicPermissions: [{ resources: [SOURCE], verbs: ["list"] }],
  commitsOf: async (question) => (await import("./commits.ts")).commitsOf(question),
};
