import { CHART_LAYERS, CHART_VERSION } from "../../controllers/sources/helm/names.ts";
import { cleanPath } from "../../controllers/sources/manifest-files.ts";
import { at, type JsonObject, listAt, textAt } from "../../core/values/json.ts";
import type { Fields } from "./fields.ts";

// Converts Flux's sources to Source specs.

/** A Source to create. `name` is its preferred name, which may turn out to be taken. */
export type Wish = { name: string; spec: JsonObject };

function accessOf(source: Fields): JsonObject {
  const [secret, certSecret] = [source.text("secretRef.name"), source.text("certSecretRef.name")];
  for (const name of [secret, certSecret].filter(Boolean))
    source.remark(`copy Secret ${source.namespace}/${name} to wakeline-system in the hub`, true);
  return { secret, certSecret, interval: source.text("interval") };
}

/** The first that is set wins, as in Flux. */
function firstOf(source: Fields, names: string[]): JsonObject | undefined {
  const [found] = names.map((name) => ({ name, value: source.text(`ref.${name}`) })).filter(({ value }) => value);
  return found && { [found.name]: found.value };
}

function gitRefOf(source: Fields): JsonObject {
  const [, type, name] =
    /^refs\/(heads|tags)\/(.+)$/.exec(textAt(source.located.object, "spec", "ref", "name") ?? "") ?? [];
  const others = firstOf(source, ["commit", "semver", "tag", "branch"]) ?? { branch: "master" };
  if (name) source.take("ref.name");
  return name && !others.commit ? { [type === "heads" ? "branch" : "tag"]: name } : others;
}

/** A GitRepository or an OCIRepository, narrowed to `path`. */
export function filesSource(source: Fields, path: string): Wish {
  const narrowed = { url: source.text("url"), path: cleanPath(path) || undefined };
  const name =
    [source.name === "flux-system" ? "" : source.name, narrowed.path].filter(Boolean).join("-") || "repository";
  if (source.kind === "GitRepository")
    return { name, spec: { git: { ...narrowed, ...gitRefOf(source) }, ...accessOf(source) } };
  // A Source picks a chart's layer by default, so that selector needs no remark.
  if (CHART_LAYERS.includes(textAt(source.located.object, "spec", "layerSelector", "mediaType") ?? ""))
    source.take("layerSelector");
  const oci = { ...narrowed, ...firstOf(source, ["digest", "semver", "tag"]), insecure: source.take("insecure") };
  return { name, spec: { oci, ...accessOf(source) } };
}

export function chartSource(repository: Fields, chart: string, version: string | undefined): Wish {
  repository.take("type");
  const isExact = version !== undefined && CHART_VERSION.test(version) && version.split(".").length >= 3;
  const helm = {
    url: repository.text("url"),
    chart,
    [isExact ? "version" : "semver"]: version === "*" ? undefined : version,
    insecure: repository.take("insecure"),
  };
  return { name: chart, spec: { helm, ...accessOf(repository) } };
}

/** Where a path of an ArtifactGenerator's artifact was copied from: the id of that source, and the path there. */
export function originOf(generator: Fields, artifact: string, path: string): { id: string; path: string } | undefined {
  const copies = listAt(
    generator.list("artifacts").find((one) => at(one, "name") === artifact),
    "copy",
  );
  const folderOf = (pattern = ""): string => cleanPath(pattern.replace(/^@[^/]*/, "").replace(/\*\*$/, ""));
  const holding = copies.filter((copy) => {
    const to = folderOf(textAt(copy, "to"));
    return to === "" || `${cleanPath(path)}/`.startsWith(`${to}/`);
  });
  const [copy] = holding;
  const from = textAt(copy, "from") ?? "";
  const source = generator.list("sources").find((one) => from.startsWith(`@${textAt(one, "alias")}/`));
  if (!source || holding.length > 1 || !/^[^*?[{]*\/\*\*$/.test(from) || at(copy, "exclude")) return undefined;
  const id = `${textAt(source, "kind")}/${textAt(source, "namespace") ?? generator.namespace}/${textAt(source, "name")}`;
  return { id, path: cleanPath(`${folderOf(from)}/${cleanPath(path).slice(folderOf(textAt(copy, "to")).length)}`) };
}
