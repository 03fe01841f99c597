import { MemoryStore } from "../shared/adapters/memory/memory-store.ts";
import { compose } from "../shared/controllers/stacks/compose.ts";
import { STACK } from "../shared/controllers/stacks/names.ts";
import { stack } from "../shared/controllers/stacks/schema.ts";
import { describe, type Manifest } from "../shared/core/objects/object.ts";
import { formatPath } from "../shared/core/values/json.ts";
import { parse } from "../shared/core/values/validation.ts";
import type { Member } from "../shared/sdk/member.ts";
import { table, tell } from "./terminal.ts";

/** Says which override set each field that differs from a Stack's sources. Values are left out: they may be secret. */
export async function explainOverrides(rendered: Manifest[], member: Member): Promise<void> {
  const store = new MemoryStore({ now: () => new Date() });
  for (const object of rendered) store.seed(object);
  const rows: string[][] = [];
  for (const live of await store.list(STACK)) {
    const spec = parse(stack.spec, live.spec, describe(live));
    // `render` has already reported a Stack that does not compose.
    const composed = await compose(live, spec, { inputs: store, cluster: store, member }).catch(() => undefined);
    composed?.wanted.forEach(({ object }, position) => {
      for (const { index, path, place } of composed.attributions)
        if (index === position) rows.push([live.metadata.name, describe(object), formatPath(path), place]);
    });
  }
  tell(rows.length > 0 ? table([["STACK", "OBJECT", "FIELD", "SET BY"], ...rows]) : "no override changed a field");
}
