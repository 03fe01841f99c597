import type { Live } from "../core/objects/object.ts";
import { check, formatFieldErrors } from "../core/values/validation.ts";
import type { Outcome, Pass, Reconcile } from "./contract.ts";
import { type Definition, validate } from "./definition.ts";

/** Reconciles one object once. */
export type Run = (live: Live, pass: Pass) => Promise<Outcome>;

type Logic<Spec, Status> = {
  /** Called only for a valid subject. An invalid one gets the errors in its status, and its children are untouched. */
  reconcile: Reconcile<Spec, Status>;
  /**
   * Called instead of `reconcile` once the subject is being deleted. It skips validation, so that an invalid spec
   * cannot block the removal of a finalizer.
   */
  finalize?: Run;
};

/** Validates and parses each subject before `logic` sees it. */
export function defineController<Spec, Status>(definition: Definition<Spec, Status>, logic: Logic<Spec, Status>): Run {
  return async (live, pass) => {
    if (live.metadata.deletionTimestamp && logic.finalize) return logic.finalize(live, pass);
    // Validate as an update that changes nothing, to accept the values that admission accepts in existing objects.
    const spec = validate(definition, { object: live, oldObject: live, settings: pass.settings });
    if (spec.errors)
      return { failure: { reason: "InvalidSpec", message: formatFieldErrors(spec.errors), terminal: true } };
    const status = live.status == null ? undefined : check(definition.status, live.status, ["status"]);
    if (status?.errors) return { failure: { reason: "InternalError", message: formatFieldErrors(status.errors) } };
    return logic.reconcile({ live, spec: spec.value, status: status?.value }, pass);
  };
}
