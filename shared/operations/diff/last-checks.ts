// What a preview checks once all of its writes are known.

import type { OverlayStore } from "../../adapters/memory/overlay-store.ts";
import { isKind, type Key, keyOf } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { formatFieldErrors } from "../../core/values/validation.ts";
import { type Admission, admit } from "../../engine/admission/admit.ts";
import type { Failure } from "../../sdk/contract.ts";
import { modulesOf } from "../../sdk/module.ts";
import { inParallel } from "../../sdk/parallel.ts";
import { misspellingsIn } from "../misspellings.ts";

/**
 * The API server cannot try an object in a Namespace that does not exist yet. Such objects get wakeline's own admission
 * here, and a warning says that the rest is unchecked.
 */
export async function lastChecks(
  store: OverlayStore,
  { member, modules }: Pick<Admission, "member" | "modules">,
): Promise<{ failures: { key: Key; failure: Failure }[]; warnings: string[] }> {
  const differences = [...store.recorded.differences.values()];
  const created = differences.flatMap(({ before, after }) => (!before && after) || []);
  const namespaces = created.filter((live) => isKind(live, kinds.Namespace)).map(({ metadata }) => metadata.name);
  const untried = created.filter(({ metadata }) => namespaces.includes(metadata.namespace ?? ""));
  const admission = { member, modules: modulesOf(member, modules), reads: store };
  // The findings quote values, so those about an object that came out of a Secret are withheld.
  const confidential = new Set(differences.flatMap(({ confidential, after }) => (confidential && after) || []));
  const failures = await inParallel(untried, async (object) => {
    const { errors } = await admit({ operation: "CREATE", object, dryRun: true }, admission);
    if (!errors) return [];
    const message = confidential.has(object)
      ? "the cause is withheld, since it may quote a Secret"
      : formatFieldErrors(errors);
    return [{ key: keyOf(object), failure: { reason: "WriteRefused", message } }];
  });
  const unchecked = [...new Set(untried.map(({ metadata }) => metadata.namespace))].map(
    (name) => `the Namespace ${name} is new, so the API server could not try the objects in it`,
  );
  const written = differences.flatMap(({ after }) => after ?? []).filter((live) => !confidential.has(live));
  return { failures: failures.flat(), warnings: [...unchecked, ...(await misspellingsIn(written, store))] };
}
