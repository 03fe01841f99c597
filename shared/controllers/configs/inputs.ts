import { mergeKubelet } from "../../core/merge/kubelet/merge.ts";
import { type LayerFile, type Merged, mergeGeneric } from "../../core/merge/layers.ts";
import { byName, type Live } from "../../core/objects/object.ts";
import { InputError } from "../../core/values/errors.ts";
import { compareText, objectAt, textAt } from "../../core/values/json.ts";
import { decodeText } from "../../core/values/yaml.ts";
import type { ConfigSpec } from "./schema.ts";

/** kubectl puts a file that is not UTF-8, such as one from PowerShell, in `binaryData`. */
function sourceOf(configMap: Live, key: string): LayerFile | undefined {
  const name = `ConfigMap ${configMap.metadata.name}, key ${key}`;
  const binary = textAt(configMap, "binaryData", key);
  const text = binary === undefined ? textAt(configMap, "data", key) : decodeText(Buffer.from(binary, "base64"), name);
  return text === undefined ? undefined : { name, text: text.replace(/^\uFEFF/, "") };
}

function baseSource({ base }: ConfigSpec, configMap: Live | undefined): LayerFile | undefined {
  if (!base) return undefined;
  if (!configMap) throw new InputError(`spec.base: ConfigMap ${base.name} does not exist`);
  const source = sourceOf(configMap, base.key);
  if (!source) throw new InputError(`spec.base: ConfigMap ${base.name} has no key ${base.key}`);
  return source;
}

/** Throws an `InputError` that names the ConfigMap, key and line of a broken layer. */
export function mergeConfigMaps(spec: ConfigSpec, base: Live | undefined, dropIns: Live[]): Merged {
  const first = baseSource(spec, base);
  const rest = dropIns
    .toSorted(byName)
    .flatMap((configMap) => {
      const keys = Object.keys({ ...objectAt(configMap, "data"), ...objectAt(configMap, "binaryData") }).sort(
        compareText,
      );
      return keys.flatMap((key) => sourceOf(configMap, key) ?? []);
    })
    // The base may carry the drop-ins' label too.
    .filter(({ name }) => name !== first?.name);
  return spec.type === "Kubelet"
    ? mergeKubelet(first, rest, spec.flags ?? [], { pin: spec.pin })
    : mergeGeneric(first, rest);
}
