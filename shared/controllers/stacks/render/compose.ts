import { QUERY_PLACEHOLDERS } from "../../../core/metrics/placeholders.ts";
import { toManifest } from "../../../core/objects/documents.ts";
import { checkObjectCount, type Sourced } from "../../../core/objects/files.ts";
import { derivedName } from "../../../core/objects/names.ts";
import {
  annotationOf,
  describe,
  idOf,
  isKind,
  keyOf,
  type Live,
  type Manifest,
  patched,
  refOf,
} from "../../../core/objects/object.ts";
import { findResource, kinds, type Resource } from "../../../core/objects/resources.ts";
import { stampOf } from "../../../core/objects/rollout-metadata.ts";
import { selects } from "../../../core/objects/selector.ts";
import { substitute, type Variables } from "../../../core/render/placeholders.ts";
import { stillEncrypted } from "../../../core/sops/detect.ts";
import { Allowance } from "../../../core/values/allowance.ts";
import { InputError } from "../../../core/values/errors.ts";
import { digest, equal, formatPath, type JsonObject, type Path, textAt } from "../../../core/values/json.ts";
import { shorten, summarize } from "../../../core/values/text.ts";
import { check } from "../../../core/values/validation.ts";
import type { Pass } from "../../../sdk/contract.ts";
import { PassFailure } from "../../../sdk/failures.ts";
import { type Fetched, fetchSources, openSources } from "../../../sdk/sources.ts";
import { GATE } from "../../gates/names.ts";
import { ANNOTATION_VALUES, isPinned, ownerLabels, Waiting } from "../names.ts";
import { authorityOf, checkRights } from "../privilege.ts";
import { asDelivered } from "../rollout/given.ts";
import { formerLabels } from "../rollout/placement.ts";
import { type Override, type StackSpec, stackSpecSchema } from "../schema.ts";
import type { Viewpoint } from "../templates/choices.ts";
import type { Opening } from "../templates/open.ts";
import { isRendered, type StackEntry } from "../templates/schema.ts";
import { expectsCrdLater, isHook, isHookFor, isUnrendered, neverRuns, type RareOccasion } from "./hooks.ts";
import { checkWholePackages, ofOneRevision } from "./one-revision.ts";
import { type Attribution, applyOverrides, type Layer } from "./overrides.ts";
import type { Surroundings } from "./surroundings.ts";

// Renders a Stack's sources to the objects that it wants. None of them is written here, so bad input changes nothing.

export type Wanted = Sourced & { resource: Resource };
export type Composition = {
  /** Several objects may share a key, if they are hooks. */
  wanted: Wanted[];
  /** Objects of kinds that are not served yet, which hold back only their own stage and those after it. */
  awaited: Manifest[];
  /**
   * Hooks that were not rendered: those for tests, and those for a rollback or deletion unless `also` asks for them.
   */
  unrendered: Manifest[];
  also?: RareOccasion;
  /** Set for a deletion, whose two phases are planned one after the other. */
  onlyPhase?: string;
  attributions: Attribution[];
  /** A digest of the wanted objects, leaving out the values of Secrets. */
  content: string;
  /** A digest that changes with any edit of the Stack or its sources. */
  edition: string;
};

/** The Stack has objects of kinds that the cluster does not serve. */
export class KindsMissing extends PassFailure {
  constructor(
    message: string,
    readonly groups: string[],
  ) {
    super({ reason: "KindNotServed", message });
  }
}

const MOST_PROBLEMS = 100;

function refuse(problems: string[]): void {
  if (problems.length > 0) throw new InputError(summarize(problems));
}

/**
 * Gives a stable name to each hook that has only a `generateName`, as Argo CD's often do, so that it runs only once.
 */
function withHookNames(items: Sourced[]): Sourced[] {
  const counts = new Map<string, number>();
  return items.map((item) => {
    const { name, generateName } = item.object.metadata;
    if (name || !generateName || !isHook(item.object)) return item;
    const id = `${item.object.kind} ${generateName}`;
    counts.set(id, (counts.get(id) ?? 0) + 1);
    const metadata = {
      name: derivedName(generateName.replace(/-+$/, ""), `hook-${counts.get(id)}`),
      generateName: null,
    };
    return { ...item, object: patched(item.object, { metadata }) };
  });
}

function fillObjects(items: Sourced[], variables: Variables, allowance: Allowance): Sourced[] {
  const problems: string[] = [];
  const filled = items.map((item) => {
    if (item.isLiteral) return item;
    const confidential = item.confidential || isKind(item.object, kinds.Secret);
    const onGrowth = (bytes: number): void => allowance.spend({ bytes }, item.locate);
    const { value, problems: found } = substitute(item.object, variablesFor(item.object, variables), {
      confidential,
      onGrowth,
    });
    // Name only the line, and not the field. In a malformed Secret, a key may be a piece of a value.
    const fieldOf = (path: Path): string => (item.confidential ? "" : ` ${formatPath(path)}:`);
    for (const { path, message } of found.slice(0, MOST_PROBLEMS - problems.length))
      problems.push(`${item.locate(path)}:${fieldOf(path)} ${message}`);
    return { ...item, object: value };
  });
  refuse(problems);
  const named = withHookNames(filled);
  refuse(
    named.flatMap(({ object, locate }) => (object.metadata.name ? [] : `${locate()}: metadata.name: Required value`)),
  );
  return named.map((item) => ({ ...item, object: toManifest(item.object, item.locate, item.confidential) }));
}

function layersFor(overrides: Override[], { labels, variables, allowance }: Viewpoint): Layer[] {
  return overrides.flatMap((override, index) => {
    if (!selects(override.clusterSelector ?? {}, labels)) return [];
    const place = `spec.overrides[${index}]${override.name ? ` (${override.name})` : ""}`;
    const onGrowth = (bytes: number): void => allowance.spend({ bytes }, () => place);
    const { value, problems } = substitute(override as JsonObject, variables, { onGrowth });
    refuse(problems.map(({ path, message }) => `${place}: ${formatPath(path)}: ${message}`));
    const count = value.replicas;
    if (typeof count === "string" && !/^\d{1,9}$/.test(count))
      refuse([
        `${place}: replicas: ${override.replicas} is ${JSON.stringify(shorten(count, 40))}, which is no whole number`,
      ]);
    return [{ override: { ...(value as Override), replicas: count === undefined ? undefined : Number(count) }, place }];
  });
}

/** Finds each kind's API resource. The Stack's own CRDs are used first, since the cluster may not serve them yet. */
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

/**
 * Drops exact duplicates. Different objects may share a key only if all but one are hooks, which are applied in turn.
 */
function withoutRepeats(items: Sourced[], inputs: Live[]): Sourced[] {
  const reserved = new Set(inputs.map(idOf));
  const seen = new Map<string, Sourced[]>();
  const problems: string[] = [];
  const kept = items.filter((item) => {
    const { object, locate } = item;
    const earlier = seen.get(idOf(object)) ?? [];
    if (earlier.some((other) => equal(other.object, object))) return false;
    seen.set(idOf(object), [...earlier, item]);
    const rival = earlier.find((other) => !isHook(other.object) && !isHook(object));
    if (reserved.has(idOf(object)))
      problems.push(`${locate()}: ${describe(object)} is this Stack or one of its sources`);
    else if (rival) problems.push(`${locate()}: ${describe(object)} is given twice; the first is at ${rival.locate()}`);
    return true;
  });
  refuse(problems);
  return kept;
}

function annotationProblems({ object, locate }: Sourced): string[] {
  return Object.entries(ANNOTATION_VALUES).flatMap(([name, values]) => {
    const value = annotationOf(object, name);
    if (!value || values.includes(value)) return [];
    const choices = values.map((choice) => `"${choice}"`).join(" or ");
    return `${locate()}: ${describe(object)}: the annotation ${name} must be ${choices}`;
  });
}

export const notServed = (object: Manifest): string => `the cluster does not serve ${typeOf(object)}`;

export const groupsOf = (objects: Manifest[]): string[] =>
  [...new Set(objects.map((object) => keyOf(object).group))].sort();

function withResource(
  items: Sourced[],
  resources: Map<string, Resource | undefined>,
  also: RareOccasion | undefined,
): Pick<Composition, "wanted" | "awaited"> {
  const unserved = items.filter(({ object }) => !resources.get(typeOf(object)) && !neverRuns(object, also));
  const awaited = unserved.map(({ object }) => object);
  const first = unserved.find(({ object }) => !expectsCrdLater(object));
  if (first) throw new KindsMissing(`${first.locate()}: ${notServed(first.object)}`, groupsOf(awaited));
  const wanted = items.flatMap((item) => {
    const resource = resources.get(typeOf(item.object));
    return resource ? [{ ...item, resource }] : [];
  });
  return { wanted, awaited };
}

/** The code for charts, overlays and encrypted files is loaded only for a Stack that has some. */
async function openAll(
  fetched: Fetched<StackEntry>[],
  opening: Opening,
): Promise<{ objects: Sourced[]; holders: Live[] }> {
  const entries = fetched.map((item) => ({
    ...item,
    opened: isRendered(item.source) ? undefined : openSources([item], opening.viewpoint.allowance),
  }));
  if (entries.every(({ opened }) => opened?.encrypted.length === 0))
    return { objects: entries.flatMap(({ opened }) => opened?.objects ?? []), holders: [] };
  return (await import("../templates/open.ts")).openEntries(entries, opening);
}

function ciphertextProblems({ object, locate }: Sourced): string[] {
  const cause = stillEncrypted(object);
  return cause ? [`${locate()}: ${cause}`] : [];
}

export async function compose(
  stack: Live,
  spec: StackSpec,
  surroundings: Surroundings,
  also?: RareOccasion,
): Promise<Composition> {
  const { inputs, cluster, member } = surroundings;
  const namespace = stack.metadata.namespace ?? "";
  const home = spec.targetNamespace ?? namespace;
  const fetched = ofOneRevision(stack, await fetchSources(inputs, spec.sources, stack.metadata));
  const holders = fetched.flatMap((item) => item.holders);
  checkWholePackages(fetched);
  const allowance = new Allowance();
  const variables = new Map(Object.entries({ ...spec.vars, ...member.vars, NAMESPACE: home, CLUSTER: member.name }));
  const authority = authorityOf(stack, spec, surroundings);
  const viewpoint = { labels: formerLabels(stack, member.labels) ?? member.labels, variables, allowance };
  const { objects: opened, holders: others } = await openAll(fetched, {
    stack,
    spec,
    authority,
    viewpoint,
    surroundings,
  });
  refuse(opened.flatMap(ciphertextProblems));
  const sourced = isPinned(stack) ? asDelivered(opened, namespace, spec.serviceAccountName !== undefined) : opened;
  checkObjectCount(sourced, "spec.sources");
  if (sourced.every(({ object }) => neverRuns(object)))
    throw new InputError("spec.sources: renders nothing but hooks that are skipped");

  const isDue = ({ object }: Sourced): boolean => !isUnrendered(object) || !neverRuns(object, also);
  const filled = fillObjects(sourced.filter(isDue), variables, allowance);
  const resources = await resolveKinds(filled, cluster);
  const placed = withoutRepeats(
    filled.map((item) => place(item, resources.get(typeOf(item.object)), home)),
    [stack, ...holders],
  );
  const layers = layersFor(spec.overrides ?? [], viewpoint);
  const { objects, attributions } = applyOverrides(
    placed.map(({ object }) => object),
    layers,
    allowance,
  );

  await checkRights(
    objects.filter((object) => !neverRuns(object, also)),
    authority,
  );
  const metadata = { labels: ownerLabels(stack) };
  const labelled = placed.map((item, index) => ({
    ...item,
    object: patched(objects[index] ?? item.object, { metadata }),
  }));
  refuse(labelled.flatMap(annotationProblems));
  const usual = labelled.map(({ object }) => object).filter((object) => !isUnrendered(object));
  const content = digest(usual.map((object) => (isKind(object, kinds.Secret) ? idOf(object) : object)));
  const versions = [...holders, ...others].map((holder) => holder.metadata.resourceVersion);
  return {
    ...withResource(labelled, resources, also),
    also,
    unrendered: sourced
      .filter((item) => !isDue(item))
      .map((item) => place(item, findResource(keyOf(item.object), []), home).object),
    attributions,
    content,
    edition: digest([content, stack.metadata.generation ?? 0, versions]),
  };
}

/**
 * Renders the Stack for its own reconcile. If a rollback's hooks cannot be rendered, the rollback goes on without them.
 */
export async function composeOwn(stack: Live, spec: StackSpec, pass: Surroundings): Promise<Composition> {
  const usual = await compose(stack, spec, pass);
  if (!stampOf(stack)?.isRollback || !usual.unrendered.some((hook) => isHookFor("rollback", hook))) return usual;
  return compose(stack, spec, pass, "rollback").catch((error) =>
    error instanceof InputError || error instanceof PassFailure ? usual : Promise.reject(error),
  );
}

/** What another Stack wants with its present spec and sources. `undefined` if those are wrong, or half written. */
export async function composeOther(other: Live, pass: Pass): Promise<Composition | undefined> {
  const spec = check(stackSpecSchema, other.spec).value;
  try {
    return spec && (await compose(other, spec, { ...pass, inputs: pass.cluster }));
  } catch (error) {
    if ([InputError, PassFailure, Waiting].some((type) => error instanceof type)) return undefined;
    throw error;
  }
}

/** The variables for rendering an object. A Gate's own placeholders stay as they are until the Gate is measured. */
function variablesFor(object: Manifest, variables: Variables): Variables {
  if (!isKind(object, GATE)) return variables;
  return new Map([...QUERY_PLACEHOLDERS.map((name) => [name, `\${${name}?}`] as const), ...variables]);
}
