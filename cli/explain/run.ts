import { FLEET_ROLLOUT } from "../../shared/controllers/fleet/names.ts";
import { modules } from "../../shared/controllers/index.ts";
import { FLEET_RESTART } from "../../shared/controllers/restarts/names.ts";
import { SOURCE } from "../../shared/controllers/sources/names.ts";
import { nameOfPlace } from "../../shared/core/objects/diagnosis.ts";
import { formatKey, keyFor, sameKind } from "../../shared/core/objects/object.ts";
import { kinds, type Resource } from "../../shared/core/objects/resources.ts";
import { SYSTEM_NAMESPACE } from "../../shared/core/objects/well-known.ts";
import { ROLLING_KINDS } from "../../shared/core/objects/workload.ts";
import { InputError } from "../../shared/core/values/errors.ts";
import { type Explanation, explain } from "../../shared/operations/explain.ts";
import { kindsOf } from "../../shared/sdk/module.ts";
import { type ClusterOptions, loadFleet, pickMember, readerFor, withOwnEntry } from "../support/clusters.ts";
import { drawFailure } from "../support/diagnosis.ts";
import { UsageError } from "../support/options.ts";
import { type Format, oneLine, print, printData, table, tell } from "../support/terminal.ts";

type Options = ClusterOptions & { namespace?: string; output?: Format };

const SHORT_NAMES = new Map([
  ["rollout", "fleetrollout"],
  ["release", "batchrelease"],
  ["deploy", "deployment"],
  ["sts", "statefulset"],
  ["ds", "daemonset"],
  ["vpa", "verticalpodautoscaler"],
]);

function targetOf(text: string): { resource: Resource; name: string } {
  const [, word = "", name = ""] = /^([^/]+)\/([^/]+)$/.exec(text) ?? [];
  const wanted = SHORT_NAMES.get(word.toLowerCase()) ?? word.toLowerCase();
  const known = [...kindsOf(modules).map(({ resource }) => resource), ...ROLLING_KINDS, kinds.Job];
  const resource = known.find(({ kind, plural }) => [kind.toLowerCase(), plural].includes(wanted));
  if (resource) return { resource, name };
  const words = [...new Set(known.map(({ kind }) => kind.toLowerCase()))].sort();
  throw new UsageError(`${text} is not KIND/NAME, where KIND is one of ${words.join(", ")}`);
}

/**
 * Prints the cause, its location, a command to try, and the chain to it. Links omit their messages, which would repeat.
 */
function draw({ chain, command }: Explanation): string {
  const cause = chain.at(-1);
  if (!cause) return "";
  if (!command) {
    const words = oneLine([cause.reason, cause.message].filter(Boolean).join(": "));
    return `${nameOfPlace(cause)} in ${cause.cluster} is ready${words && ` (${words})`}`;
  }
  const steps = chain.map((link, depth) => [
    depth === 0 ? nameOfPlace(link) : `${"·".repeat(depth)} ${nameOfPlace(link)}`,
    link.reason,
  ]);
  return `${drawFailure(cause, cause, command)}\n\n${table([["OBJECT", "STATE"], ...steps])}`;
}

export async function runExplain(target: string, options: Options): Promise<void> {
  const { resource, name } = targetOf(target);
  const fleet = loadFleet(options);
  const isRollout = sameKind(resource, FLEET_ROLLOUT) || sameKind(resource, FLEET_RESTART);
  const isOnHub = isRollout || (sameKind(resource, SOURCE) && !options.cluster);
  const hub = isOnHub ? fleet.members.find((member) => member.hub) : undefined;
  const member = await withOwnEntry(hub ?? pickMember(fleet, options.cluster), options);
  const namespace = options.namespace ?? (isOnHub ? SYSTEM_NAMESPACE : fleet.namespace);
  const key = keyFor(resource, resource.namespaced ? namespace : undefined, name);
  const reach = { members: options.fleet ? fleet.members : [member], open: readerFor(fleet.members) };
  const live = await reach.open(member).get(key);
  if (!live) throw new InputError(`${member.name} has no ${formatKey(key)}; -n and --cluster say where to look`);
  const explanation = await explain(live, member, reach);
  if (options.output) return printData(explanation, options.output);
  print(draw(explanation));
  for (const warning of explanation.warnings ?? []) tell(`warning: ${warning}`);
}
