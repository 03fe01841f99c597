import { randomBytes } from "node:crypto";
import { afterAll, beforeAll } from "vitest";
import { keyFor } from "../../shared/core/objects/object.ts";
import { kinds } from "../../shared/core/objects/resources.ts";
import { useControlPlanes } from "./control-planes.ts";
import { condition } from "./offline.ts";
import { stackOf } from "./stacks.ts";
import { TestCluster, useWorld } from "./world.ts";

const RBAC = "rbac.authorization.k8s.io";

export const binding = (name, role, account, namespace) => ({
  apiVersion: `${RBAC}/v1`,
  kind: "ClusterRoleBinding",
  metadata: { name },
  roleRef: { apiGroup: RBAC, kind: "ClusterRole", name: role },
  subjects: [{ kind: "ServiceAccount", name: account, namespace }],
});

/** A world for Stacks. Those in `ADD_ONS` may act as `installer`, who may do anything, or as `powerless`. */
export function useStackWorld({ vars = {}, modules = ["stacks"], ...options } = {}) {
  const ADD_ONS = `add-ons-${randomBytes(4).toString("hex")}`;
  // The right to act as an account is granted in its namespace, which must exist before the cluster is joined.
  const planes = useControlPlanes();
  const early = new TestCluster("dev-1", planes.kubeconfig);
  beforeAll(async () => {
    await early.namespace(ADD_ONS);
    await early.apply(binding(`${ADD_ONS}-installer`, "cluster-admin", "installer", ADD_ONS));
  });
  afterAll(() => early.close());
  const stackAccounts = [`${ADD_ONS}/installer`, `${ADD_ONS}/powerless`];
  const world = useWorld({ modules, planes, configure: (member) => ({ ...member, vars, stackAccounts }), ...options });
  const [k8s] = world.clusters;

  async function newStack(objects, spec = {}, given = undefined, name = "shop") {
    const namespace = given ?? (await k8s.namespace());
    const stack = stackOf(objects, spec, { namespace, name });
    await k8s.apply(stack);
    const edit = (next, more = spec) => k8s.apply(stackOf(next, more, { namespace, name }));
    const home = spec.targetNamespace ?? namespace;
    return {
      stack,
      namespace: home,
      edit,
      child: (kind, childName) => keyFor(kinds[kind], kinds[kind].namespaced ? home : undefined, childName),
    };
  }

  async function readyStack(...given) {
    const made = await newStack(...given);
    await k8s.ready(made.stack);
    return made;
  }

  /** A Stack that acts as `installer`, with a target namespace of its own that does not exist yet. */
  function newAddOn(objects, spec = {}) {
    const name = `add-on-${randomBytes(4).toString("hex")}`;
    return newStack(objects, { serviceAccountName: "installer", targetNamespace: name, ...spec }, ADD_ONS, name);
  }

  /** Waits for a reason, and for words in its message. Gives the message. */
  async function failing(stack, reason, words = "") {
    const says = (live) => condition(live)?.reason === reason && condition(live).message.includes(words);
    return condition(
      await k8s.until(stack, (live) => live.status?.observedGeneration === live.metadata.generation && says(live)),
    ).message;
  }

  const revisionOf = async (key) => (await k8s.get(key)).metadata.annotations["deployment.kubernetes.io/revision"];

  /** What the Stack's passes wrote, in order. */
  const changesOf = (stack) => world.passes(stack).flatMap(({ changes = [] }) => changes);

  return { world, k8s, ADD_ONS, newStack, readyStack, newAddOn, failing, revisionOf, changesOf };
}
