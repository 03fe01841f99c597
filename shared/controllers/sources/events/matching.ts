import type { Manifest } from "../../../core/objects/object.ts";
import { repositoryId } from "../../../core/values/hosts.ts";
import { textAt } from "../../../core/values/json.ts";
import type { FleetSettings } from "../../../sdk/fleet-settings.ts";
import type { Member } from "../../../sdk/member.ts";
import { apiHostOf } from "../oci/reference.ts";

/** An event that something was pushed. It only triggers a poll, in which each Source resolves its own reference. */
export type Push = {
  /** Each is a `repositoryId`. */
  repositories: string[];
  /** The push also concerns the Sources whose repositories lie beneath these. */
  isBroad?: boolean;
  /** Such as `refs/heads/main`. Without it, every Source of the repository polls, which a late signature needs. */
  ref?: string;
  defaultBranch?: string;
};

export const idOfRepository = (address: string): string => repositoryId(address).replace(/^[^/]+/, apiHostOf);

/** The id of a Source's repository. The spec may be invalid. */
export function repositoryOf({ spec }: Manifest): string {
  const chart = `${textAt(spec, "helm", "url")?.replace(/\/$/, "")}/${textAt(spec, "helm", "chart")}`;
  return idOfRepository(textAt(spec, "oci", "url") ?? textAt(spec, "git", "url") ?? chart);
}

export const isBeneath = (repository: string, above: string): boolean => `${repository}/`.startsWith(`${above}/`);

function followsRef({ spec }: Manifest, { ref, defaultBranch }: Push): boolean {
  const [commit, tag, semver, branch = defaultBranch] = ["commit", "tag", "semver", "branch"].map((field) =>
    textAt(spec, "git", field),
  );
  if (ref === undefined || textAt(spec, "git", "url") === undefined || commit) return true;
  if (semver) return ref.startsWith("refs/tags/");
  if (tag) return ref === `refs/tags/${tag}`;
  return branch ? ref === `refs/heads/${branch}` : ref.startsWith("refs/heads/");
}

export function concerns(push: Push, source: Manifest): boolean {
  const own = repositoryOf(source);
  return push.repositories.some((id) => (push.isBroad ? isBeneath(own, id) : own === id)) && followsRef(source, push);
}

/** Whether pushes to the repository reach us: by a webhook, or from Artifact Registry in the functions' own project. */
export function isAnnounced(repository: string, { inboundWebhooks = [] }: FleetSettings, { cloud }: Member): boolean {
  const project = /^(?:[a-z0-9-]+-docker\.pkg\.dev|(?:\w+\.)?gcr\.io)\/([^/]+)\//.exec(repository)?.[1];
  const covered = inboundWebhooks.flatMap(({ repositories = [] }) => repositories.map(idOfRepository));
  return (project !== undefined && project === cloud?.project) || covered.some((above) => isBeneath(repository, above));
}
