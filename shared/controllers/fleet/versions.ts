import type { ClusterEntry, RolloutStatus, TakenOrder } from "./schema.ts";

/** `1.2.0@sha256:…` gives `1.2.0@` and the first digits. */
export const shortVersion = (version: string): string => version.replace(/sha\d+:([0-9a-f]{7})[0-9a-f]*$/, "$1");

/** What a revision's Sources had fetched, such as `shop 1.2.0@3fa9c01`. Empty if it reads no Source, or is not kept. */
export function versionsIn({ history = [] }: Pick<RolloutStatus, "history">, revision: string | undefined): string {
  const { sources = [] } = history.find((entry) => entry.revision === revision) ?? {};
  return sources.map((source) => `${source.name} ${shortVersion(source.revision)}`).join(", ");
}

/** A revision's name for display, followed by the versions of its Sources. */
export function withVersions(status: Pick<RolloutStatus, "history">, revision: string | undefined): string {
  const versions = versionsIn(status, revision);
  return `${revision ?? "-"}${versions && ` (${versions})`}`;
}

/** What a cluster was last seen to run, and what it should run if that is something else. */
export function revisionsOfCluster(
  status: Pick<RolloutStatus, "history">,
  { revision, wantedRevision, state }: ClusterEntry,
): string {
  const isBehind = wantedRevision !== undefined && wantedRevision !== revision && state !== "Left";
  return `${withVersions(status, revision)}${isBehind ? `, should run ${withVersions(status, wantedRevision)}` : ""}`;
}

export function describeOrder({
  verb,
  to,
  approves,
  approvesAll,
  endsSoak,
  skipsGates,
  skipsWindows,
  refused,
  shortfall,
}: TakenOrder): string {
  const details = [
    to && `to ${to}`,
    approvesAll ? "every wave" : approves && `wave ${approves}`,
    endsSoak && `ending the soak of wave ${endsSoak}`,
    shortfall && `but ${shortfall}`,
    skipsGates && `past the gates of wave ${skipsGates}`,
    skipsWindows && "past the windows",
  ].filter(Boolean);
  return `${[verb, details.join(", ")].filter(Boolean).join(" ")}${refused ? ` (refused: ${refused})` : ""}`;
}
