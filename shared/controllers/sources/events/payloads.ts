import { InputError } from "../../../core/values/errors.ts";
import { at, isObject, type Json, listAt, parseJson, textAt } from "../../../core/values/json.ts";
import type { InboundWebhook } from "../../../sdk/inbound-webhooks.ts";
import { idOfRepository, type Push } from "./matching.ts";

// Parses the webhook payloads of Git hosts and registries, to learn what was pushed.

const MOST_REPOSITORIES = 100;

const idsOf = (addresses: (string | undefined)[]): string[] => {
  const given = addresses.flatMap((address) => (address && address.length <= 1024 ? idOfRepository(address) : []));
  return [...new Set(given)].slice(0, MOST_REPOSITORIES);
};

const withoutVersion = (reference: string | undefined): string | undefined =>
  reference?.slice(0, 1024).replace(/(?<=\/[^/:@]+)[:@][^/]*$/, "");

/** GitHub and Gitea describe the `repository`, and GitLab the `project`. */
function ofGitHost(body: Json): Push {
  const image = at(body, "package") ?? at(body, "registry_package");
  if (image) return { repositories: idsOf([withoutVersion(textAt(image, "package_version", "package_url"))]) };
  const ref = textAt(body, "ref");
  // Ignore events that are not pushes. A ping has no `ref`, and only a push has a full name there.
  if (!ref?.startsWith("refs/")) return { repositories: [] };
  const described = at(body, "project") ?? at(body, "repository");
  const fields = ["clone_url", "ssh_url", "html_url", "git_http_url", "git_ssh_url", "web_url"];
  const repositories = idsOf(fields.map((field) => textAt(described, field)));
  return { repositories, ref, defaultBranch: textAt(described, "default_branch") };
}

/**
 * The repositories that were pushed to. `undefined` if the body names none. Pulls are ignored, or our own polls would
 * wake us.
 */
function ofRegistry(body: Json): (string | undefined)[] | undefined {
  // The payload of the CNCF Distribution registry, of registries built on it, and of Azure's.
  const events = at(body, "target", "repository") ? [body] : at(body, "events");
  if (Array.isArray(events))
    return events
      .filter((event) => textAt(event, "action")?.endsWith("push"))
      .map((event) => `${textAt(event, "request", "host")}/${textAt(event, "target", "repository")}`);
  // Harbor.
  if (at(body, "event_data")) {
    const resources = textAt(body, "type") === "PUSH_ARTIFACT" ? listAt(body, "event_data", "resources") : [];
    return resources.map((resource) => withoutVersion(textAt(resource, "resource_url")));
  }
  // Quay's payload, or else our own simple form for scripts.
  const named = textAt(body, "docker_url") ?? textAt(body, "repository");
  return named ? [withoutVersion(named)] : undefined;
}

export function parsePush({ type, repositories }: InboundWebhook, text: string): Push {
  // GitHub's default is a form with the JSON in one field.
  const body = parseJson((text.startsWith("payload=") && new URLSearchParams(text).get("payload")) || text);
  if (type !== "generic") {
    if (!isObject(body)) throw new InputError("the body is not JSON");
    return ofGitHost(body);
  }
  const named = ofRegistry(body ?? null);
  if (named) return { repositories: idsOf(named) };
  if (!repositories) throw new InputError('the body must name a repository, as {"repository": "host/path"}');
  return { repositories: repositories.map(idOfRepository), isBroad: true };
}
