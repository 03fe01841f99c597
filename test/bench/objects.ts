import { readFileSync } from "node:fs";
import { packagePath } from "../../infra/local/paths.ts";
import { parseYaml } from "../../shared/core/values/yaml.ts";
import { stackOf, web } from "../support/stacks.ts";

/** Each baseline has Stacks of its own, with our schema, so that the API server does the same work for all. */
export const GROUPS = { wakeline: "wakeline.dev", resident: "resident.example.com", floor: "floor.example.com" };

export function stackCrd(group) {
  const path = packagePath("infra/crds/stacks.wakeline.dev.yaml");
  const [crd] = parseYaml(readFileSync(path, "utf8"), path);
  return { ...crd, metadata: { name: `stacks.${group}` }, spec: { ...crd.spec, group } };
}

/** With no replicas, so that the stand-in nodes take no part. */
export const deployment = (name, spec) => web({}, { replicas: 0, ...spec }, name);

export const stack = (contender, name, spec) => ({
  ...stackOf([deployment(name, spec)], {}, { name }),
  apiVersion: `${GROUPS[contender]}/v1alpha1`,
});

export function pathOf({ apiVersion, kind }, namespace, ...rest) {
  const root = apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`;
  return [root, "namespaces", namespace, `${kind.toLowerCase()}s`, ...rest].join("/");
}
