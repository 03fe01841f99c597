import { describe, keyFor, type Live } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { firstFew } from "../../core/values/text.ts";
import type { Event, Outcome } from "../../sdk/contract.ts";
import { setFinalizer } from "../../sdk/metadata-writes.ts";
import type { Report } from "./environment.ts";
import { requeueAnnotations } from "./saving.ts";
import type { SubjectWriter } from "./subject-writer.ts";

// Whether the engine must remove the controller's finalizer itself. It does so when the subject's namespace is being
// deleted, so that we never block that, and on any deletion if the finalizer `waitsForNothing`.

export async function mustLetGo({ metadata }: Live, writer: SubjectWriter): Promise<boolean> {
  const { namespace, deletionTimestamp, finalizers = [] } = metadata;
  const { finalizer } = writer.task.binding.controller;
  if (!namespace || !deletionTimestamp || !finalizer || !finalizers.includes(finalizer.name)) return false;
  if (finalizer.waitsForNothing && !writer.task.member.paused) return true;
  const home = await writer.store.get(keyFor(kinds.Namespace, undefined, namespace), { metadataOnly: true });
  return home?.metadata.deletionTimestamp !== undefined;
}

/**
 * Removes the finalizer after the controller has had its chance to clean up, and reports what is left behind. `outcome`
 * is the result of that clean-up. If the clean-up has not ended, the subject is requeued instead.
 */
export async function letGo(writer: SubjectWriter, outcome: Outcome): Promise<Omit<Report, "writes">> {
  const { binding } = writer.task;
  const [live, { finalizer }] = [writer.latest, binding.controller];
  if (!live || !finalizer || !live.metadata.finalizers?.includes(finalizer.name)) return { outcome: "done" };
  const leftBehind = outcome.unfinished ? undefined : await finalizer.letGo(live, writer.bookkeeper());
  if (!leftBehind) {
    const failure = outcome.failure ?? { reason: "Deleting", message: "its clean-up has not ended" };
    await writer.save(requeueAnnotations(live, { ...outcome, failure }, binding, writer.now), {
      outcome: { failure },
      pause: undefined,
      generation: undefined,
    });
    return { outcome: "waiting" };
  }
  const message = `${describe(live)} went with its namespace, and left behind ${firstFew(leftBehind, 20).join(", ")}`;
  const warnings = leftBehind.length > 0 ? [message] : [];
  // Attach the event to the Namespace, so that it is stored in `default`. A terminating namespace accepts no events.
  const home = { apiVersion: "v1", kind: "Namespace", metadata: { name: live.metadata.namespace } } as Live;
  const events = warnings.map((text): Event => ({ type: "Warning", reason: "LeftBehind", message: text, about: home }));
  const lostEvents = await writer.emit(events, live);
  await setFinalizer(writer.bookkeeper(), live, finalizer.name, false);
  return { outcome: "done", warnings: [...warnings, ...lostEvents] };
}
