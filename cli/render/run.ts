import { modules } from "../../shared/controllers/index.ts";
import { formatKey } from "../../shared/core/objects/object.ts";
import { type Selector, selects } from "../../shared/core/objects/selector.ts";
import type { Store } from "../../shared/engine/write/store.ts";
import { render } from "../../shared/operations/render/render.ts";
import type { Member } from "../../shared/sdk/member.ts";
import { inParallel } from "../../shared/sdk/parallel.ts";
import { type ClusterOptions, offlineMember } from "../support/clusters.ts";
import { readManifests } from "../support/files.ts";
import { type CapabilityOptions, ownRenderer, statedCapabilities } from "../support/renderer.ts";
import { type Format, printData, table, tell } from "../support/terminal.ts";
import { readTree } from "../support/tree.ts";

type Options = ClusterOptions &
  CapabilityOptions & {
    source?: Map<string, string>;
    filename: string[];
    recursive?: boolean;
    output: Format;
    namespace: string;
    selector?: Selector;
    now?: Date;
    strict?: boolean;
    explain?: boolean;
  };

async function explain(store: Store, member: Member): Promise<void> {
  const { explainOverrides } = await import("../../shared/operations/render/explain.ts");
  const rows = (await explainOverrides(store, member)).map(({ stack, object, field, setBy }) => [
    stack,
    object,
    field,
    setBy,
  ]);
  tell(rows.length > 0 ? table([["STACK", "OBJECT", "FIELD", "SET BY"], ...rows]) : "no override changed a field");
}

export async function runRender(options: Options): Promise<void> {
  const input = await readManifests(options.filename, options.recursive);
  const member = offlineMember(options);
  const { store, objects, failures, warnings } = await render(input, {
    modules,
    member,
    now: options.now,
    namespace: options.namespace,
    renderer: ownRenderer(),
    capabilities: statedCapabilities(options),
    sources: new Map(
      await inParallel([...(options.source ?? [])], async ([name, path]) => [name, await readTree(path)] as const),
    ),
  });
  for (const warning of warnings) tell(`warning: ${warning}`);
  for (const { key, failure } of failures) tell(`${formatKey(key)}: ${failure.reason}: ${failure.message}`);
  const items = objects.filter(({ metadata }) => selects(options.selector ?? {}, metadata.labels));
  printData({ apiVersion: "v1", kind: "List", items }, options.output);
  if (options.explain) await explain(store, member);
  if (options.strict && failures.length > 0) process.exitCode = 1;
}
