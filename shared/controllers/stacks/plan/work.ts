import type { Live } from "../../../core/objects/object.ts";
import type { Cluster, Pass } from "../../../sdk/contract.ts";
import type { Inventory } from "../inventory.ts";
import type { Ledger } from "../ledger.ts";
import { type Authority, authorityOf, clusterFor } from "../privilege.ts";
import { Siblings } from "../rollout/siblings.ts";
import type { StackSpec } from "../schema.ts";

/** The state shared by every step of one reconcile. `cluster` acts with the Stack's own rights. */
export type Work = {
  stack: Live;
  spec: StackSpec;
  cluster: Cluster;
  authority: Authority;
  ledger: Ledger;
  inventory: Inventory;
  siblings: Siblings;
  pass: Pass;
};

export async function openWork(stack: Live, spec: StackSpec, ledger: Ledger, pass: Pass): Promise<Work> {
  const authority = authorityOf(stack, spec, pass);
  const cluster = clusterFor(authority, pass);
  await ledger.recover(cluster, authority);
  const siblings = new Siblings(stack, pass);
  return { stack, spec, cluster, authority, ledger, inventory: ledger.inventory, siblings, pass };
}
