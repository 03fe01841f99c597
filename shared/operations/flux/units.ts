import { createHash } from "node:crypto";
import { posix } from "node:path";
import { isWithin } from "../../core/render/tree.ts";
import { at, entries, type JsonObject, listAt, stringify, textAt } from "../../core/values/json.ts";
import { summarize } from "../../core/values/text.ts";
import type { Built, Environment, Release } from "./environment.ts";
import { type Fields, idOfFields } from "./fields.ts";
import { chartSource, filesSource, type Wish } from "./sources.ts";
import { substitutes, VARIABLE } from "./variables.ts";

// Converts Kustomizations and HelmReleases to units. A unit is the Stack for one of them in one environment.

/** `id` and the items of `needs` identify Flux objects. `fields` go under the key `program` in the source entry. */
export type Unit = {
  id: string;
  environment: string;
  source: Wish;
  program: "helm" | "kustomize";
  fields: JsonObject;
  stack: JsonObject;
  vars?: JsonObject;
  needs: string[];
  timeout: string | undefined;
};

/** The account for Stacks whose Flux object names none. Flux acts as cluster administrator in that case. */
export const ADMIN_ACCOUNT = "wakeline-deployer";

const WITHOUT_FLUX = {
  target: { group: ".*\\.fluxcd\\.io" },
  patch: "$patch: delete\napiVersion: v1\nkind: Any\nmetadata: {name: any}\n",
};

/** Keeps the administrator's account out of application namespaces, where anyone who may create pods could use it. */
const ADMIN_NAMESPACE = "flux-system";

/**
 * Chooses a Stack's namespace and account. A Stack reads keys and values only in its own namespace, so with
 * `readsThere` it stays in that of the Flux object.
 */
function accountOf(fields: Fields, readsThere: boolean): { namespace: string; serviceAccountName: string } {
  const account = fields.text("serviceAccountName");
  const namespace = account || readsThere ? fields.namespace : ADMIN_NAMESPACE;
  if (!account && namespace !== ADMIN_NAMESPACE)
    fields.remark(
      `whoever may create pods in ${namespace} could use ${ADMIN_ACCOUNT}; move the Stack, with its keys and values, to ${ADMIN_NAMESPACE}`,
      true,
    );
  return { namespace, serviceAccountName: account ?? ADMIN_ACCOUNT };
}

const neededBy = (fields: Fields): string[] =>
  fields.list("dependsOn").map((item) => {
    if (at(item, "readyExpr")) fields.remark("spec.dependsOn[].readyExpr: a Stack waits until the other is ready");
    return `${fields.kind}/${textAt(item, "namespace") ?? fields.namespace}/${textAt(item, "name")}`;
  });

/** The dependencies of an object's ancestors. Flux creates the object only once those are ready. */
const inherited = (parent: Built | undefined): string[] =>
  parent ? [...neededBy(parent.fields), ...inherited(parent.parent)] : [];

function decryptionOf({ fields }: Built): JsonObject | undefined {
  if (fields.text("decryption.provider") !== "sops") return undefined;
  fields.remark("Flux does not check a SOPS file's MAC; if plain fields were edited by hand, set decryption.ignoreMac");
  return { secret: fields.text("decryption.secretRef.name") };
}

/** Converts a Kustomization. Returns `undefined` if it applies only Flux's own objects. */
export function overlayUnit(built: Built, environment: string): Unit | undefined {
  const { fields, source, path, overlay, objects } = built;
  const [first = ""] = path.split("/");
  // A Source also fetches what a kustomization refers to outside its folder, but not the entry's components. So fetch
  // the whole repository if a component is outside the first folder.
  const top = (overlay.components ?? []).every((part) => isWithin(posix.join(path, part), first)) ? first : "";
  const decryption = decryptionOf(built);
  const healthChecks = fields.take("healthCheckExprs");
  fields.take("serviceAccountName");
  const given = entries(fields.object("postBuild.substitute"));
  const needs = [...neededBy(fields), ...inherited(built.parent)];
  const timeout = fields.text("timeout");
  fields.take("wait");
  if (fields.take("prune") !== true)
    fields.remark(
      "spec.prune is off, and a Stack always prunes; annotate what must stay with wakeline.dev/prune: disabled",
      true,
    );
  if (objects?.length === 0) return undefined;
  const texts = substitutes(fields) ? (objects ?? []).map(({ object }) => stringify(object)) : [];
  const used = [...new Set(texts.flatMap((text) => text.match(VARIABLE) ?? []))];
  if (used.length > 0) fields.remark(`write each variable in its files as \${NAME?}: ${summarize(used)}`, true);
  const vars = given.filter(([name]) => !objects || used.some((text) => text.includes(name)));
  const patches = [...(overlay.patches ?? []), ...(built.hasFluxObjects ? [WITHOUT_FLUX] : [])];
  const own = {
    ...overlay,
    path: posix.relative(`/${top}`, `/${path}`) || ".",
    patches: patches.length > 0 ? patches : undefined,
  };
  return {
    id: idOfFields(fields),
    environment,
    source: filesSource(source, top),
    program: "kustomize",
    fields: own as JsonObject,
    vars: Object.fromEntries(vars),
    stack: { ...accountOf(fields, decryption?.secret !== undefined), decryption, healthChecks },
    needs,
    timeout,
  };
}

/** The release name that Flux uses. Helm's default differs, and another name would produce other objects. */
function releaseNameOf(fields: Fields): string {
  const name = fields.text("releaseName") ?? [fields.text("targetNamespace"), fields.name].filter(Boolean).join("-");
  return name.length <= 53
    ? name
    : `${name.slice(0, 40)}-${createHash("sha256").update(name).digest("hex").slice(0, 12)}`;
}

function chartOf(fields: Fields, environment: Environment): { source: Wish; path?: string } | undefined {
  const isReferred = fields.reference("chartRef") !== undefined;
  const chart = isReferred ? "" : (fields.text("chart.spec.chart") ?? "");
  const found = environment.filesOf(fields, isReferred ? "chartRef" : "chart.spec.sourceRef", chart);
  if (!found || found.source.kind === "HelmChart") return undefined;
  if (found.source.kind === "HelmRepository")
    return { source: chartSource(found.source, chart, fields.text("chart.spec.version")) };
  // `valuesFiles` are relative to the repository's root, so fetch the whole repository.
  if (fields.list("chart.spec.valuesFiles").length > 0)
    return { source: filesSource(found.source, ""), path: found.path };
  return { source: filesSource(found.source, found.path) };
}

export function chartUnit(release: Release, environment: Environment): Unit | undefined {
  const { fields, parent } = release;
  const chart = chartOf(fields, environment);
  if (!chart)
    return void fields.remark(
      "it is left out, since its chart's source is not in this repository or cannot be carried",
      true,
    );
  const [valuesFiles, valuesFrom] = [fields.list("chart.spec.valuesFiles"), fields.list("valuesFrom")];
  if (valuesFiles.length > 0 && !valuesFiles.some((file) => posix.basename(String(file)) === "values.yaml"))
    fields.remark(
      "spec.chart.spec.valuesFiles go over the chart's values.yaml, where Flux puts them in its place",
      true,
    );
  const brought = (parent?.objects ?? []).filter(({ object }) =>
    valuesFrom.some((one) => at(one, "name") === object.metadata.name),
  );
  for (const { object } of brought.filter(({ object }) => /-[2456789bcdfghkmt]{10}$/.test(object.metadata.name ?? "")))
    fields.remark(
      `the name ${object.metadata.name} changes with its content; set disableNameSuffixHash, and correct valuesFrom`,
      true,
    );

  const home = fields.text("targetNamespace") ?? fields.namespace;
  const isOrdinary = !fields.text("serviceAccountName") && valuesFrom.length > 0 && home === fields.namespace;
  const place = isOrdinary ? { namespace: home } : accountOf(fields, valuesFrom.length > 0);
  if (isOrdinary)
    fields.remark("its Stack has the rights of `edit` in its namespace; name an account if the chart needs more");
  fields.take("install.createNamespace");
  if (fields.text("install.crds") === "Skip" || fields.take("install.skipCRDs") === true)
    fields.remark(
      'Flux skips its CRDs, and a Stack applies them; have an override annotate them with config.kubernetes.io/local-config: "true"',
      true,
    );
  const skips = ["install", "upgrade"].map((step) => fields.take(`${step}.disableSchemaValidation`)).some(Boolean);
  const helm = {
    path: chart.path,
    releaseName: releaseNameOf(fields),
    valuesFiles,
    valuesFrom,
    values: fields.object("values"),
    skipSchemaValidation: skips || undefined,
  };
  return {
    id: idOfFields(fields),
    environment: environment.name,
    source: chart.source,
    program: "helm",
    fields: Object.fromEntries(entries(helm).filter(([, value]) => !Array.isArray(value) || listAt(value).length > 0)),
    stack: { ...place, targetNamespace: home === place.namespace ? undefined : home },
    needs: [
      ...neededBy(fields),
      ...inherited(parent),
      ...(parent && brought.length > 0 ? [`self ${idOfFields(parent.fields)}`] : []),
    ],
    timeout: fields.text("timeout"),
  };
}

/** A Kustomization in `needs` stands for everything that it applies, unless it has the prefix `self`. */
export function unitsOf(environment: Environment): Unit[] {
  const { kustomizations, releases, name } = environment;
  const units = [
    ...kustomizations.map((built) => overlayUnit(built, name)),
    ...releases.map((release) => chartUnit(release, environment)),
  ].filter((unit) => unit !== undefined);
  const isBelow = ({ fields, parent }: Release, id: string): boolean =>
    idOfFields(fields) === id || (parent !== undefined && isBelow(parent, id));
  const all = [...kustomizations, ...releases];
  const below = (id: string): string[] => all.filter((one) => isBelow(one, id)).map(({ fields }) => idOfFields(fields));
  const needs = new Map(units.map(({ id }) => [id, new Set<string>()]));
  const need = (id: string, other: string): void => {
    // Skip a dependency that would form a cycle. Iterating a Set also visits the items added during the loop.
    const reached = new Set([other]);
    for (const one of reached) for (const next of needs.get(one) ?? []) reached.add(next);
    if (needs.has(other) && !reached.has(id)) needs.get(id)?.add(other);
  };
  for (const { id, needs: named } of units) for (const other of named) need(id, other.replace(/^self /, ""));
  // Add the indirect dependencies second, so that they are the ones dropped in a cycle. Flux need not wait for
  // everything that a Kustomization applies, so such cycles can occur.
  for (const { id, needs: named } of units)
    for (const other of named.filter((one) => !one.startsWith("self "))) {
      const brought = below(other);
      if (brought.length === 0)
        environment.all.get(id)?.remark(`spec.dependsOn: ${other} is not in this repository`, true);
      if (!brought.includes(id)) for (const one of brought) need(id, one);
    }
  return units.map((unit) => ({ ...unit, needs: [...(needs.get(unit.id) ?? [])] }));
}
