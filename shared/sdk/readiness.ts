import { findCondition } from "../core/objects/conditions.ts";
import { kindReadiness } from "../core/objects/kind-readiness.ts";
import { isKind, type Manifest } from "../core/objects/object.ts";
import { PENDING, progressing, type Readiness } from "../core/objects/readiness.ts";
import { kindsOf, type Module } from "./module.ts";
import { isObserved, type Reporting } from "./reporting.ts";

/** A `Ready` that is left from an earlier generation does not count. */
function reportedReadiness(object: Manifest, reporting: Reporting): Readiness {
  if (isObserved(object, reporting)) return reporting.readiness(object);
  const pause = findCondition(object.status, "Paused");
  return progressing(pause?.reason ?? PENDING, pause?.message ?? "the latest change has not been handled yet");
}

/**
 * Returns a function that gives the readiness of any object. It asks the modules' hooks first, then the module that
 * defines the kind, and last the built-in rules.
 */
export function readinessRegistry(modules: readonly Module[]): (object: Manifest) => Readiness {
  const declared = kindsOf(modules);
  return (object) => {
    if (object.metadata.deletionTimestamp) return progressing("Deleting", "it is being deleted");
    for (const module of modules) {
      const answer = module.readiness?.(object);
      if (answer) return answer;
    }
    const kind = declared.find(({ resource }) => isKind(object, resource));
    return kind ? reportedReadiness(object, kind.reporting) : kindReadiness(object);
  };
}
