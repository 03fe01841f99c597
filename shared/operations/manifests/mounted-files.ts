import { SYSTEM_NAMESPACE } from "../../core/objects/marks.ts";
import { groupBy } from "../../core/values/groups.ts";
import { shellWord } from "../../core/values/text.ts";
import type { Member } from "../../sdk/member.ts";
import type { Receiver } from "../../sdk/news.ts";

// A fleet file names files on the machine that joins a cluster. A standalone pod reads them from Secrets that the user makes.

export type MountedFile = { secret: string; key: string; from: string };

export const folderOf = (secret: string): string => `/etc/${secret}`;

/** The entry and the receivers as the pod has them, and the files that this needs. */
export function withMountedFiles(
  member: Member,
  receivers: readonly Receiver[],
): { member: Member; receivers: Receiver[]; files: MountedFile[] } {
  const files: MountedFile[] = [];
  const mounted = (from: string | undefined, secret: string, key: string): string | undefined => {
    // The pod's own token is there already.
    if (from === undefined || from.startsWith("/var/run/secrets/kubernetes.io/")) return from;
    files.push({ secret, key, from });
    return `${folderOf(secret)}/${key}`;
  };
  const prometheus = member.prometheus && {
    ...member.prometheus,
    tokenFile: mounted(member.prometheus.tokenFile, "wakeline-prometheus", "token"),
  };
  const moved = receivers.map((receiver) => ({
    ...receiver,
    urlFile: mounted(receiver.urlFile, "wakeline-notifications", `${receiver.name}.url`),
    secretFile: mounted(receiver.secretFile, "wakeline-notifications", `${receiver.name}.secret`),
  }));
  return { member: { ...member, prometheus }, receivers: moved, files };
}

/** One command for each Secret. */
export function commandsToMount(files: MountedFile[]): string[] {
  return groupBy(files, ({ secret }) => secret).map((group) => {
    const flags = group.map(({ key, from }) => shellWord(`--from-file=${key}=${from}`));
    return `kubectl -n ${SYSTEM_NAMESPACE} create secret generic ${group[0].secret} ${flags.join(" ")}`;
  });
}
