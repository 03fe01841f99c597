import { availableParallelism } from "node:os";
import { programFinder } from "../../infra/local/render-programs.ts";
import { childRenderer } from "../../shared/adapters/render/renderer.ts";
import type { Material } from "../../shared/controllers/stacks/templates/recipe.ts";
import { SecretTexts } from "../../shared/controllers/stacks/templates/secret-texts.ts";
import type { Capabilities } from "../../shared/core/render/capabilities.ts";
import { plainCluster } from "../../shared/core/render/plain-cluster.ts";
import type { Tree } from "../../shared/core/render/tree.ts";
import { Allowance } from "../../shared/core/values/allowance.ts";
import type { Renderer } from "../../shared/sdk/renderer.ts";
import { tell } from "./terminal.ts";

/** Runs Helm and Kustomize as child processes of this command. */
export const ownRenderer = (): Renderer => childRenderer(programFinder(process.env, tell), availableParallelism());

export type CapabilityOptions = { kubeVersion?: string; apiVersions?: string[] };

/** `undefined` if no flag describes the cluster. */
export function statedCapabilities({ kubeVersion, apiVersions }: CapabilityOptions): Capabilities | undefined {
  if (kubeVersion === undefined && apiVersions === undefined) return undefined;
  return plainCluster(
    kubeVersion,
    apiVersions?.flatMap((list) => list.split(",")),
  );
}

/** Input for rendering local files without a cluster. `decrypted` handles each encrypted file. */
export function localMaterial(tree: Tree, root: string, decrypted: Material["inputs"]["decrypted"]): Material {
  const inputs = { secrets: new SecretTexts(), valuesIn: async () => undefined, decrypted };
  return {
    tree,
    root,
    inputs,
    earlier: [],
    viewpoint: { labels: {}, variables: new Map(), allowance: new Allowance() },
  };
}
