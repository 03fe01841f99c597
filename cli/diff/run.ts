import { modules } from "../../shared/controllers/index.ts";
import { formatKey } from "../../shared/core/objects/object.ts";
import { changesOf, secretWarnings } from "../../shared/operations/diff/changes.ts";
import { preview } from "../../shared/operations/diff/preview.ts";
import { printChanges } from "../support/changes.ts";
import { type ClusterOptions, connect, loadFleet, pickMember, withOwnEntry } from "../support/clusters.ts";
import { readManifests } from "../support/files.ts";
import { tell } from "../support/terminal.ts";

type Options = ClusterOptions & { filename: string[]; recursive?: boolean; namespace?: string };

export async function runDiff(options: Options): Promise<void> {
  const input = await readManifests(options.filename, options.recursive);
  const fleet = loadFleet(options);
  const member = await withOwnEntry(pickMember(fleet, options.cluster), options);
  const { differences, failures, warnings } = await preview(input, {
    modules,
    member,
    // Without a fleet file there is no revision that could be out of date.
    fleetRevision: options.fleet ? fleet.revision : Number.MAX_SAFE_INTEGER,
    store: connect(member),
    namespace: options.namespace ?? fleet.namespace,
    now: new Date(),
  });
  const changes = changesOf(differences);
  printChanges(changes);
  for (const warning of [...warnings, ...secretWarnings(differences)]) tell(`warning: ${warning}`);
  for (const { key, failure } of failures) tell(`${formatKey(key)}: ${failure.reason}: ${failure.message}`);
  tell(`${member.name}: ${changes.length} ${changes.length === 1 ? "object" : "objects"} would change`);
  if (failures.length > 0) process.exitCode = 1;
}
