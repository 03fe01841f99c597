// Works out what a running emulator must change after an edit of the fleet file. This file does no I/O.

import { resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { type JsonObject, without } from "../../shared/core/values/json.ts";
import type { FleetFile } from "../../shared/engine/fleet-file/parse.ts";
import { dialsOut, type Member } from "../../shared/sdk/member.ts";

/** The functions read these from the file themselves. Any other field decides rights, webhooks or watches. */
const READ_FIELDS = [
  "labels",
  "vars",
  "timeZone",
  "paused",
  "requestsPerSecond",
  "cloud",
  "connection",
  "admitConnection",
];

const installedPart = (member: Member): JsonObject => without(JSON.parse(JSON.stringify(member)), ...READ_FIELDS);

export type Running = { names: string[]; dialOut?: string[]; members: Member[]; isExisting?: boolean };

export type FleetEdit = {
  /** The entries that the emulator can run. */
  members: Member[];
  /** Those that are new, or whose installation changes. */
  changed: Member[];
  removed: Member[];
  /** The edits that cannot be applied while the emulator runs, each with a command to run instead. */
  warnings: string[];
};

function startCommand({ names, isExisting }: Running, members: Member[]): string {
  const numbers = members.map(({ name }) => Number(/^dev-(\d+)$/.exec(name)?.[1] ?? 0));
  const count = Math.max(names.length + members.filter(({ name }) => !names.includes(name)).length, ...numbers);
  const clusters = isExisting ? `--kubeconfig FILE${" --context NAME".repeat(count)}` : `--clusters ${count}`;
  return ["wakeline dev", clusters, ...members.filter(dialsOut).map(({ name }) => `--dial-out ${name}`)].join(" ");
}

export function fleetEdit(running: Running, fleet: FleetFile): FleetEdit {
  const { names, dialOut = [] } = running;
  const earlier = new Map(running.members.map((member) => [member.name, member]));
  const obstacleOf = (member: Member): string | undefined => {
    if (!names.includes(member.name))
      return `the emulator has no cluster ${member.name} (it names them dev-1, dev-2 and so on)`;
    return dialsOut(member) === dialOut.includes(member.name)
      ? undefined
      : `whether ${member.name} dials out is fixed at the start`;
  };
  const restart = `stop the emulator and run \`${startCommand(running, fleet.members)}\`, which writes a new fleet file`;
  const members = fleet.members.flatMap((member) => (obstacleOf(member) ? (earlier.get(member.name) ?? []) : member));
  const isChanged = (member: Member): boolean => {
    const before = earlier.get(member.name);
    return !before || !isDeepStrictEqual(installedPart(before), installedPart(member));
  };
  return {
    members,
    changed: members.filter(isChanged),
    removed: running.members.filter(({ name }) => !members.some((member) => member.name === name)),
    warnings: [
      ...fleet.members.flatMap((member) => obstacleOf(member) ?? []).map((obstacle) => `${obstacle}: ${restart}`),
      ...(fleet.settings?.inboundWebhooks.length
        ? [
            "nothing listens for inboundWebhooks here: in place of one, run `wakeline refresh SOURCE -n NAMESPACE --cluster CLUSTER`",
          ]
        : []),
    ],
  };
}

/** Makes file paths absolute, so that the lists can be copied to another folder. Every such field ends in `File`. */
export function withAbsolutePaths(lists: JsonObject, folder: string): JsonObject {
  const absolute = (key: string, value: unknown): unknown =>
    key.endsWith("File") && typeof value === "string" ? resolve(folder, value) : value;
  return JSON.parse(JSON.stringify(lists, absolute));
}
