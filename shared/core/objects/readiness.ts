import type { Json } from "../values/json.ts";
import { type Condition, findCondition } from "./conditions.ts";
import type { Key } from "./object.ts";
import type { Resource } from "./resources.ts";

/** Whether an object is ready. `failed` means that waiting will not help. */
export type Readiness = {
  state: "ready" | "progressing" | "failed";
  reason: string;
  message: string;
  /** Another object whose readiness gives more detail, such as a workload's release. */
  see?: Resource & Key;
};

export const ready = (reason = "Ready", message = ""): Readiness => ({ state: "ready", reason, message });
export const progressing = (reason: string, message: string): Readiness => ({ state: "progressing", reason, message });
export const failed = (reason: string, message: string): Readiness => ({ state: "failed", reason, message });

/** The reason while an object's controller has not seen its present generation. */
export const PENDING = "Pending";

export const UNSEEN = progressing(PENDING, "its controller has not seen the change yet");

export const wordsOf = ({ type, status, reason, message }: Condition): string =>
  [reason, message].filter(Boolean).join(": ") || `its condition ${type} is ${status}`;

export function awaitCondition(status: Json | undefined, type: string): Readiness {
  const condition = findCondition(status, type);
  if (condition?.status === "True") return ready(type);
  return progressing(condition?.reason ?? PENDING, condition ? wordsOf(condition) : `it is not ${type} yet`);
}

/** The first failure, or else the first that is not ready. */
export const worstOf = (parts: readonly Readiness[]): Readiness =>
  parts.find(({ state }) => state === "failed") ?? parts.find(({ state }) => state !== "ready") ?? parts[0] ?? ready();

/** Ready once `count` reaches `wanted`. `what` completes the message "2 of 3 pods are ...". */
export const awaitPods = (count: number, wanted: number, what: string): Readiness =>
  count < wanted ? progressing("RollingOut", `${count} of ${wanted} pods are ${what}`) : ready("RolledOut");
