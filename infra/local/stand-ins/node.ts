import type { ApiStore } from "../../../shared/adapters/kube/api-store.ts";
import { resourcePath } from "../../../shared/adapters/kube/wire.ts";
import { formatKey, type Key, keyFor, type Live } from "../../../shared/core/objects/object.ts";
import { kinds } from "../../../shared/core/objects/resources.ts";
import { isPodFinished } from "../../../shared/core/objects/workload.ts";
import { textAt } from "../../../shared/core/values/json.ts";
import { createCluster } from "../../../shared/engine/write/executor.ts";
import { accepted } from "../../../shared/sdk/failures.ts";
import { itself, runLoop } from "./control-loop.ts";
import { podStatus, startDelayMs } from "./pod-status.ts";

const NODE = "stand-in";

/** Plays scheduler and kubelet: pods are bound, made ready, resized and removed, and no container runs. */
export async function runNode(store: ApiStore, signal: AbortSignal): Promise<void> {
  const cluster = createCluster(store, { manager: "stand-in-node", ignorePause: true });
  const labels = { "kubernetes.io/hostname": NODE, "kubernetes.io/os": "linux" };
  const capacity = { cpu: "1000", memory: "4Ti", pods: "100k" };
  const status = { capacity, allocatable: capacity, conditions: [{ type: "Ready", status: "True" }] };
  if (!(await cluster.get(keyFor(kinds.Node, undefined, NODE)))) {
    accepted(
      await cluster.write({
        do: "create",
        object: { apiVersion: "v1", kind: "Node", metadata: { name: NODE, labels }, status },
      }),
    );
  }

  const send = async (
    method: "POST" | "DELETE",
    { metadata }: Live,
    body: object,
    subresource?: string,
  ): Promise<undefined> => {
    const path = resourcePath(kinds.Pod, metadata.namespace, metadata.name, subresource);
    const reply = await store.http.request({ method, path, body: JSON.stringify(body) });
    if (reply.status >= 500 || reply.status === 429) throw new Error(reply.text);
  };

  const startsAt = new Map<string, number>();
  const step = async (key: Key): Promise<number | undefined> => {
    const pod = await cluster.get(key);
    if (!pod || pod.metadata.deletionTimestamp) startsAt.delete(formatKey(key));
    if (!pod) return undefined;
    const { name, uid, deletionTimestamp } = pod.metadata;
    if (deletionTimestamp) return send("DELETE", pod, { gracePeriodSeconds: 0, preconditions: { uid } });
    if (!textAt(pod, "spec", "nodeName")) {
      return send(
        "POST",
        pod,
        { apiVersion: "v1", kind: "Binding", metadata: { name, uid }, target: { kind: "Node", name: NODE } },
        "binding",
      );
    }
    if (isPodFinished(pod)) return undefined;
    const startAt = startsAt.get(formatKey(key)) ?? Date.now() + startDelayMs(pod);
    startsAt.set(formatKey(key), startAt);
    if (startAt > Date.now()) return startAt - Date.now();
    accepted(
      await cluster.write({
        do: "patch",
        live: pod,
        subresource: "status",
        patch: { status: podStatus(pod, new Date()) },
      }),
    );
    return undefined;
  };
  runLoop(store, { watches: [{ resource: kinds.Pod, wakes: itself }], step }, signal);
}
