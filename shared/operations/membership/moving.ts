import { describe, formatKey, idOf, type Key, keyFor, type Live, type Manifest } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { SYSTEM_NAMESPACE } from "../../core/objects/well-known.ts";
import type { FleetFile } from "../../engine/fleet-file/parse.ts";
import type { Reader } from "../../sdk/contract.ts";
import type { Module } from "../../sdk/module.ts";
import { CERTIFICATE_KEY, isStandalonePart, SERVICE_KEY, STANDALONE_PARTS } from "../../standalone/names.ts";
import { installedFleet } from "../installed.ts";
import { CREDENTIALS_NAME } from "../manifests/forwarder.ts";
import type { Standalone } from "../manifests/standalone.ts";
import { FORWARDER_KEY } from "./installation.ts";

// A cluster runs either a forwarder or the standalone Deployment. Joining with one replaces the other.

export async function present(reader: Reader, keys: Key[]): Promise<Live[]> {
  const found = await Promise.all(keys.map((key) => reader.get(key, { metadataOnly: true })));
  return found.filter((live) => live !== undefined);
}

/**
 * Tests whether a live part is still wanted. The certificate Secret is in no manifest, and stays if the Service does.
 */
function wantsPart(wanted: readonly Manifest[]): (live: Live) => boolean {
  const ids = new Set(wanted.map((object) => idOf(object)));
  if (ids.has(formatKey(SERVICE_KEY))) ids.add(formatKey(CERTIFICATE_KEY));
  return (live) => ids.has(idOf(live));
}

export async function standaloneParts(reader: Reader): Promise<Live[]> {
  return (await present(reader, STANDALONE_PARTS)).filter(isStandalonePart);
}

/** What an earlier installation runs in the cluster, and the wanted one does not. */
export async function replacedParts(reader: Reader, wanted: readonly Manifest[]): Promise<Live[]> {
  const forwarder = await present(reader, [FORWARDER_KEY, keyFor(kinds.ConfigMap, SYSTEM_NAMESPACE, CREDENTIALS_NAME)]);
  const isWanted = wantsPart(wanted);
  return [...forwarder, ...(await standaloneParts(reader))].filter((live) => !isWanted(live));
}

/** Whether the cluster runs on settings that only a fleet file can give. The functions' file cannot be seen from here. */
async function needsFleetFile(reader: Reader, installed: FleetFile | undefined): Promise<boolean> {
  const { vars = {}, stackAccounts = [], prometheus } = installed?.members[0] ?? {};
  const hasSettings = Object.keys(vars).length > 0 || stackAccounts.length > 0 || prometheus !== undefined;
  return hasSettings || (await present(reader, [FORWARDER_KEY])).length > 0;
}

/** `standalone` is the standalone installation that is wanted, if one is. */
export async function standaloneObstacles(
  reader: Reader,
  modules: readonly Module[],
  wanted: readonly Manifest[],
  standalone: Pick<Standalone, "revision" | "hasNoFleetFile"> | undefined,
): Promise<string[]> {
  const others = (await present(reader, STANDALONE_PARTS)).filter((live) => !isStandalonePart(live));
  const fleet = await installedFleet(reader, modules);
  const installed = fleet?.revision ?? 0;
  return [
    ...others.filter(wantsPart(wanted)).map((live) => `${describe(live)} is not ours, and we need its name: remove it`),
    ...(standalone?.hasNoFleetFile && (await needsFleetFile(reader, fleet))
      ? ["without its fleet file it would lose its vars, accounts and settings: give --fleet"]
      : []),
    ...(standalone && standalone.revision < installed
      ? [`it runs revision ${installed} of a fleet file: give --fleet, with that revision or a higher one`]
      : []),
  ];
}
