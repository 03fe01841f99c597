import * as z from "zod";
import type { Manifest } from "../../../core/objects/object.ts";
import { at, compareText, listAt, textAt } from "../../../core/values/json.ts";
import { parseTime } from "../../../core/values/time.ts";
import { readAmounts, unitsOf } from "../rules/amounts.ts";
import { DAY_MS, HISTORY_DAYS } from "./histogram.ts";

/** A container that was killed for lack of memory, and what it had requested. */
export const killSchema = z.object({
  container: z.string(),
  pod: z.string(),
  at: z.iso.datetime(),
  requestBytes: z.number().nonnegative(),
});
export type Kill = z.infer<typeof killSchema>;

export function killsIn(pod: Manifest): Kill[] {
  return listAt(pod, "status", "containerStatuses").flatMap((status) => {
    const container = textAt(status, "name") ?? "";
    const ended = ["state", "lastState"]
      .map((state) => at(status, state, "terminated"))
      .find((end) => at(end, "reason") === "OOMKilled");
    const time = parseTime(textAt(ended, "finishedAt"));
    if (!time) return [];
    const declared = listAt(pod, "spec", "containers").find((one) => at(one, "name") === container);
    const requests = readAmounts(at(status, "resources", "requests") ?? at(declared, "resources", "requests"));
    const requestBytes = Number(unitsOf("memory", requests.get("memory")));
    return [{ container, pod: pod.metadata.name ?? "", at: time.toISOString(), requestBytes }];
  });
}

/**
 * The OOM kills within the history, one for each container and calendar day. Only a kill later than the known ones is
 * added. A pod still shows a kill after it has been resized, so each raise would otherwise cause another.
 */
export function mergeKills(known: readonly Kill[], seen: readonly Kill[], now: Date): Kill[] {
  const isNew = (kill: Kill): boolean =>
    !known.some((other) => other.container === kill.container && other.at >= kill.at);
  const oldestFirst = [...known, ...seen.filter(isNew)]
    .filter((kill) => now.getTime() - Date.parse(kill.at) < HISTORY_DAYS * DAY_MS)
    .sort((left, right) => compareText(left.at + left.container + left.pod, right.at + right.container + right.pod));
  const daily = new Map<string, Kill>();
  for (const kill of oldestFirst) {
    const id = `${kill.container} ${Math.floor(Date.parse(kill.at) / DAY_MS)}`;
    daily.set(id, { ...kill, requestBytes: Math.max(kill.requestBytes, daily.get(id)?.requestBytes ?? 0) });
  }
  return [...daily].sort(([left], [right]) => compareText(left, right)).map(([, kill]) => kill);
}
