// Formats failure messages: the cause, then where it happened, then a command to try. Programs must not parse them.

import { groupBy } from "../values/groups.ts";
import { firstFew, shellWord, shorten, summarize } from "../values/text.ts";

export type Place = { kind: string; namespace?: string; name: string; cluster: string };

/** Leaves room for the place and the command in a condition's message. */
const CAUSE_LIMIT = 3300;

/** Appends a location to a cause. Each level that reports the cause adds its own, so the cause stays at the front. */
export const placed = (cause: string, place: string): string => `${cause}, in ${place}`;

/** Summarises many clusters with one cause per state. Messages that differ only in a pod's name would fill the line. */
export function placedInClusters(entries: readonly { name: string; state: string; message?: string }[]): string {
  const namesOf = (some: typeof entries): string => firstFew(some.map(({ name }) => name)).join(", ");
  return summarize(
    groupBy(entries, ({ state }) => state).map((same) => {
      const { state, message } = same.find((entry) => entry.message) ?? same[0];
      const others = same.filter((entry) => entry.message !== message);
      const also = others.length > 0 ? `, like ${namesOf(others)}` : "";
      const place = `${namesOf(same.filter((entry) => entry.message === message))} (${state}${also})`;
      return message ? placed(message, place) : place;
    }),
  );
}

export const nameOfPlace = ({ kind, namespace, name }: Omit<Place, "cluster">): string =>
  `${kind} ${[namespace, name].filter(Boolean).join("/")}`;

export function explainCommand({ kind, namespace, name, cluster }: Place): string {
  const where = [...(namespace ? ["-n", namespace] : []), "--cluster", cluster];
  return ["wakeline", "explain", `${kind.toLowerCase()}/${name}`, ...where].map(shellWord).join(" ");
}

/** One line, for a condition. */
export const diagnosisLine = (cause: string, place: Place): string =>
  `${shorten(cause, CAUSE_LIMIT)}. At: ${nameOfPlace(place)} in ${place.cluster}. Try: ${explainCommand(place)}`;

/** Three lines, for a terminal. */
export const diagnosisLines = (cause: string, place: Place, command = explainCommand(place)): string[] => [
  cause,
  `  at:  ${nameOfPlace(place)}${place.kind === "Cluster" ? "" : ` in ${place.cluster}`}`,
  `  try: ${command}`,
];
