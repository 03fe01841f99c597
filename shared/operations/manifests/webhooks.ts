import { apiVersionOf, type Manifest } from "../../core/objects/object.ts";
import { kinds, type Resource } from "../../core/objects/resources.ts";
import { ADMIT_ACCOUNT, SYSTEM_NAMESPACE } from "../../core/objects/well-known.ts";
import type { JsonObject } from "../../core/values/json.ts";
import { CONFIGURATION_NAME, hookUrl, VALIDATE_HOOK } from "../../engine/admission/address.ts";
import { CONFIGURATION_KINDS, encodeBundle } from "../../engine/admission/ca-bundle.ts";
import { probeWebhook } from "../../engine/admission/probe.ts";
import type { Member } from "../../sdk/member.ts";
import { type Kind, kindsOf, type Module, modulesOf, type Webhook } from "../../sdk/module.ts";
import { namespaceSelectorOf } from "../../sdk/namespaces.ts";
import { STANDALONE_NAME, WEBHOOK_SUFFIX } from "../../standalone/names.ts";
import { identitiesOf } from "./identities.ts";
import { policyManifests } from "./policies.ts";
import { grant } from "./rbac.ts";

export type WebhookTarget =
  | {
      /** The base URL of `admit`, without the cluster and the secret. */
      baseUrl: string;
      /** PEM. Without it, the API server trusts the system's roots. */
      caBundle?: string;
    }
  /** The Service of a standalone installation, whose process adds the path and the CA. */
  | "service";

/** The right to put a new CA into the configurations. */
export const ROTATION = {
  resources: CONFIGURATION_KINDS,
  verbs: ["get", "patch"],
  names: [CONFIGURATION_NAME],
} as const;

/** Covers a cold start and the review's own budget. */
const TIMEOUT_SECONDS = 10;

/** Skips the webhook for writes that leave the spec alone, such as a requeue time or a finalizer. */
const SPEC_CHANGED = {
  name: "spec-changed",
  expression:
    "oldObject == null || has(object.spec) != has(oldObject.spec) || (has(object.spec) && object.spec != oldObject.spec)",
};

/** Skips the webhook for objects that the CRD's schema validates fully. */
function needsReview(declared: readonly Kind[]): JsonObject[] {
  return declared.flatMap(({ resource: { group, kind }, schemaSuffices }) => {
    const expression = `!(request.kind.group == '${group}' && request.kind.kind == '${kind}' && (${schemaSuffices}))`;
    return schemaSuffices ? [{ name: `${kind.toLowerCase()}-needs-review`, expression }] : [];
  });
}

function addressOf(hook: string, member: Member, target: WebhookTarget): JsonObject {
  if (target === "service") {
    const service = { namespace: SYSTEM_NAMESPACE, name: STANDALONE_NAME, port: 443 };
    return { name: hook + WEBHOOK_SUFFIX, clientConfig: { service } };
  }
  const caBundle = target.caBundle && encodeBundle(target.caBundle);
  return { name: `${hook}.wakeline.dev`, clientConfig: { url: hookUrl(target.baseUrl, member, hook), caBundle } };
}

function entry(hook: Omit<Webhook, "load">, settings: JsonObject, member: Member, target: WebhookTarget): JsonObject {
  return {
    ...addressOf(hook.name, member, target),
    rules: hook.resources.map(({ group, version, plural }) => ({
      apiGroups: [group],
      // A mutating webhook lists one version, whose fields it writes. The API server converts other requests to it.
      apiVersions: [hook.name === VALIDATE_HOOK ? "*" : version],
      resources: [plural],
      operations: [...hook.operations],
    })),
    namespaceSelector: namespaceSelectorOf(hook, settings),
    objectSelector: hook.objectSelector,
    matchConditions: hook.onlySpecChanges ? [SPEC_CHANGED] : undefined,
    // We never block a cluster, and with Fail the API server would print the secret URL to the caller.
    failurePolicy: "Ignore",
    reinvocationPolicy: hook.isReinvoked ? "IfNeeded" : undefined,
    sideEffects: "None",
    timeoutSeconds: TIMEOUT_SECONDS,
    admissionReviewVersions: ["v1"],
  };
}

const configuration = (resource: Resource, webhooks: JsonObject[]): Manifest => ({
  apiVersion: apiVersionOf(resource),
  kind: resource.kind,
  // AKS would rewrite each namespaceSelector, and every later apply would conflict with that.
  metadata: { name: CONFIGURATION_NAME, annotations: { "admissions.enforcer/disabled": "true" } },
  webhooks,
});

/**
 * A cluster's two webhook configurations, which hold its secret, and its modules' policies. With a CA bundle, it also
 * includes the right to rotate that.
 *
 * Both configurations are always included, so that applying them removes the rules of a disabled module.
 */
export async function webhookManifests(
  member: Member,
  allModules: readonly Module[],
  target: WebhookTarget,
  standalone = false,
): Promise<Manifest[]> {
  const modules = modulesOf(member, allModules);
  const resources = kindsOf(modules).map(({ resource }) => resource);
  const validation = {
    name: VALIDATE_HOOK,
    resources,
    operations: ["CREATE", "UPDATE"],
  } as const;
  const mutations = modules.flatMap(({ name, webhooks = [] }) =>
    webhooks.map((hook) => entry(hook, member.modules[name] ?? {}, member, target)),
  );
  // Without a connection of its own, `admit` has the functions' identity.
  const { admit, functions } = identitiesOf(member, standalone);
  return [
    ...(target !== "service" && target.caBundle
      ? grant(`${ADMIT_ACCOUNT}-rotation`, [ROTATION], [...new Set([admit, functions])])
      : []),
    configuration(
      kinds.ValidatingWebhookConfiguration,
      resources.length > 0
        ? [
            {
              ...entry(validation, {}, member, target),
              matchConditions: [SPEC_CHANGED, ...needsReview(kindsOf(modules))],
            },
          ]
        : [],
    ),
    ...(await policyManifests(modules)),
    // This goes last, so that once the probe webhook answers, everything else is in effect too.
    configuration(kinds.MutatingWebhookConfiguration, [...mutations, entry(probeWebhook, {}, member, target)]),
  ];
}
