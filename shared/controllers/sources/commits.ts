import { isTrue } from "../../core/objects/conditions.ts";
import { isKind, keyFor, type Live } from "../../core/objects/object.ts";
import { repositoryId } from "../../core/values/hosts.ts";
import { at, type Json, listAt, objectAt, textAt } from "../../core/values/json.ts";
import { unlessForbidden } from "../../sdk/failures.ts";
import { CONTENT_OF, indexIn } from "../../sdk/fetched-content.ts";
import type { Commit, CommitQuestion } from "../../sdk/news.ts";
import { inParallel } from "../../sdk/parallel.ts";
import { SOURCE } from "./names.ts";

// Finds the commits that a notification is about. A Source's status cannot say: it may be ahead of its readers.

/** The Source versions that the subject was made from. Each has the Source's `name`, `revision` and `commit`. */
function versionsOf({ subject, revision, inputs }: CommitQuestion): Json[] {
  if (isKind(subject, SOURCE)) {
    const { name } = subject.metadata;
    if (isTrue(subject.status, "Ready")) return [{ ...objectAt(subject, "status"), name }];
    // A failure with no revision, such as a host that is down, concerns no commit.
    return revision ? [{ name, revision }] : [];
  }
  // A rollout's history records the Sources of each revision.
  const history = at(subject, "status", "history");
  if (Array.isArray(history))
    return listAt(
      history.find((entry) => at(entry, "revision") === revision),
      "sources",
    );
  return inputs.flatMap((input: Live) => {
    const index = indexIn(input);
    return index ? [{ name: input.metadata.labels?.[CONTENT_OF], revision: index.revision, commit: index.commit }] : [];
  });
}

const hashIn = (version: string | undefined): string | undefined =>
  /(?:^|[:/])([0-9a-f]{40}|[0-9a-f]{64})$/.exec(version ?? "")?.[1];

export async function commitsOf(question: CommitQuestion): Promise<Commit[]> {
  const { subject, reader } = question;
  const found = await inParallel(versionsOf(question), async (version): Promise<Commit[]> => {
    const key = keyFor(SOURCE, subject.metadata.namespace, textAt(version, "name") ?? "");
    const url = textAt(await unlessForbidden(reader.get(key)), "spec", "git", "url");
    const hash = hashIn(textAt(version, url ? "revision" : "commit"));
    return hash ? [{ hash, repository: url && repositoryId(url) }] : [];
  });
  return found.flat();
}
