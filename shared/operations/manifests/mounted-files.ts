import { SYSTEM_NAMESPACE } from "../../core/objects/well-known.ts";
import { groupBy } from "../../core/values/groups.ts";
import { shellWord } from "../../core/values/text.ts";
import { type FleetSettings, NO_FLEET_SETTINGS } from "../../sdk/fleet-settings.ts";
import type { Member } from "../../sdk/member.ts";

// A fleet file refers to files on the machine that runs `join`. A standalone pod mounts them from Secrets instead,
// which the user creates.

export type MountedFile = { secret: string; key: string; from: string };

export const folderOf = (secret: string): string => `/etc/${secret}`;

/** Rewrites the file paths in the entry and the settings to their paths in the pod, and lists the files to mount. */
export function withMountedFiles(
  member: Member,
  given?: Partial<FleetSettings>,
): { member: Member; settings: FleetSettings; files: MountedFile[] } {
  const settings = { ...NO_FLEET_SETTINGS, ...given };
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
  const notifications = settings.notifications.map((receiver) => ({
    ...receiver,
    urlFile: mounted(receiver.urlFile, "wakeline-notifications", `${receiver.name}.url`),
    secretFile: mounted(receiver.secretFile, "wakeline-notifications", `${receiver.name}.secret`),
    authorizationFile: mounted(receiver.authorizationFile, "wakeline-notifications", `${receiver.name}.authorization`),
  }));
  const inboundWebhooks = settings.inboundWebhooks.map((hook) => ({
    ...hook,
    secretFile: mounted(hook.secretFile, "wakeline-hooks", hook.name) ?? hook.secretFile,
  }));
  const proxies = settings.proxies.map((proxy, index) => ({
    ...proxy,
    loginFile: mounted(proxy.loginFile, "wakeline-proxies", `login-${index}`),
  }));
  return {
    member: { ...member, prometheus },
    settings: { ...settings, notifications, inboundWebhooks, proxies },
    files,
  };
}

/** One command for each Secret. */
export function commandsToMount(files: MountedFile[]): string[] {
  return groupBy(files, ({ secret }) => secret).map((group) => {
    const flags = group.map(({ key, from }) => shellWord(`--from-file=${key}=${from}`));
    return `kubectl -n ${SYSTEM_NAMESPACE} create secret generic ${group[0].secret} ${flags.join(" ")}`;
  });
}
