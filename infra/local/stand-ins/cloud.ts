import type { ApiStore } from "../../../shared/adapters/kube/api-store.ts";
import { annotationOf, isKind, type Key, keyFor, keyOf, type Live } from "../../../shared/core/objects/object.ts";
import { kinds } from "../../../shared/core/objects/resources.ts";
import { at, listAt, objectAt, textAt } from "../../../shared/core/values/json.ts";
import { createCluster } from "../../../shared/engine/write/executor.ts";
import { accepted } from "../../../shared/sdk/failures.ts";
import { itself, runLoop } from "./control-loop.ts";
import { madeUpAddress } from "./pod-status.ts";

/** On a claim or a Service: `never` leaves it without a volume or an address, as a cloud that is out of quota would. */
const PROVISION = "emulator.wakeline.dev/provision";

const isWaiting = (live: Live): boolean =>
  !live.metadata.deletionTimestamp && annotationOf(live, PROVISION) !== "never";

/** Plays a cloud provider: claims get a volume, and load balancers an address. */
export function runCloud(store: ApiStore, signal: AbortSignal): void {
  const cluster = createCluster(store, { manager: "stand-in-cloud", ignorePause: true });

  /** A claim of a class that waits for its first consumer gets its volume once a pod names it. */
  async function isWanted(claim: Live): Promise<boolean> {
    const { namespace, name } = claim.metadata;
    const className = textAt(claim, "spec", "storageClassName");
    const storageClass = className ? await cluster.get(keyFor(kinds.StorageClass, undefined, className)) : undefined;
    if (storageClass?.volumeBindingMode !== "WaitForFirstConsumer") return true;
    return (await cluster.list({ ...kinds.Pod, namespace })).some((pod) =>
      claimsOf(pod).some((key) => key.name === name),
    );
  }

  async function provision(claim: Live): Promise<void> {
    if (textAt(claim, "spec", "volumeName") || !(await isWanted(claim))) return;
    const { namespace, name, uid } = claim.metadata;
    const { accessModes, storageClassName, volumeMode } = objectAt(claim, "spec");
    const spec = {
      accessModes,
      storageClassName,
      volumeMode,
      capacity: at(claim, "spec", "resources", "requests"),
      claimRef: { namespace, name, uid },
      csi: { driver: "stand-in.wakeline.dev", volumeHandle: uid },
    };
    const object = { apiVersion: "v1", kind: "PersistentVolume", metadata: { name: `pvc-${uid}` }, spec };
    if (!(await cluster.get(keyOf(object)))) accepted(await cluster.write({ do: "create", object }));
    // Bind the claim now. The control plane would do it too, but only at its next sync, up to 15 s later.
    accepted(await cluster.write({ do: "patch", live: claim, patch: { spec: { volumeName: object.metadata.name } } }));
  }

  async function giveAddress(service: Live): Promise<void> {
    if (
      textAt(service, "spec", "type") !== "LoadBalancer" ||
      listAt(service, "status", "loadBalancer", "ingress").length > 0
    )
      return;
    const status = { loadBalancer: { ingress: [{ ip: madeUpAddress(service) }] } };
    accepted(await cluster.write({ do: "patch", live: service, subresource: "status", patch: { status } }));
  }

  const step = async (key: Key): Promise<undefined> => {
    const live = await cluster.get(key);
    if (live && isWaiting(live)) await (isKind(live, kinds.Service) ? giveAddress : provision)(live);
  };
  const watches = [
    { resource: kinds.PersistentVolumeClaim, wakes: itself },
    { resource: kinds.Service, wakes: itself },
    { resource: kinds.Pod, wakes: claimsOf },
  ];
  runLoop(store, { watches, step }, signal);
}

function claimsOf(pod: Live): Key[] {
  const names = listAt(pod, "spec", "volumes").flatMap(
    (volume) => textAt(volume, "persistentVolumeClaim", "claimName") ?? [],
  );
  return names.map((name) => keyFor(kinds.PersistentVolumeClaim, pod.metadata.namespace, name));
}
