import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { apiVersionOf } from "../../core/objects/object.ts";
import { namespacedResource, type Resource } from "../../core/objects/resources.ts";
import { type Tree, under } from "../../core/render/tree.ts";
import { stringify } from "../../core/values/json.ts";
import type { HelmOrder, RenderResult } from "../../sdk/renderer.ts";
import { inFolderOf, runConfined } from "./confined.ts";
import { startStandIn } from "./stand-in.ts";

// How Helm and Kustomize are called.

export function runKustomize(program: string, path: string, files: Tree): Promise<RenderResult> {
  // The folder holds only files that have been checked, so an overlay may use any of them.
  const args = ["build", "--load-restrictor=LoadRestrictionsNone", `./${path}`];
  return inFolderOf(files, async (folder) => ({ ...(await runConfined(program, args, folder)), asked: [] }));
}

async function template(program: string, order: HelmOrder, folder: string): Promise<RenderResult> {
  const { url, asked, close } = await startStandIn(order);
  const kubeconfig = {
    clusters: [{ name: "c", cluster: { server: url } }],
    contexts: [{ name: "c", context: { cluster: "c" } }],
    "current-context": "c",
  };
  const args = [
    ...["template", "--dry-run=server", "--kubeconfig=kubeconfig", "--qps=1000", "--burst-limit=1000"],
    ...["--disable-openapi-validation", "--take-ownership", "--include-crds", "--values=values.json"],
    // A Stack never runs a chart's tests, and charts give them random names.
    "--skip-tests",
    `--namespace=${order.namespace}`,
    ...(order.isUpgrade ? ["--is-upgrade"] : []),
    ...(order.skipSchemaValidation ? ["--skip-schema-validation"] : []),
    ...(order.set ?? []).map((value) => `--set=${value}`),
    ...["--", order.release, "./chart"],
  ];
  try {
    await writeFile(join(folder, "kubeconfig"), stringify(kubeconfig));
    return { ...(await runConfined(program, args, folder)), asked };
  } finally {
    close();
  }
}

const UNSERVED = /no matches for kind "([^"]+)" in version "([^"]+)"/g;

/**
 * Renders a chart. If Helm refuses a kind that the cluster does not serve, it is rerun as if the kind were served. The
 * Stack decides about that later, since it may install the CRD itself.
 */
export function runHelm(program: string, order: HelmOrder, files: Tree): Promise<RenderResult> {
  const all = new Map([...under("chart", files), ["values.json", Buffer.from(order.values)]]);
  return inFolderOf(all, async (folder) => {
    const resources = new Map(order.capabilities.resources.map((one) => [`${apiVersionOf(one)}/${one.kind}`, one]));
    for (let round = 1; ; round++) {
      const capabilities = { ...order.capabilities, resources: [...resources.values()] };
      const result = await template(program, { ...order, capabilities }, folder);
      const unserved = [...(result.error ?? "").matchAll(UNSERVED)].map(
        ([, kind = "", apiVersion = ""]): [string, Resource] => [
          `${apiVersion}/${kind}`,
          namespacedResource(apiVersion, kind),
        ],
      );
      if (unserved.length === 0 || round === 3) return result;
      for (const [id, resource] of unserved) resources.set(id, resource);
    }
  });
}
