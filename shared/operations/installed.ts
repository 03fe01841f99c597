import { keyFor } from "../core/objects/object.ts";
import { kinds } from "../core/objects/resources.ts";
import { FUNCTIONS_ACCOUNT } from "../core/objects/well-known.ts";
import { at, listAt, textAt } from "../core/values/json.ts";
import { type FleetFile, parseFleet } from "../engine/fleet-file/parse.ts";
import type { Reader } from "../sdk/contract.ts";
import { unlessForbidden } from "../sdk/failures.ts";
import type { Module } from "../sdk/module.ts";
import { FLEET_FILE, FLEET_KEY, isStandalonePart, STANDALONE_NAME } from "../standalone/names.ts";

// Detects a standalone installation in a cluster. If the credentials may not read it, it counts as absent.

/** Whether the last installation applied was standalone. Both types have this binding, with different subjects. */
export async function runsStandalone(reader: Pick<Reader, "get">): Promise<boolean> {
  const binding = await unlessForbidden(reader.get(keyFor(kinds.ClusterRoleBinding, undefined, FUNCTIONS_ACCOUNT)));
  return listAt(binding, "subjects").some((subject) => at(subject, "name") === STANDALONE_NAME);
}

/** The fleet file that the standalone Deployment reads. */
export async function installedFleet(
  reader: Pick<Reader, "get">,
  modules: readonly Module[],
): Promise<FleetFile | undefined> {
  const live = await unlessForbidden(reader.get(FLEET_KEY));
  if (!live || !isStandalonePart(live)) return undefined;
  try {
    return parseFleet([{ path: FLEET_FILE, text: textAt(live, "data", FLEET_FILE) ?? "" }], modules);
  } catch {
    // Ignore a broken file, so that `join` can replace it and `leave` can remove it. The pod's log names the fault.
    return undefined;
  }
}
