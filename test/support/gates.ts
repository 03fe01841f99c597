import { ours } from "./workloads.ts";

/** A placeholder, as a Gate's author writes it. */
export const placeholder = (name) => `\${${name}?}`;

export const OF_NEW_PODS = `{namespace="${placeholder("NAMESPACE")}", pod=~"${placeholder("NEW_PODS")}"}`;

export const gateOf = (namespace, query, spec = {}, name = "errors") =>
  ours("Gate", namespace, name, { checks: [{ name: "error-rate", query, max: 0.01 }], ...spec });
