import { modules } from "../shared/controllers/index.ts";
import { formatKey } from "../shared/core/objects/object.ts";
import { type Selector, selects } from "../shared/core/objects/selector.ts";
import { render } from "../shared/operations/render/render.ts";
import { readManifests } from "./files.ts";
import { offlineMember, type TargetOptions } from "./target.ts";
import { type Format, printData, tell } from "./terminal.ts";

type Options = TargetOptions & {
  filename: string[];
  recursive?: boolean;
  output: Format;
  namespace: string;
  selector?: Selector;
  now?: Date;
  strict?: boolean;
  explain?: boolean;
};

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
  if (options.explain) await (await import("./explain.ts")).explainOverrides(objects, member);
  if (options.strict && failures.length > 0) process.exitCode = 1;
}
