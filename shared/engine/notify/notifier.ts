import { ownMark } from "../../core/objects/bookkeeping.ts";
import { isPaused } from "../../core/objects/marks.ts";
import type { Live } from "../../core/objects/object.ts";
import type { Json } from "../../core/values/json.ts";
import type { Controller } from "../../sdk/module.ts";
import { noReporting } from "../../sdk/reporting.ts";
import type { Binding } from "../catalog.ts";
import { NOTIFIER } from "../delivery.ts";
import { newsRecordOf } from "./record.ts";

// Sending is a controller of its own, for every kind, so that a slow receiver holds up no pass.

/** The binding that sends the news of the subjects of `primary`. */
function notifierFor(primary: Binding): Binding {
  const { resource, namespace, selector } = primary.controller.for;
  const reads = (subject: Live): Json | undefined => {
    const { outbox } = newsRecordOf(subject);
    return outbox && [isPaused(subject), outbox.map(({ id, heldUntil }) => [id, heldUntil ?? null])];
  };
  const controller: Controller = {
    name: NOTIFIER,
    for: { resource, namespace, selector, reads, only: (subject) => reads(subject) !== undefined },
    load: () => Promise.reject(new Error("the notifier runs outside a pass")),
  };
  return {
    ...primary,
    controller,
    isPrimary: false,
    reporting: noReporting,
    manager: `wakeline-${NOTIFIER}`,
    markOf: (mark) => ownMark(mark, NOTIFIER),
  };
}

export const withNotifiers = (bindings: Binding[]): Binding[] => [
  ...bindings,
  ...bindings.filter(({ isPrimary }) => isPrimary).map(notifierFor),
];
