import type { Live } from "../core/objects/object.ts";
import type { Resource } from "../core/objects/resources.ts";
import { formatFieldErrors, parse } from "../core/values/validation.ts";
import type { Outcome, Pass, Reconcile } from "./contract.ts";
import { type Definition, validate } from "./definition.ts";

export type Controller = { resource: Resource; run: (live: Live, pass: Pass) => Promise<Outcome> };

type Logic<Spec, Status> = {
  /** Gets only valid subjects. An invalid one is reported in its status, and what it made is left alone. */
  reconcile: Reconcile<Spec, Status>;
  /** Takes over once the subject is being deleted, valid or not, so that a wrong spec cannot pin a finalizer. */
  finalize?: (live: Live, pass: Pass) => Promise<Outcome>;
};

export function defineController<Spec, Status>(
  definition: Definition<Spec, Status>,
  logic: Logic<Spec, Status>,
): Controller {
  return {
    resource: definition.resource,
    async run(live, pass) {
      if (live.metadata.deletionTimestamp && logic.finalize) return logic.finalize(live, pass);
      // The object is its own predecessor: what admission lets an update keep is not refused here.
      const spec = validate(definition, { object: live, oldObject: live, settings: pass.settings });
      if (spec.errors) {
        const failure = { reason: "InvalidSpec", message: formatFieldErrors(spec.errors), terminal: true };
        return { failure, events: [{ type: "Warning", reason: failure.reason, message: failure.message }] };
      }
      const status = live.status == null ? undefined : parse(definition.status, live.status, "status");
      return logic.reconcile({ live, spec: spec.value, status }, pass);
    },
  };
}
