// A shortcut for a new Stack of one workload. Normally a Stack adds an object to its inventory before creating it, so
// that it can be pruned after a crash. This Stack saves that write and a read, and creates the workload at once. If the
// Stack is edited before the workload is in the inventory, the workload is found again by its labels.

import { fieldRecordsOf } from "../../../core/objects/field-sets.ts";
import { isOneOf, type Live } from "../../../core/objects/object.ts";
import { kinds } from "../../../core/objects/resources.ts";
import { at, entries, objectAt } from "../../../core/values/json.ts";
import { after, parseTime, timestamp } from "../../../core/values/time.ts";
import { STRAGGLER_MS } from "../../../sdk/contract.ts";
import { StaleRead } from "../../../sdk/failures.ts";
import { applyOne } from "../../../sdk/object-set.ts";
import { inParallel } from "../../../sdk/parallel.ts";
import { STACKS_MANAGER } from "../names.ts";
import { belongsTo, selectorOf } from "../ownership.ts";
import type { Composition, Wanted } from "../render/compose.ts";
import { isHook } from "../render/hooks.ts";
import { fieldsOfOthers, leavingSizes } from "./others-fields.ts";
import type { Work } from "./work.ts";

const WORKLOADS = [kinds.Deployment, kinds.StatefulSet, kinds.DaemonSet];

/** The workload, if the shortcut applies. It must be inline in the spec, so that removing it raises the generation. */
function onlyWorkload(
  { wanted: [only, ...others], awaited }: Composition,
  { stack, ledger }: Work,
): Wanted | undefined {
  const spec = objectAt(stack, "spec");
  const isNew = ledger.isBlank && stack.metadata.generation === 1 && stack.status == null;
  if (!only || others.length + awaited.length > 0 || !isNew || entries(spec).length > 1) return undefined;
  const { name, namespace } = only.object.metadata;
  const written = at(spec, "sources", 0, "objects", 0);
  const isAsWritten =
    at(written, "kind") === only.object.kind &&
    at(written, "metadata", "name") === name &&
    (at(written, "metadata", "namespace") ?? namespace) === namespace &&
    namespace === stack.metadata.namespace;
  return isAsWritten && isOneOf(only.object, WORKLOADS) && !isHook(only.object) ? only : undefined;
}

/**
 * Creates the workload, and ignores a refusal or a conflict. The rest of the reconcile handles those, as after a crash.
 */
export async function createFirst(composition: Composition, work: Work): Promise<void> {
  const only = work.pass.isRehearsal ? undefined : onlyWorkload(composition, work);
  if (!only) return;
  const absent = { ...only, live: undefined, leave: fieldsOfOthers(only.object) };
  for (const child of await leavingSizes([absent], () => false, work.cluster))
    await applyOne(work.cluster, child).catch((error) => error instanceof StaleRead || Promise.reject(error));
}

/** The labels are not proof enough: they may have been copied, or belong to an earlier Stack of this name. */
const wasCreatedBy = (stack: Live, live: Live): boolean =>
  belongsTo(live, stack) &&
  (live.metadata.creationTimestamp ?? "") >= (stack.metadata.creationTimestamp ?? "") &&
  fieldRecordsOf(live).some(({ manager }) => manager.startsWith(STACKS_MANAGER));

/**
 * Adds to the inventory any workload that `createFirst` made for an earlier spec. The search is repeated for a while,
 * because a stalled instance of wakeline may still create it.
 */
export async function listFirstCreated({ stack, ledger, pass }: Work): Promise<void> {
  const wasEditedEarly = ledger.isBlank && (stack.metadata.generation ?? 1) > 1;
  const until = wasEditedEarly ? after(pass.now, STRAGGLER_MS) : parseTime(ledger.searchesUntil);
  if (!until) return;
  const query = { namespace: stack.metadata.namespace, selector: selectorOf(stack), metadataOnly: true };
  for (const live of (await inParallel(WORKLOADS, (type) => pass.cluster.list({ ...type, ...query }))).flat())
    if (wasCreatedBy(stack, live)) ledger.expect(live);
  ledger.searchesUntil = until > pass.now ? timestamp(until) : undefined;
}
