import type { Labels } from "../../../core/objects/object.ts";
import { type Selector, selects } from "../../../core/objects/selector.ts";
import { substitute, type Variables } from "../../../core/render/placeholders.ts";
import { pathFrom } from "../../../core/render/tree.ts";
import type { Allowance } from "../../../core/values/allowance.ts";
import { InputError } from "../../../core/values/errors.ts";
import { formatPath, type Json } from "../../../core/values/json.ts";
import { summarize } from "../../../core/values/text.ts";

/** What an entry's overrides and placeholders need to know about one cluster. */
export type Viewpoint = { labels: Labels; variables: Variables; allowance: Allowance };

/** The entry's own fields, and then each override that applies to the cluster, with their placeholders filled. */
export function layersIn<Fields extends object>(
  { overrides = [], ...own }: Fields & { overrides?: (Fields & { clusterSelector?: Selector })[] },
  { labels, variables, allowance }: Viewpoint,
): Fields[] {
  const fill = (layer: object, at: (string | number)[]): Fields => {
    const onGrowth = (bytes: number): void => allowance.spend({ bytes }, () => "the placeholders");
    const { value, problems } = substitute(layer as Json, variables, { onGrowth });
    if (problems.length === 0) return value as Fields;
    throw new InputError(summarize(problems.map(({ path, message }) => `${formatPath([...at, ...path])}: ${message}`)));
  };
  const chosen = overrides.flatMap((layer, index) =>
    selects(layer.clusterSelector ?? {}, labels) ? [fill(layer, ["overrides", index])] : [],
  );
  return [fill(own, []), ...chosen];
}

export function pathInSource(folder: string, path: string | undefined): string {
  const found = pathFrom(folder, path);
  if (found === undefined) throw new InputError(`${path} lies outside the files of the Source`);
  return found;
}
