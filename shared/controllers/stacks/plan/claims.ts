// Whether a Stack may write the objects that exist already.
import { describe, formatKey, isKind, type Live, sameKind } from "../../../core/objects/object.ts";
import { kinds } from "../../../core/objects/resources.ts";
import { at } from "../../../core/values/json.ts";
import { summarize } from "../../../core/values/text.ts";
import type { Child } from "../../../sdk/children.ts";
import type { Owner, Pass, Reader } from "../../../sdk/contract.ts";
import { ApiError, PassFailure } from "../../../sdk/failures.ts";
import { inParallel } from "../../../sdk/parallel.ts";
import { Inventory } from "../inventory.ts";
import { isAppliedOnce, owningStack, STACK } from "../names.ts";
import { readLists } from "../overflow.ts";
import { belongsTo } from "../ownership.ts";
import type { Siblings } from "../rollout/siblings.ts";
import type { StackSpec } from "../schema.ts";
import { stackStatusSchema } from "../status.ts";
import { checkSecretValues } from "./secret-values.ts";

type Claiming = { stack: Live; spec: StackSpec; inventory: Inventory; siblings: Siblings };

const isHome = (live: Live, { stack, spec }: Claiming): boolean =>
  isKind(live, kinds.Namespace) && [stack.metadata.namespace, spec.targetNamespace].includes(live.metadata.name);

/**
 * Returns a test for whether the owner still claims an object. A deleted owner does not, nor a Stack that dropped it.
 */
async function claimsOf(reader: Reader, owner: Owner): Promise<(live: Live) => boolean> {
  if (owner.isRemote) return () => true;
  const found = await reader
    .get(owner)
    .catch((error) => (error instanceof ApiError && error.code === 403 ? "unknown" : Promise.reject(error)));
  if (!found) return () => false;
  const status = sameKind(owner, STACK) ? stackStatusSchema.safeParse(at(found, "status")).data : undefined;
  if (!status?.inventory) return () => true;
  const inventory = new Inventory(readLists(status).inventory);
  return (live) => inventory.find(live) !== undefined;
}

const HOW_TO_KEEP = "name the keys in spec.ignore, or annotate the Secret in the source wakeline.dev/apply: once";

/**
 * Throws unless the Stack may write every child that already exists. Returns the children to leave out: its Namespace
 * if another Stack owns that, and objects that have moved to another Stack of its rollout.
 */
export async function checkClaims<T extends Child>(
  children: readonly T[],
  claiming: Claiming,
  pass: Pass,
): Promise<T[]> {
  const { stack, spec, inventory, siblings } = claiming;
  const claims = new Map<string, ReturnType<typeof claimsOf>>();
  const claimantOf = async (live: Live): Promise<Owner | undefined> => {
    for (const owner of [owningStack(live), pass.ownerOf(live)].flatMap((key) => key ?? [])) {
      const claim = claims.get(formatKey(owner)) ?? claimsOf(pass.cluster, owner);
      claims.set(formatKey(owner), claim);
      if ((await claim)(live)) return owner;
    }
    return undefined;
  };
  const shared: T[] = [];
  const adopted: T[] = [];
  const refusals = await inParallel(children, async (child) => {
    const { live } = child;
    if (!live || belongsTo(live, stack)) return [];
    if (!isHome(live, claiming) && (await siblings.haveLetGo(live))) return [];
    const owner = await claimantOf(live);
    if (owner && (isHome(live, claiming) || (await siblings.haveTaken(live)))) {
      shared.push(child);
      return [];
    }
    if (owner)
      return [`${describe(live)} belongs to ${owner.kind} ${[owner.namespace, owner.name].filter(Boolean).join("/")}`];
    const lostItsLabels = inventory.find(live)?.uid === live.metadata.uid;
    if (spec.adopt && !lostItsLabels && !isAppliedOnce(child.object)) adopted.push(child);
    if (spec.adopt || lostItsLabels || isHome(live, claiming)) return [];
    return [`${describe(live)} exists and is not this Stack's; set spec.adopt to take it over`];
  });
  if (refusals.flat().length > 0)
    throw new PassFailure({ reason: "NotOurs", message: summarize(refusals.flat()), stalled: true });
  checkSecretValues(
    children.filter((child) => adopted.includes(child)),
    HOW_TO_KEEP,
  );
  return shared;
}
