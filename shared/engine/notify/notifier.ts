import { ownAnnotation } from "../../core/objects/bookkeeping.ts";
import { formatKind, type Live } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { isPaused, SYSTEM_NAMESPACE } from "../../core/objects/well-known.ts";
import { groupBy } from "../../core/values/groups.ts";
import type { Json } from "../../core/values/json.ts";
import type { Controller, Watch } from "../../sdk/module.ts";
import { noReporting } from "../../sdk/reporting.ts";
import type { Binding } from "../catalog.ts";
import { NOTIFIER } from "../delivery.ts";
import { copyKeyOf } from "./copy.ts";
import { newsRecordOf } from "./record.ts";

// The notifier sends notifications. It is a separate controller, so that a slow receiver delays no reconcile.

function unsentOf(subject: Live): Json | undefined {
  const { outbox } = newsRecordOf(subject);
  return outbox && [isPaused(subject), outbox.map(({ id, heldUntil }) => [id, heldUntil ?? null])];
}

/** Builds a notifier that is enabled wherever one of `tellers`, the controllers that queue messages, is enabled. */
function notifierFor(tellers: Binding[], scope: Watch, watches: Watch[] = []): Binding {
  const controller: Controller = {
    name: NOTIFIER,
    for: { ...scope, reads: unsentOf, only: (subject) => unsentOf(subject) !== undefined },
    watches,
    load: () => Promise.reject(new Error("the notifier runs outside a pass")),
  };
  const comesWith = tellers.flatMap(({ module }) => [module.name, ...(module.comesWith ?? [])]);
  return {
    module: { name: NOTIFIER, comesWith, controllers: [controller], permissions: () => [] },
    controller,
    isPrimary: false,
    reporting: noReporting,
    manager: `wakeline-${NOTIFIER}`,
    annotationNameOf: (annotation) => ownAnnotation(annotation, NOTIFIER),
  };
}

/** Adds a notifier for each kind that can notify, and one for the Leases that hold copies of unsent messages. */
export function withNotifiers(bindings: Binding[]): Binding[] {
  const tellers = bindings.filter(({ isPrimary, controller }) => isPrimary || controller.recordsFailure);
  const ofKinds = groupBy(tellers, ({ controller }) => formatKind(controller.for.resource)).map((group) => {
    const { resource, namespace, selector, metadataOnly } = group[0].controller.for;
    return { group, scope: { resource, namespace, selector, metadataOnly } };
  });
  // Wake a copy when its subject has sent all its messages or is deleted.
  const originals = ofKinds.map(
    ({ scope }): Watch => ({
      ...scope,
      reads: (subject) => (unsentOf(subject) ? true : undefined),
      concerns: ({ metadata }) => [copyKeyOf(metadata.uid)],
    }),
  );
  const leases = notifierFor(tellers, { resource: kinds.Lease, namespace: SYSTEM_NAMESPACE }, originals);
  return [...bindings, ...ofKinds.map(({ group, scope }) => notifierFor(group, scope)), leases];
}
