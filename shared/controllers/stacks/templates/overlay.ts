import { Overlay } from "../../../core/render/kustomization.ts";
import { digestOfTree, under } from "../../../core/render/tree.ts";
import { InputError } from "../../../core/values/errors.ts";
import { type JsonObject, stringify } from "../../../core/values/json.ts";
import { decodeText, formatYaml } from "../../../core/values/yaml.ts";
import { layersIn, pathInSource } from "./choices.ts";
import { defaultPath } from "./narrowing.ts";
import { filesOfOutput, type Material, outputOf, type Recipe } from "./recipe.ts";
import type { KustomizeSpec } from "./schema.ts";

// Builds a Kustomize overlay. The entry's own patches and names go in a wrapper kustomization beside the Source's
// files.

const FILES = "source-files";
const WRAPPER = "entry";

type Fields = Omit<KustomizeSpec, "overrides">;

function joined(layers: Fields[]): Fields {
  const all = <T>(pick: (layer: Fields) => T[] | undefined): T[] | undefined =>
    layers.some(pick) ? layers.flatMap((layer) => pick(layer) ?? []) : undefined;
  const last = (pick: (layer: Fields) => string | undefined): string | undefined =>
    layers.map(pick).findLast((value) => value !== undefined);
  return {
    path: last(({ path }) => path),
    namespace: last(({ namespace }) => namespace),
    namePrefix: last(({ namePrefix }) => namePrefix),
    nameSuffix: last(({ nameSuffix }) => nameSuffix),
    components: all(({ components }) => components),
    images: all(({ images }) => images),
    patches: all(({ patches }) => patches),
  };
}

/** Converts a manifest saved as UTF-16 or with a byte order mark to plain UTF-8. Kustomize reads bytes as they are. */
const asUtf8 = (bytes: Uint8Array, path: string): Uint8Array => Buffer.from(decodeText(bytes, path));

export async function overlayRecipe(
  spec: KustomizeSpec,
  { tree, root, viewpoint, inputs }: Material,
): Promise<Recipe<unknown>> {
  const { path, components = [], ...changes } = joined(layersIn<Fields>(spec, viewpoint));
  if ((path ?? defaultPath(spec, tree, root)) === undefined)
    throw new InputError("no override names a path for this cluster, and the entry has none of its own");
  const top = pathInSource(root, path);
  const parts = components.map((component) => pathInSource(top, component));
  const overlay = new Overlay(tree);
  for (const folder of [top, ...parts]) {
    if (!overlay.hasFolder(folder)) throw new InputError(`the Source has no manifests in a folder ${folder}`);
    overlay.take(folder);
  }
  const plain = new Map<string, Uint8Array>();
  for (const [name, stored] of overlay.files) {
    const { bytes } = await inputs.decrypted({ path: name, bytes: stored, confidential: false });
    plain.set(name, overlay.data.has(name) ? bytes : asUtf8(bytes, name));
  }
  const isWrapped = parts.length > 0 || stringify(changes as JsonObject) !== "{}";
  const from = (folder: string): string => `../${FILES}/${folder}`;
  const wrapper = { resources: [from(top)], components: parts.map(from), ...changes } as JsonObject;
  const files = new Map(under(FILES, plain));
  if (isWrapped) files.set(`${WRAPPER}/kustomization.yaml`, Buffer.from(formatYaml(wrapper)));
  const order = { program: "kustomize", path: isWrapped ? WRAPPER : `${FILES}/${top}` } as const;
  return {
    identity: [order, digestOfTree(files)],
    async make(renderer) {
      const result = await renderer({ order, files, owner: "" });
      const output = outputOf({ ...result, error: result.error?.replaceAll(`${FILES}/`, "") }, inputs.secrets);
      const nameOf = (_: string, index: number): string =>
        `the output of ${top || "the overlay"}, document ${index + 1}`;
      return { files: filesOfOutput(output, nameOf, inputs.secrets) };
    },
  };
}
