import { toManifest } from "../../core/objects/documents.ts";
import {
  annotationOf,
  describe,
  formatKey,
  isKind,
  keyOf,
  type Live,
  type Manifest,
  patched,
  refOf,
} from "../../core/objects/object.ts";
import { kinds, type Resource } from "../../core/objects/resources.ts";
import { selects } from "../../core/objects/selector.ts";
import { substitute, type Variables } from "../../core/render/placeholders.ts";
import { InputError } from "../../core/values/errors.ts";
import { formatPath, type JsonObject, textAt } from "../../core/values/json.ts";
import { summarize } from "../../core/values/text.ts";
import type { Cluster, Reader } from "../../sdk/contract.ts";
import { PassFailure } from "../../sdk/failures.ts";
import type { Member } from "../../sdk/member.ts";
import { fetchSources, openSource, type Sourced } from "../../sdk/sources.ts";
import { checkWholePackages, ofOneRevision } from "./one-revision.ts";
import { type Attribution, applyOverrides, type Layer } from "./overrides.ts";
import { ownerLabels } from "./ownership.ts";
import { forbidden, refusalOf } from "./privilege.ts";
import type { Override, StackSpec } from "./schema.ts";

// From a Stack's sources to the objects that it wants. Nothing is written here, so bad input changes nothing.

export type Wanted = Sourced & { resource: Resource };
export type Composition = { wanted: Wanted[]; attributions: Attribution[]; warnings: string[] };
export type Surroundings = { inputs: Reader; cluster: Pick<Cluster, "resolve">; member: Member };

/** The inventory lists every object, and must fit in the Stack's own 1.5 MiB. */
const MOST_OBJECTS = 5000;

const SKIPPED_HOOK = /^(test(-success|-failure)?|(pre|post)-(delete|rollback))$/;

function refuse(problems: string[]): void {
  if (problems.length > 0) throw new InputError(summarize(problems));
}

/** A hook that also runs at an install or upgrade is an ordinary object. */
function isSkippedHook({ object }: Sourced): boolean {
  const hooks = annotationOf(object, "helm.sh/hook")?.split(",");
  return hooks?.every((hook) => SKIPPED_HOOK.test(hook.trim())) ?? false;
}

function fillObjects(items: Sourced[], variables: Variables): Sourced[] {
  const filled = items.map((item) => ({
    item,
    ...substitute(item.object, variables, { confidential: isKind(item.object, kinds.Secret) }),
  }));
  refuse(
    filled.flatMap(({ item, problems }) =>
      problems.map(({ path, message }) => `${item.locate(path)}: ${formatPath(path)}: ${message}`),
    ),
  );
  const nameless = filled.filter(({ value }) => !value.metadata.name);
  refuse(nameless.map(({ item }) => `${item.locate()}: metadata.name: Required value`));
  return filled.map(({ item, value }) => ({ ...item, object: toManifest(value, item.locate) }));
}

function layersFor(overrides: Override[], member: Member, variables: Variables): Layer[] {
  return overrides.flatMap((override, index) => {
    if (!selects(override.clusterSelector ?? {}, member.labels)) return [];
    const place = `spec.overrides[${index}]${override.name ? ` (${override.name})` : ""}`;
    const { value, problems } = substitute(override as JsonObject, variables);
    refuse(problems.map(({ path, message }) => `${place}: ${formatPath(path)}: ${message}`));
    return [{ override: value as Override, place }];
  });
}

/** The Stack's own CRDs speak for kinds that the cluster may not serve yet. */
async function resolveKinds(
  items: Sourced[],
  cluster: Surroundings["cluster"],
): Promise<Map<string, Resource | undefined>> {
  const crds = items.map(({ object }) => object).filter((object) => isKind(object, kinds.CustomResourceDefinition));
  const resources = new Map<string, Resource | undefined>();
  for (const { object } of items) {
    if (resources.has(typeOf(object))) continue;
    const { group, kind, version = "" } = refOf(object);
    const crd = crds.find(
      (item) => textAt(item, "spec", "group") === group && textAt(item, "spec", "names", "kind") === kind,
    );
    const plural = textAt(crd, "spec", "names", "plural");
    const namespaced = textAt(crd, "spec", "scope") !== "Cluster";
    const type = { group, kind, version };
    resources.set(typeOf(object), plural ? { ...type, plural, namespaced } : await cluster.resolve(type));
  }
  return resources;
}

const typeOf = ({ apiVersion, kind }: Manifest): string => `${kind} in ${apiVersion}`;

function place(item: Sourced, resource: Resource | undefined, home: string): Sourced {
  const namespace = resource?.namespaced === false ? null : item.object.metadata.namespace || home;
  return { ...item, object: patched(item.object, { metadata: { namespace } }) };
}

function checkIdentities(items: Sourced[], inputs: Live[]): void {
  const reserved = new Set(inputs.map((live) => formatKey(keyOf(live))));
  const first = new Map<string, Sourced>();
  refuse(
    items.flatMap((item) => {
      const id = formatKey(keyOf(item.object));
      const earlier = first.get(id);
      first.set(id, earlier ?? item);
      if (reserved.has(id)) return `${item.locate()}: ${describe(item.object)} is this Stack or one of its sources`;
      return earlier
        ? `${item.locate()}: ${describe(item.object)} is given twice; the first is at ${earlier.locate()}`
        : [];
    }),
  );
}

export async function compose(
  stack: Live,
  spec: StackSpec,
  { inputs, cluster, member }: Surroundings,
): Promise<Composition> {
  const namespace = stack.metadata.namespace ?? "";
  const fetched = ofOneRevision(stack, await fetchSources(inputs, spec.sources, namespace));
  checkWholePackages(fetched);
  const sourced = fetched.flatMap(openSource);
  if (sourced.length > MOST_OBJECTS)
    throw new InputError(`spec.sources: ${sourced.length} objects; a Stack is limited to ${MOST_OBJECTS}`);
  const used = sourced.filter((item) => !isSkippedHook(item));
  if (used.length === 0) throw new InputError("spec.sources: renders nothing but Helm hooks that are skipped");

  const variables = new Map(
    Object.entries({ ...spec.vars, ...member.vars, NAMESPACE: namespace, CLUSTER: member.name }),
  );
  const filled = fillObjects(used, variables);
  const resources = await resolveKinds(filled, cluster);
  const placed = filled.map((item) => place(item, resources.get(typeOf(item.object)), namespace));
  checkIdentities(placed, [stack, ...fetched.flatMap(({ bundles }) => bundles)]);
  const layers = layersFor(spec.overrides ?? [], member, variables);
  const { objects, attributions } = applyOverrides(
    placed.map(({ object }) => object),
    layers,
  );

  const refusals = objects.flatMap(
    (object) => refusalOf(object, { namespace, account: spec.serviceAccountName }) ?? [],
  );
  if (refusals.length > 0) throw forbidden(summarize(refusals));
  const wanted = placed.map((item, index): Wanted => {
    const object = patched(objects[index] ?? item.object, { metadata: { labels: ownerLabels(stack) } });
    const resource = resources.get(typeOf(object));
    if (resource) return { ...item, object, resource };
    throw new PassFailure({
      reason: "KindNotServed",
      message: `${item.locate()}: the cluster does not serve ${typeOf(object)}`,
    });
  });
  const warnings = sourced
    .filter(isSkippedHook)
    .map(({ object }) => `${describe(object)} is skipped: it is a Helm ${annotationOf(object, "helm.sh/hook")} hook`);
  return { wanted, attributions, warnings };
}
