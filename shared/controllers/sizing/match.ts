import type { Live, Manifest } from "../../core/objects/object.ts";
import { selects } from "../../core/objects/selector.ts";
import { at, compareText, textAt } from "../../core/values/json.ts";
import { parseTime } from "../../core/values/time.ts";
import type { PodOwner } from "./owners.ts";

export function modeOf(vpa: Manifest): string {
  const mode = textAt(vpa, "spec", "updatePolicy", "updateMode") ?? "Recreate";
  return mode === "Auto" ? "Recreate" : mode;
}

export const updatesRunningPods = (vpa: Manifest): boolean => !["Off", "Initial"].includes(modeOf(vpa));

const createdMs = (vpa: Live): number =>
  parseTime(vpa.metadata.creationTimestamp)?.getTime() ?? Number.MIN_SAFE_INTEGER;

/** The oldest autoscaler that targets the pod's topmost owner, whether or not it has a recommendation. */
export function matchVpa(pod: Manifest, chain: readonly PodOwner[], vpas: readonly Live[]): Live | undefined {
  const top = chain.at(-1);
  if (!top?.selector || !selects(top.selector, pod.metadata.labels)) return undefined;
  const aimsAtTop = (vpa: Live): boolean =>
    at(vpa, "spec", "targetRef", "kind") === top.key.kind && at(vpa, "spec", "targetRef", "name") === top.key.name;
  return vpas
    .filter((vpa) => modeOf(vpa) !== "Off" && aimsAtTop(vpa))
    .sort(
      (left, right) => createdMs(left) - createdMs(right) || compareText(left.metadata.name, right.metadata.name),
    )[0];
}
