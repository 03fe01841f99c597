import { type Key, type Manifest, parseApiVersion } from "../../core/objects/object.ts";
import { SYSTEM_NAMESPACE } from "../../core/objects/well-known.ts";
import type { Identities } from "./identities.ts";

const API_VERSION = "flowcontrol.apiserver.k8s.io/v1";
const NAME = "wakeline-reads";

/** In the order to delete them. */
export const FLOW_CONTROL_KEYS: Key[] = ["FlowSchema", "PriorityLevelConfiguration"].map((kind) => ({
  group: parseApiVersion(API_VERSION).group,
  kind,
  name: NAME,
}));

/**
 * Gives the functions' reads their own API Priority and Fairness level.
 *
 * A request keeps its seat (a unit of concurrency) while it waits for `admit`. If `admit`'s reads shared its level, a
 * list that needs many seats could wait for that very seat until the review timed out.
 */
export function flowControl({ functions, admit }: Identities): Manifest[] {
  const subjects = [...new Set([functions, admit])].flatMap(({ account, users }) => [
    { kind: "ServiceAccount", serviceAccount: { namespace: SYSTEM_NAMESPACE, name: account } },
    ...users.map((name) => ({ kind: "User", user: { name } })),
  ]);
  const reads = { verbs: ["get", "list"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true };
  const queuing = { queues: 64, handSize: 6, queueLengthLimit: 50 };
  // As large a share as the level for ordinary users has.
  const limited = { nominalConcurrencyShares: 20, lendablePercent: 0, limitResponse: { type: "Queue", queuing } };
  const schema = {
    priorityLevelConfiguration: { name: NAME },
    // After Kubernetes' own components, and before the rule for all service accounts.
    matchingPrecedence: 1000,
    rules: [{ subjects, resourceRules: [reads] }],
    // Split the reads by namespace. Otherwise they would all share a few queues, and a burst would overflow those.
    distinguisherMethod: { type: "ByNamespace" },
  };
  return [
    {
      apiVersion: API_VERSION,
      kind: "PriorityLevelConfiguration",
      // GKE refuses a FlowSchema whose level does not exist yet.
      metadata: { name: NAME, annotations: { "argocd.argoproj.io/sync-wave": "-1" } },
      spec: { type: "Limited", limited },
    },
    { apiVersion: API_VERSION, kind: "FlowSchema", metadata: { name: NAME }, spec: schema },
  ];
}
