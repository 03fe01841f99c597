import { describe, idOf, type Live } from "../../../core/objects/object.ts";
import { rolloutSelector, type Stamp, stampOf } from "../../../core/objects/rollout-metadata.ts";
import type { Pass } from "../../../sdk/contract.ts";
import { AWAITING_STACKS, holdsCopies, owningStack, STACK, Waiting } from "../names.ts";
import { composeOther } from "../render/compose.ts";
import { isHeldByOneOf } from "./copies.ts";

// The Stacks of one rollout get a revision one after another. An object may move from one Stack to another, and then
// the first must not prune it and the second must be allowed to take it. So each Stack waits until all have the
// revision, and then checks what the others want.

/** The rollout's Stacks that have the revision of `stamp`. `undefined` while some have yet to get it. */
export function arrivedStacks(stacks: readonly Live[], { revision, stackCount }: Stamp): Live[] | undefined {
  const arrived = stacks.filter(
    (stack) => stampOf(stack)?.revision === revision && !stampOf(stack)?.leftBehind && !holdsCopies(stack),
  );
  return arrived.length >= stackCount ? arrived : undefined;
}

const awaitingStacks = ({ rollout, revision }: Stamp): Waiting =>
  new Waiting(AWAITING_STACKS, `waiting for the other Stacks of FleetRollout ${rollout} to get revision ${revision}`);

/** The other Stacks of this Stack's rollout. They are read only when needed, and each is rendered at most once. */
export class Siblings {
  private readonly stamp: Stamp | undefined;
  private listed?: Promise<Live[]>;
  private wanted?: Promise<Set<string>>;

  constructor(
    private readonly stack: Live,
    private readonly pass: Pass,
  ) {
    const stamp = stampOf(stack);
    this.stamp = stamp?.leftBehind || stack.metadata.deletionTimestamp ? undefined : stamp;
  }

  /** Whether another Stack of the rollout wants the object in this revision. Throws `Waiting` until that is known. */
  async want(live: Live): Promise<boolean> {
    if (!this.stamp || this.stamp.stackCount < 2) return false;
    this.wanted ??= this.render(this.stamp);
    return (await this.wanted).has(idOf(live));
  }

  /** Whether the rollout created the object, directly or through a Stack, and no other of its Stacks still wants it. */
  async haveLetGo(live: Live): Promise<boolean> {
    if (!this.stamp) return false;
    const [holder, own] = [owningStack(live), stampOf(live)];
    const isOfRollout = holder
      ? isHeldByOneOf(live, await this.list(this.stamp))
      : own?.rollout === this.stamp.rollout && own.leftBehind;
    return isOfRollout && !(await this.want(live));
  }

  /** Whether this Stack has left its rollout, and a Stack that is still part of it has taken the object. */
  async haveTaken(live: Live): Promise<boolean> {
    const stamp = stampOf(this.stack);
    return stamp?.leftBehind === true && isHeldByOneOf(live, await this.list(stamp));
  }

  private list({ rollout }: Stamp): Promise<Live[]> {
    this.listed ??= this.pass.cluster.list({ ...STACK, selector: rolloutSelector(rollout) });
    return this.listed;
  }

  /** The ids of the objects that the other Stacks want. They are rendered one at a time, to limit memory. */
  private async render(stamp: Stamp): Promise<Set<string>> {
    const arrived = arrivedStacks(await this.list(stamp), stamp);
    if (!arrived) throw awaitingStacks(stamp);
    const wanted = new Set<string>();
    for (const other of arrived.filter((live) => idOf(live) !== idOf(this.stack))) {
      const composition = await composeOther(other, this.pass);
      // Leave out the reason, which may be another tenant's business. That Stack's own status gives it.
      if (!composition) throw new Waiting(AWAITING_STACKS, `waiting for ${describe(other)}, which cannot be rendered`);
      for (const object of [...composition.wanted.map((item) => item.object), ...composition.awaited])
        wanted.add(idOf(object));
    }
    return wanted;
  }
}
