import { modules } from "../../shared/controllers/index.ts";
import type { Manifest } from "../../shared/core/objects/object.ts";
import { formatKey } from "../../shared/core/objects/object.ts";
import { type Selector, selects } from "../../shared/core/objects/selector.ts";
import { render } from "../../shared/operations/render/render.ts";
import type { Member } from "../../shared/sdk/member.ts";
import { type ClusterOptions, offlineMember } from "../support/clusters.ts";
import { readManifests } from "../support/files.ts";
import { type Format, printData, table, tell } from "../support/terminal.ts";

type Options = ClusterOptions & {
  filename: string[];
  recursive?: boolean;
  output: Format;
  namespace: string;
  selector?: Selector;
  now?: Date;
  strict?: boolean;
  explain?: boolean;
};

async function explain(objects: Manifest[], member: Member): Promise<void> {
  const { explainOverrides } = await import("../../shared/operations/render/explain.ts");
  const rows = (await explainOverrides(objects, member)).map(({ stack, object, field, setBy }) => [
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
  const { objects, failures, warnings } = await render(input, {
    modules,
    member,
    now: options.now,
    namespace: options.namespace,
  });
  for (const warning of warnings) tell(`warning: ${warning}`);
  for (const { key, failure } of failures) tell(`${formatKey(key)}: ${failure.reason}: ${failure.message}`);
  const items = objects.filter(({ metadata }) => selects(options.selector ?? {}, metadata.labels));
  printData({ apiVersion: "v1", kind: "List", items }, options.output);
  if (options.explain) await explain(objects, member);
  if (options.strict && failures.length > 0) process.exitCode = 1;
}
