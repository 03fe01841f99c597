import { PACKAGE_LABELS, PART } from "../controllers/config-connector/names.ts";
import { STACK } from "../controllers/stacks/names.ts";
import { PACKAGE_RELEASE } from "../controllers/stacks/render/one-revision.ts";
import { PART_LIMIT_BYTES, partName } from "../core/objects/bundle.ts";
import { apiVersionOf, dnsLabelSchema, isKind, keyOf, type Manifest } from "../core/objects/object.ts";
import { pack, packageOf } from "../core/objects/package.ts";
import { kinds } from "../core/objects/resources.ts";
import { SYSTEM_NAMESPACE } from "../core/objects/well-known.ts";
import { digest } from "../core/values/json.ts";
import { parse } from "../core/values/validation.ts";

/** Kept small, because plain `kubectl apply` copies the object, in base64, into an annotation of at most 256 KiB. */
const STACK_PACKAGE_BYTES = 180_000;

/** A Stack and its sources, split and compressed, with Secrets in a Secret. */
export function packageStack(
  name: string,
  objects: Manifest[],
  { namespace, serviceAccount, adopt }: { namespace?: string; serviceAccount?: string; adopt?: boolean },
): Manifest[] {
  parse(dnsLabelSchema, name, "the Stack's name");
  const isSecret = (object: Manifest): boolean => isKind(object, kinds.Secret);
  const parts = (["ConfigMap", "Secret"] as const).flatMap((kind) => {
    const contents = objects.filter((object) => isSecret(object) === (kind === "Secret"));
    return pack(contents, { compress: true, aimBytes: STACK_PACKAGE_BYTES }).map((packed, index) => ({
      kind,
      packed,
      index,
    }));
  });
  // Whoever may read the ConfigMaps sees this digest, so a Secret's content must not go into it.
  const release = digest(
    objects.map((object) => (isSecret(object) ? keyOf(object) : object)),
    10,
  );
  const annotations = { [PACKAGE_RELEASE]: `${name}/${release}/${parts.length}` };
  const bundles = parts.map(({ kind, packed, index }) =>
    packageOf(kind, { name: partName(`${name}-source`, index), namespace, annotations }, packed),
  );
  // List each bundle by name, so that the Stack ignores leftovers from a larger package and notices a missing one.
  const sources = bundles.map(({ kind, metadata }) => ({
    [kind === "Secret" ? "secret" : "configMap"]: { name: metadata.name },
  }));
  const spec = { sources, serviceAccountName: serviceAccount, adopt };
  const stack = { apiVersion: apiVersionOf(STACK), kind: STACK.kind, metadata: { name, namespace }, spec };
  return [...bundles, stack];
}

/** The ConfigMaps that hold one part of a release of Config Connector. */
export function packageConnectorPart(part: string, objects: Manifest[]): Manifest[] {
  const metadata = { namespace: SYSTEM_NAMESPACE, labels: PACKAGE_LABELS, annotations: { [PART]: part } };
  return pack(objects, { compress: false, aimBytes: PART_LIMIT_BYTES }).map((packed, index) =>
    packageOf("ConfigMap", { name: partName(`configconnector-${part}`, index), ...metadata }, packed),
  );
}
