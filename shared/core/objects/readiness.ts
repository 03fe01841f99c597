import type { Key } from "./object.ts";
import type { Resource } from "./resources.ts";

/** The one answer to "is it ready?". `failed` means that waiting will not help. */
export type Readiness = {
  state: "ready" | "progressing" | "failed";
  reason: string;
  message: string;
  /** Another object whose readiness says more, as a workload's release does. */
  see?: Resource & Key;
};

export const ready = (reason = "Ready", message = ""): Readiness => ({ state: "ready", reason, message });
export const progressing = (reason: string, message: string): Readiness => ({ state: "progressing", reason, message });
export const failed = (reason: string, message: string): Readiness => ({ state: "failed", reason, message });

/** The reason while an object's controller has not seen its present generation. */
export const PENDING = "Pending";
