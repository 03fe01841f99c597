import { randomBytes } from "node:crypto";
import { STACK } from "../../controllers/stacks/names.ts";
import { compose } from "../../controllers/stacks/render/compose.ts";
import { stack } from "../../controllers/stacks/schema.ts";
import { describe } from "../../core/objects/object.ts";
import { formatPath } from "../../core/values/json.ts";
import { parse } from "../../core/values/validation.ts";
import { noRenderer, offline } from "../../engine/pass/offline.ts";
import { createCluster } from "../../engine/write/executor.ts";
import type { Store } from "../../engine/write/store.ts";
import type { Member } from "../../sdk/member.ts";

export type Attribution = { stack: string; object: string; field: string; setBy: string };

/** Says which override set each field that differs from a Stack's sources. Values are left out: they may be secret. */
export async function explainOverrides(store: Store, member: Member): Promise<Attribution[]> {
  const cluster = createCluster(store, { manager: "wakeline-cli" });
  // No renderer is needed, because the output of Helm and Kustomize is already in the store.
  const surroundings = {
    inputs: store,
    cluster,
    member,
    outside: offline,
    renderer: noRenderer,
    random: randomBytes,
    now: new Date(),
  };
  const rows: Attribution[] = [];
  for (const live of await store.list(STACK)) {
    const spec = parse(stack.spec, live.spec, describe(live));
    // `render` has already reported a Stack that does not compose.
    const composed = await compose(live, spec, surroundings).catch(() => undefined);
    composed?.wanted.forEach(({ object }, position) => {
      for (const { index, path, place } of composed.attributions)
        if (index === position)
          rows.push({ stack: live.metadata.name, object: describe(object), field: formatPath(path), setBy: place });
    });
  }
  return rows;
}
