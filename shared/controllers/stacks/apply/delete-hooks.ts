// The label on the Secret that stores a Stack's rendered delete hooks. They are stored in advance, because a Stack's
// sources are often deleted together with it.

import { PART_LIMIT_BYTES } from "../../../core/objects/bundle.ts";
import { objectsOfFiles } from "../../../core/objects/files.ts";
import { controllerReference, describe, type Key, keyFor, type Live, refOf } from "../../../core/objects/object.ts";
import { filesOfPackage, pack, packageOf } from "../../../core/objects/package.ts";
import { kinds } from "../../../core/objects/resources.ts";
import { Allowance } from "../../../core/values/allowance.ts";
import { InputError } from "../../../core/values/errors.ts";
import { applyChild } from "../../../sdk/children.ts";
import { failureOf, PassFailure } from "../../../sdk/failures.ts";
import { deleteSet } from "../../../sdk/object-set.ts";
import { inParallel } from "../../../sdk/parallel.ts";
import type { Work } from "../plan/work.ts";
import { checkRights } from "../privilege.ts";
import { type Composition, compose, notServed, type Wanted } from "../render/compose.ts";
import { isHookFor } from "../render/hooks.ts";

const HOOKS_OF = "wakeline.dev/delete-hooks-of";

export const deleteHooksKey = ({ metadata }: Live): Key =>
  keyFor(kinds.Secret, metadata.namespace, `${metadata.name}.delete-hooks`);

const isOurs = (secret: Live, stack: Live): boolean => secret.metadata.labels?.[HOOKS_OF] === stack.metadata.name;

async function store(hooks: readonly Wanted[], { stack, pass }: Work): Promise<void> {
  const key = deleteHooksKey(stack);
  const live = await pass.cluster.get(key, { metadataOnly: true });
  const [packed, ...rest] = pack(
    hooks.map(({ object }) => object),
    { compress: true, aimBytes: PART_LIMIT_BYTES },
  );
  if (!packed) return void (await deleteSet(pass.cluster, live && isOurs(live, stack) ? [live] : []));
  if (live && !isOurs(live, stack)) throw new InputError(`${describe(live)} exists, and wakeline did not make it`);
  if (rest.length > 0) throw new InputError("they pass the limit of 1 MB, compressed");
  const ownership = { labels: { [HOOKS_OF]: stack.metadata.name }, ownerReferences: [controllerReference(stack)] };
  const object = packageOf("Secret", { name: key.name, namespace: key.namespace, ...ownership }, packed);
  await applyChild(pass.cluster, { object, live });
}

/**
 * Stores the delete hooks. A failure is returned as a warning, since it should not fail a Stack that is still in use.
 */
export async function keepDeleteHooks({ wanted, unrendered }: Composition, work: Work): Promise<string[]> {
  const { stack, spec, pass } = work;
  if (spec.deletionPolicy !== "Delete") return [];
  const hasSome = [...wanted.map(({ object }) => object), ...unrendered].some((hook) => isHookFor("delete", hook));
  try {
    const all = hasSome ? (await compose(stack, spec, pass, "delete")).wanted : [];
    await store(
      all.filter(({ object }) => isHookFor("delete", object)),
      work,
    );
    return [];
  } catch (error) {
    if (!(error instanceof InputError || error instanceof PassFailure)) throw error;
    return [`the hooks for deletion cannot be kept, and may not run: ${failureOf(error).message}`];
  }
}

/** Reads the stored delete hooks, and checks them against the Stack's rights again in case the Secret was edited. */
export async function keptDeleteHooks({ stack, authority, pass }: Work): Promise<Wanted[]> {
  const secret = await pass.cluster.get(deleteHooksKey(stack));
  const items = secret && isOurs(secret, stack) ? objectsOfFiles(filesOfPackage(secret), new Allowance()) : [];
  await checkRights(
    items.map(({ object }) => object),
    authority,
  );
  return inParallel(items, async (item) => {
    const resource = await pass.cluster.resolve(refOf(item.object));
    if (!resource) throw new PassFailure({ reason: "KindNotServed", message: notServed(item.object) });
    return { ...item, resource };
  });
}
