import { controllerOf, type Key, keyFor, type Manifest, parseApiVersion } from "../../core/objects/object.ts";
import { selects } from "../../core/objects/selector.ts";
import type { Reader } from "../../sdk/contract.ts";
import { unlessForbidden } from "../../sdk/failures.ts";
import type { Member } from "../../sdk/member.ts";
import { type Module, ownerRegistry } from "../../sdk/module.ts";
import type { Announcer, Receiver } from "../../sdk/news.ts";

const MOST_ANCESTORS = 5;

export type Place = { subject: Manifest; announcer: Announcer; member: Member; members: readonly Member[] };

/** The receivers whose cluster and namespace filters match where the subject acts. `about` narrows its clusters. */
export function receiversFor(
  receivers: readonly Receiver[],
  { subject, announcer, member, members }: Place,
  about?: string[],
): Receiver[] {
  const reach = announcer.reach?.(subject) ?? {};
  const names = new Set([about, reach.clusters].find((list) => list?.length) ?? [member.name]);
  const clusters = members.filter(({ name }) => names.has(name));
  const namespaces = [subject.metadata.namespace, ...(reach.namespaces ?? [])];
  return receivers.filter(
    ({ clusterSelector, namespaces: wanted }) =>
      (!clusterSelector || clusters.some(({ labels }) => selects(clusterSelector, labels))) &&
      (wanted?.some((namespace) => namespaces.includes(namespace)) ?? true),
  );
}

function parentOf(object: Manifest, modules: readonly Module[]): Key | undefined {
  const owner = controllerOf(object);
  if (!owner) return modules.map(({ partOf }) => partOf?.(object)).find(Boolean);
  return keyFor(
    { group: parseApiVersion(owner.apiVersion).group, kind: owner.kind },
    object.metadata.namespace,
    owner.name,
  );
}

/**
 * Whether the subject or an ancestor has an owner in another cluster. That owner sends one notification for all its
 * clusters, so the subject need not send its own.
 */
export async function isSpokenFor(subject: Manifest, modules: readonly Module[], reader: Reader): Promise<boolean> {
  let object: Manifest | undefined = subject;
  for (let depth = 0; object && depth < MOST_ANCESTORS; depth++) {
    if (ownerRegistry(modules)(object)?.isRemote) return true;
    const parent = parentOf(object, modules);
    object = parent && (await unlessForbidden(reader.get(parent, { metadataOnly: true })));
  }
  return false;
}
