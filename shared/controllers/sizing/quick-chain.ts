// Finds a new pod's owners with as few reads as possible, since the pod's creation waits for the webhook.

import { controllerOf, isControlledBy, type Manifest, type OwnerReference } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { isPaused } from "../../core/objects/well-known.ts";
import type { Reader } from "../../sdk/contract.ts";
import { Owners, type PodOwner } from "./owners.ts";

/** How long a ReplicaSet is cached, since it creates pods in bursts. A pause on it may be noticed this much later. */
const MEMORY_MS = 10_000;
const MOST_REMEMBERED = 100;

type Recent = Map<string | undefined, { owner: PodOwner; readAt: number }>;

/** By cluster and uid, the ReplicaSets of recent pods. */
const replicaSets = new WeakMap<Reader, Recent>();

/** Reads the Deployment in parallel, by guessing its name from the ReplicaSet's. A wrong guess costs one read. */
async function readAhead(replicaSet: OwnerReference, owners: Owners): Promise<void> {
  await owners.get({ kind: kinds.Deployment.kind, name: replicaSet.name.replace(/-[^-]*$/, "") }).catch(() => {});
}

const isDeployments = ([first, second]: PodOwner[]): boolean =>
  first !== undefined && isControlledBy(first.live, second?.live) && !isPaused(first.live);

export async function quickChainOf(pod: Manifest, reads: Reader): Promise<PodOwner[]> {
  const reference = controllerOf(pod);
  const newOwners = (): Owners => new Owners(reads, pod.metadata.namespace);
  if (reference?.kind !== kinds.ReplicaSet.kind) return newOwners().chainOf(pod);
  const recent: Recent = replicaSets.get(reads) ?? new Map();
  replicaSets.set(reads, recent);
  const known = recent.get(reference.uid);
  if (known && performance.now() - known.readAt < MEMORY_MS && known.owner.key.namespace === pod.metadata.namespace) {
    const owners = newOwners();
    owners.assume(known.owner);
    const chain = await owners.chainOf(pod);
    // The Deployment is always read afresh. If it does not own the cached ReplicaSet, the whole chain is read again.
    if (isDeployments(chain)) return chain;
  }
  const owners = newOwners();
  const [chain] = await Promise.all([owners.chainOf(pod), readAhead(reference, owners)]);
  recent.delete(reference.uid);
  if (chain[0] && isDeployments(chain))
    recent.set(chain[0].live.metadata.uid, { owner: chain[0], readAt: performance.now() });
  if (recent.size > MOST_REMEMBERED) recent.delete(recent.keys().next().value);
  return chain;
}
