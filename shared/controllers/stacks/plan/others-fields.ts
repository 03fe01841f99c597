import jsonPatch from "fast-json-patch";
import { autoscalerOf, isScalable, REPLICAS } from "../../../core/objects/autoscaled.ts";
import { isKept } from "../../../core/objects/kept.ts";
import { type GroupKind, isKind, isOneOf, type Key, keyOf, type Manifest } from "../../../core/objects/object.ts";
import { kinds } from "../../../core/objects/resources.ts";
import { at, isObject, listAt, textAt } from "../../../core/values/json.ts";
import type { Child } from "../../../sdk/children.ts";
import type { Cluster, FieldPath } from "../../../sdk/contract.ts";
import { inParallel } from "../../../sdk/parallel.ts";
import { WEBHOOK_KINDS } from "../names.ts";
import { isTargeted } from "../render/overrides.ts";
import type { StackSpec } from "../schema.ts";

// The fields of a Stack's objects that belong to someone else, and are neither set nor removed once the object exists.

const CA_BUNDLES: [readonly GroupKind[], FieldPath][] = [
  [WEBHOOK_KINDS, ["webhooks", "*", "clientConfig", "caBundle"]],
  [[kinds.CustomResourceDefinition], ["spec", "conversion", "webhook", "clientConfig", "caBundle"]],
  [[kinds.APIService], ["spec", "caBundle"]],
];

/** The annotations that ask cert-manager or OpenShift to inject a CA bundle. */
const ASKS_FOR_INJECTION = /\/inject-(ca-from|apiserver-ca|cabundle)/;

/**
 * The `caBundle` fields that someone else fills: injection is asked for, or the source has no real certificate there.
 */
function injectedBundles(object: Manifest): FieldPath[] {
  const [, path] = CA_BUNDLES.find(([types]) => isOneOf(object, types)) ?? [];
  if (!path) return [];
  const isAsked = Object.keys(object.metadata.annotations ?? {}).some((name) => ASKS_FOR_INJECTION.test(name));
  const indexes = path.includes("*") ? [...listAt(object, "webhooks").keys()] : [0];
  return indexes
    .map((index) => path.map((step) => (step === "*" ? index : step)))
    .filter((steps) => at(object, ...steps.slice(0, -1)) !== undefined)
    .filter((steps) => isAsked || !Buffer.from(textAt(object, ...steps) ?? "", "base64").includes("-----BEGIN"))
    .map((steps) => steps.map(String));
}

function stepsOf(pointer: string, object: Manifest): FieldPath {
  const [first = "", ...rest] = pointer.split("/").slice(1).map(jsonPatch.unescapePathComponent);
  // A Secret's `stringData` is sent as `data`.
  return [first === "stringData" && isKind(object, kinds.Secret) ? "data" : first, ...rest];
}

export function fieldsOfOthers(object: Manifest, ignore: StackSpec["ignore"] = []): FieldPath[] {
  const isAggregated = isKind(object, kinds.ClusterRole) && isObject(object.aggregationRule);
  return [
    ...ignore.flatMap(({ target = {}, paths }) =>
      isTargeted(object, target) ? paths.map((path) => stepsOf(path, object)) : [],
    ),
    ...(isAggregated ? [["rules"]] : []),
    ...injectedBundles(object),
  ];
}

/**
 * Whether to search for an autoscaler outside the Stack. One matters only if applying `replicas` would change anything.
 */
function mayHaveAutoscaler(child: Child, cluster: Cluster): boolean {
  const { object, live } = child;
  if (!live || at(object, ...REPLICAS) !== at(live, ...REPLICAS)) return live !== undefined;
  return !cluster.wasApplied(child) && cluster.wasApplied({ ...child, leave: [REPLICAS] });
}

/** Leaves `spec.replicas` alone on each workload that has an autoscaler, or whose source gives no count. */
export async function leavingSizes<T extends Child>(
  children: T[],
  leaving: (key: Key) => boolean,
  cluster: Cluster,
): Promise<T[]> {
  const own = children.map(({ object }) => object).filter((object) => isKind(object, kinds.HorizontalPodAutoscaler));
  const isLeft = ({ object }: Child, autoscalers: Manifest[]): boolean =>
    isScalable(object) && (at(object, ...REPLICAS) == null || autoscalerOf(object, autoscalers) !== undefined);
  const doubtful = children.filter(
    (child) => isScalable(child.object) && !isLeft(child, own) && mayHaveAutoscaler(child, cluster),
  );
  const namespaces = new Set(doubtful.flatMap(({ object }) => object.metadata.namespace ?? []));
  const found = await inParallel([...namespaces], (namespace) =>
    cluster.list({ ...kinds.HorizontalPodAutoscaler, namespace }),
  );
  const all = [...own, ...found.flat().filter((live) => !leaving(keyOf(live)) || isKept(live))];
  return children.map((child) =>
    isLeft(child, all) ? { ...child, leave: [...(child.leave ?? []), REPLICAS] } : child,
  );
}
