import * as z from "zod";
import { compareText, type Json, listAt } from "../values/json.ts";
import { shorten } from "../values/text.ts";
import { timestamp } from "../values/time.ts";

export const conditionSchema = z.object({
  type: z.string().describe("The aspect that this condition reports."),
  status: z.enum(["True", "False", "Unknown"]).describe("Whether it holds."),
  reason: z.string().optional().describe("Why, in one word for programs."),
  message: z.string().optional().describe("Why, for people."),
  lastTransitionTime: z.string().optional().describe("When the status last changed."),
});
export type Condition = z.infer<typeof conditionSchema>;

/** The status fields that every kind with conditions has. */
export const conditionFields = {
  observedGeneration: z.int().optional().describe("The generation that this status describes."),
  conditions: z.array(conditionSchema).optional().describe("Ready, and the other aspects of the object's state."),
};

export function conditionsOf(status: Json | undefined): Condition[] {
  return listAt(status, "conditions").filter((item): item is Condition => conditionSchema.safeParse(item).success);
}

export function findCondition(status: Json | undefined, type: string): Condition | undefined {
  return conditionsOf(status).find((condition) => condition.type === type);
}

export function isTrue(status: Json | undefined, type: string): boolean {
  return findCondition(status, type)?.status === "True";
}

/**
 * Sets a condition, and sorts the list by type. The transition time changes only when the status does, so that a
 * repeated reconcile writes nothing.
 */
export function withCondition(conditions: Condition[] | undefined, next: Condition, now: Date): Condition[] {
  const previous = conditions?.find(({ type }) => type === next.type);
  const kept = previous?.status === next.status ? previous.lastTransitionTime : undefined;
  const message = next.message === undefined ? undefined : shorten(next.message);
  const others = (conditions ?? []).filter(({ type }) => type !== next.type);
  return [...others, { ...next, message, lastTransitionTime: kept ?? timestamp(now) }].sort((left, right) =>
    compareText(left.type, right.type),
  );
}
