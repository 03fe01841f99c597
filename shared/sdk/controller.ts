import type { Live } from "../core/objects/object.ts";
import { check, formatFieldErrors } from "../core/values/validation.ts";
import type { Outcome, Pass, Reconcile } from "./contract.ts";
import { type Definition, validate } from "./definition.ts";

/** One pass over one object. */
export type Run = (live: Live, pass: Pass) => Promise<Outcome>;

type Logic<Spec, Status> = {
  /** Gets only valid subjects. An invalid one is reported in its status, and what it made is left alone. */
  reconcile: Reconcile<Spec, Status>;
  /** Takes over once the subject is being deleted, valid or not, so that a wrong spec cannot pin a finalizer. */
  finalize?: Run;
};

/** Validates and parses each subject before `logic` sees it. */
export function defineController<Spec, Status>(definition: Definition<Spec, Status>, logic: Logic<Spec, Status>): Run {
  return async (live, pass) => {
    if (live.metadata.deletionTimestamp && logic.finalize) return logic.finalize(live, pass);
    // Checked as an update that changes nothing, so a value that admission tolerates in old objects is tolerated here.
    const spec = validate(definition, { object: live, oldObject: live, settings: pass.settings });
    if (spec.errors)
      return { failure: { reason: "InvalidSpec", message: formatFieldErrors(spec.errors), terminal: true } };
    const status = live.status == null ? undefined : check(definition.status, live.status, ["status"]);
    if (status?.errors) return { failure: { reason: "InternalError", message: formatFieldErrors(status.errors) } };
    return logic.reconcile({ live, spec: spec.value, status: status?.value }, pass);
  };
}
