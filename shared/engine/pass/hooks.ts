import type { Live } from "../../core/objects/object.ts";
import type { Notice, Outcome } from "../../sdk/contract.ts";
import { annotate } from "../../sdk/metadata-writes.ts";
import type { Handled, Hooks } from "../../sdk/module.ts";
import type { SubjectWriter } from "./subject-writer.ts";

/** The hooks around a pass run only for the controller that writes the status. */
export function hooksOf(writer: SubjectWriter): readonly Hooks[] {
  return writer.task.binding.isPrimary ? writer.environment.modules : [];
}

/** Runs once the status is saved, so that whatever a hook records is already true. */
export async function runAfterPass(
  writer: SubjectWriter,
  { failure, again, unsettled, unfinished, reported = [] }: Outcome,
): Promise<Notice[]> {
  const isReady = (live: Live): boolean => writer.readinessOf(live).state === "ready";
  const hasFailed = (live: Live): boolean => writer.readinessOf(live).state === "failed";
  const handled: Handled[] = reported.map(({ live, hasNews }) => ({
    live,
    hasNews,
    isSettled: isReady(live),
    isFailed: hasFailed(live),
  }));
  if (writer.latest) {
    const isSettled = !failure && !again && !unsettled && !unfinished && isReady(writer.latest);
    const isFailed = !again && !unfinished && hasFailed(writer.latest);
    handled.push({ live: writer.latest, isSettled, isFailed, hasNews: writer.writes.length > 0 });
  }
  const notices: Notice[] = [];
  for (const object of handled) {
    for (const { afterPass } of hooksOf(writer)) {
      const result = afterPass?.(object, writer.environment.fleet.members);
      if (!result) continue;
      object.live = await annotate(writer.executor(writer.store, {}), object.live, result.annotations);
      notices.push(...result.notices);
    }
  }
  return notices;
}
