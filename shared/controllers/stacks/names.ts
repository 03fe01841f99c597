import { hasFluxOption } from "../../core/objects/foreign-options.ts";
import { derivedName } from "../../core/objects/names.ts";
import {
  annotationOf,
  type GroupKind,
  type Key,
  keyFor,
  type Labels,
  type Manifest,
  sameKind,
} from "../../core/objects/object.ts";
import { clusterResource, kinds, type Resource, wakelineResource } from "../../core/objects/resources.ts";
import { at, listAt, textAt } from "../../core/values/json.ts";
import { LAYERED_CONFIG } from "../configs/names.ts";
import { GATE } from "../gates/names.ts";
import { RESTART, RESTART_SCHEDULE } from "../restarts/names.ts";
import { VPA } from "../sizing/names.ts";

export const STACK = wakelineResource("Stack");

/**
 * The kinds that a Stack may write in its own namespace with our rights. None allows more than the `edit` role does.
 */
export const ORDINARY_KINDS: readonly Resource[] = [
  kinds.ConfigMap,
  kinds.Secret,
  kinds.Service,
  kinds.ServiceAccount,
  kinds.PersistentVolumeClaim,
  kinds.Deployment,
  kinds.StatefulSet,
  kinds.DaemonSet,
  kinds.Job,
  kinds.CronJob,
  kinds.HorizontalPodAutoscaler,
  kinds.PodDisruptionBudget,
  kinds.Ingress,
  kinds.NetworkPolicy,
  RESTART,
  RESTART_SCHEDULE,
  LAYERED_CONFIG,
  VPA,
  GATE,
];

/**
 * Kinds that add-ons commonly contain. The forwarder may watch them, but a Stack needs a service account to write them.
 */
const ADD_ON_KINDS: readonly Resource[] = [
  kinds.Namespace,
  kinds.CustomResourceDefinition,
  kinds.ClusterRole,
  kinds.ClusterRoleBinding,
  kinds.Role,
  kinds.RoleBinding,
  kinds.MutatingWebhookConfiguration,
  kinds.ValidatingWebhookConfiguration,
  kinds.ValidatingAdmissionPolicy,
  kinds.ValidatingAdmissionPolicyBinding,
  kinds.APIService,
  kinds.PriorityClass,
  kinds.IngressClass,
  kinds.StorageClass,
  kinds.CSIDriver,
  kinds.LimitRange,
  kinds.ResourceQuota,
  kinds.CloneSet,
];

/** The kinds that act only once, when they are created. */
export const ONE_SHOT_KINDS: readonly Resource[] = [kinds.Job, RESTART];

export const STACK_FINALIZER = "wakeline.dev/delete-objects";

/** The field manager of a Stack's objects. */
export const STACKS_MANAGER = "wakeline-stacks";

export const WEBHOOK_KINDS: readonly Resource[] = [
  kinds.MutatingWebhookConfiguration,
  kinds.ValidatingWebhookConfiguration,
];

/** An annotation on a Secret in a source. It allows an adoption to replace the live Secret's values. */
export const OVERWRITE = "wakeline.dev/overwrite";

/** The condition's reason while an adoption would replace a Secret's values without that annotation. */
export const SECRET_DIFFERS = "SecretDiffers";

/**
 * The allowed values of each Stack annotation. They are checked, since a misspelt `once` could overwrite a password.
 */
export const ANNOTATION_VALUES: Record<string, string[]> = {
  "wakeline.dev/apply": ["once"],
  "wakeline.dev/replace": ["true", "false"],
  "wakeline.dev/health": ["ignore"],
  [OVERWRITE]: ["true", "false"],
};

/** Whether the object is only created, and never updated. */
export const isAppliedOnce = (object: Manifest): boolean =>
  annotationOf(object, "wakeline.dev/apply") === "once" || hasFluxOption(object, "ssa", "IfNotPresent");

/** The Stacks that `spec.dependsOn` names. The spec may be invalid. */
export function dependenciesOf(stack: Manifest): Key[] {
  return listAt(stack, "spec", "dependsOn").flatMap((item) => {
    const name = textAt(item) ?? textAt(item, "name");
    return name ? keyFor(STACK, textAt(item, "namespace") ?? stack.metadata.namespace, name) : [];
  });
}

export const ACCESS_REVIEW = clusterResource("authorization.k8s.io/v1", "SubjectAccessReview");

export const WATCHABLE_KINDS = [...ORDINARY_KINDS, ...ADD_ON_KINDS];

export const isWatchable = (kind: GroupKind): boolean => WATCHABLE_KINDS.some((type) => sameKind(type, kind));

/**
 * An annotation on a pod template: a digest of the Stack's ConfigMaps and Secrets that it uses. A change rolls the
 * pods.
 */
export const CONFIG_DIGEST = "wakeline.dev/config-digest";

/** An annotation on the copy of a ConfigMap or Secret that a batched release gives its pods. It names the original. */
export const COPY_OF = "wakeline.dev/copy-of";

const COPY_DIGEST_LENGTH = 10;

export const copyName = (name: string, digest: string): string =>
  derivedName(name, digest.slice(0, COPY_DIGEST_LENGTH));

export const isCopyName = (name: string, original: string): boolean =>
  name === copyName(original, name.slice(-COPY_DIGEST_LENGTH));

// A Stack's objects name it in labels. With an owner reference, deleting the Stack would garbage-collect them.

export const STACK_LABEL = "wakeline.dev/stack";
const STACK_NAMESPACE_LABEL = "wakeline.dev/stack-namespace";

export function ownerLabels({ metadata: { name = "", namespace = "" } }: Manifest): Labels {
  return { [STACK_LABEL]: name, [STACK_NAMESPACE_LABEL]: namespace };
}

/** The labels on an object that name its Stack. */
export function ownerLabelsOf({ metadata: { labels = {} } }: Manifest): Labels {
  return { [STACK_LABEL]: labels[STACK_LABEL] ?? "", [STACK_NAMESPACE_LABEL]: labels[STACK_NAMESPACE_LABEL] ?? "" };
}

export function owningStack({ metadata: { labels = {} } }: Manifest): Key | undefined {
  const [name, namespace] = [labels[STACK_LABEL], labels[STACK_NAMESPACE_LABEL]];
  return name && namespace ? keyFor(STACK, namespace, name) : undefined;
}

/** Whether this is the Stack that a FleetRollout makes for its own `sources`. The spec may be invalid. */
export const holdsCopies = (stack: Manifest): boolean => at(stack, "spec", "copies") !== undefined;

/** The bundles that a FleetRollout has given the Stack. The spec may be invalid. */
export const pinnedDigests = (stack: Manifest): string[] =>
  listAt(stack, "spec", "sources")
    .flatMap((source) => [...listAt(source, "bundle", "bases"), at(source, "bundle")])
    .flatMap((layer) => textAt(layer, "digest") ?? []);

export const isPinned = (stack: Manifest): boolean => pinnedDigests(stack).length > 0;

/** A label on the Secrets that store the output of Helm and Kustomize for a Stack. Its value is the Stack's name. */
export const RENDERED_FOR = "wakeline.dev/rendered-for";

export const isKeptOutput = (object: Manifest | undefined): boolean =>
  object?.metadata.labels?.[RENDERED_FOR] !== undefined;

export const KMS_HOST = "cloudkms.googleapis.com";
export const KMS_KEY = /^projects\/[\w.:-]+\/locations\/[\w-]+\/keyRings\/[\w-]+\/cryptoKeys\/[\w-]+$/;

/** The condition's reason while a Stack waits for the other Stacks of its rollout. */
export const AWAITING_STACKS = "AwaitingOtherStacks";

/** Thrown when the Stack must wait for someone else's write. That write wakes the Stack, so no retry is needed. */
export class Waiting extends Error {
  constructor(
    readonly reason: string,
    message: string,
  ) {
    super(message);
  }
}
