import { existsSync } from "node:fs";
import { createOutside } from "../../shared/adapters/outside/outside.ts";
import { FLEET_ROLLOUT } from "../../shared/controllers/fleet/names.ts";
import { modules } from "../../shared/controllers/index.ts";
import { describe, formatKey, isKind, type Live } from "../../shared/core/objects/object.ts";
import { SYSTEM_NAMESPACE } from "../../shared/core/objects/well-known.ts";
import { firstFew } from "../../shared/core/values/text.ts";
import { isForHub } from "../../shared/operations/deploy.ts";
import { changesOf, secretWarnings } from "../../shared/operations/diff/changes.ts";
import { withConsumers } from "../../shared/operations/diff/consumers.ts";
import { type ClusterGroup, previewRollout } from "../../shared/operations/diff/fleet-preview.ts";
import { onlyKms, preview, type SourceChoice } from "../../shared/operations/diff/preview.ts";
import { installedFleet } from "../../shared/operations/installed.ts";
import { inParallel } from "../../shared/sdk/parallel.ts";
import { printChanges } from "../support/changes.ts";
import { type ClusterOptions, connect, loadFleet, pickMember, withOwnEntry } from "../support/clusters.ts";
import { readManifests } from "../support/files.ts";
import { ownRenderer } from "../support/renderer.ts";
import { oneLine, paint, print, tell } from "../support/terminal.ts";
import { readTree } from "../support/tree.ts";

type Options = ClusterOptions & {
  filename: string[];
  recursive?: boolean;
  namespace?: string;
  source?: Map<string, string>;
};

const counted = ({ length }: unknown[]): string => `${length} ${length === 1 ? "object" : "objects"} would change`;

function showGroup(rollout: Live, { clusters, changes, failures, warnings, isUnseen }: ClusterGroup): void {
  const where = firstFew(clusters).join(", ");
  const seen = failures.length > 0 ? "it would fail, or cannot be previewed" : counted(changes);
  const sum = isUnseen ? "not compared, since the objects of a cluster that dials out cannot be seen from here" : seen;
  print(paint("bold", oneLine(`${describe(rollout)} in ${clusters.join(", ")}: ${sum}`)));
  printChanges(changes);
  for (const warning of warnings) tell(`warning: ${where}: ${warning}`);
  for (const failure of failures) tell(`${where}: ${failure}`);
  if (failures.length > 0) process.exitCode = 1;
}

/** A value that begins with a dot or a slash is a local path. No tag begins that way. */
async function choiceOf(value: string): Promise<SourceChoice> {
  if (/^[./]/.test(value)) return readTree(value);
  if (existsSync(value)) tell(`warning: ${value} is taken for a version; for the local path, write ./${value}`);
  return { version: value };
}

export async function runDiff(options: Options): Promise<void> {
  const input = await readManifests(options.filename, options.recursive);
  const fleet = loadFleet(options);
  const hub = fleet.members.find((member) => member.hub);
  const hasRollout = input.some(({ object }) => isKind(object, FLEET_ROLLOUT));
  const mayConcernHub = isForHub(input) || input.some(({ object }) => object.metadata.namespace === SYSTEM_NAMESPACE);
  const picked = options.cluster || !hub || !mayConcernHub ? pickMember(fleet, options.cluster) : hub;
  // A rollout is applied to the hub, so with one, --cluster can only narrow what is shown.
  const member = await withOwnEntry(hasRollout && hub ? hub : picked, options);
  // Without a fleet file there is no revision that could be out of date.
  const common = {
    modules,
    fleetRevision: options.fleet ? fleet.revision : Number.MAX_SAFE_INTEGER,
    now: new Date(),
    renderer: ownRenderer(),
  };
  const outside = createOutside(process.env, () => fleet.settings);
  const { differences, failures, warnings, rollouts, overlay, compared } = await preview(input, {
    ...common,
    member,
    store: connect(member),
    namespace: options.namespace ?? (isForHub(input) ? SYSTEM_NAMESPACE : fleet.namespace),
    sources: new Map(
      await inParallel([...(options.source ?? [])], async ([name, value]) => [name, await choiceOf(value)] as const),
    ),
    outside,
    settings: fleet.settings ?? (await installedFleet(connect(member), modules).catch(() => undefined))?.settings,
  });
  const changes = await withConsumers(changesOf(differences), { differences, member }, overlay);
  for (const line of compared) print(oneLine(line));
  printChanges(changes);
  for (const warning of [...warnings, ...secretWarnings(differences)]) tell(`warning: ${warning}`);
  for (const { key, failure } of failures) tell(`${formatKey(key)}: ${failure.reason}: ${failure.message}`);
  tell(`${member.name}: ${counted(changes)}${rollouts.length > 0 ? ", apart from what rollouts deliver" : ""}`);
  if (failures.length > 0) process.exitCode = 1;

  const members = options.fleet ? fleet.members : [member];
  if (rollouts.length > 0 && !options.fleet)
    tell("warning: without --fleet, a rollout is previewed in this cluster alone");
  const only = options.fleet && !picked.hub ? picked.name : undefined;
  for (const rollout of member.hub ? rollouts : []) {
    const { groups, warnings } = await previewRollout(rollout, overlay, {
      ...common,
      outside: onlyKms(outside),
      members,
      connect,
      only,
      isPartial: !options.fleet,
    });
    for (const group of groups) showGroup(rollout, group);
    for (const warning of warnings) tell(`warning: ${describe(rollout)}: ${warning}`);
  }
}
