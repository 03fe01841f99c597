import { type Condition, withCondition } from "../../core/objects/conditions.ts";
import type { Outcome } from "../../sdk/contract.ts";
import type { ReleaseStatus } from "./schema.ts";

/** What the release is doing. `ready` says that it has done all that its spec asks. */
export type Note = { reason: string; message: string; ready?: boolean };

export function report(status: ReleaseStatus, { reason, message, ready }: Note, now: Date): Outcome {
  const condition: Condition = { type: "Ready", status: ready ? "True" : "False", reason, message };
  return { status: { ...status, message, conditions: withCondition(status.conditions, condition, now) } };
}
