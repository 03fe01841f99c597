import { watchFile } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Services } from "../../infra/local/services.ts";
import { messageOf } from "../../shared/core/values/errors.ts";
import { resync } from "../../shared/operations/resync.ts";
import { openCluster } from "../support/clusters.ts";
import { oneLine, print, tell } from "../support/terminal.ts";

const POLL_MS = 500;

/** Longer than a function caches the fleet file. */
const SETTLE_MS = 1500;

async function takeUp(services: Services): Promise<void> {
  await sleep(SETTLE_MS);
  const { fleet, members, changed, removed, warnings } = await services.takeUpFleet();
  for (const warning of warnings) tell(`warning: ${warning}`);
  // An edit of the fleet file changes no object, so nothing else would wake the controllers.
  await Promise.all(members.map((member) => resync(member, fleet, openCluster, new Date())));
  const effects = [
    ...changed.map(({ name }) => `${name} is set up anew`),
    ...removed.map(({ name }) => `${name} is no longer managed, and keeps what it has`),
  ];
  print(oneLine([`fleet file taken up${warnings.length > 0 ? " in part" : ""}`, ...effects].join("; ")));
}

export function followFleetFile(services: Services): void {
  watchFile(services.fleetFile, { interval: POLL_MS, persistent: false }, () =>
    takeUp(services).catch((error) =>
      tell(`error: ${messageOf(error)}\nfleet file not taken up: fix it, and save again`),
    ),
  );
}
