import * as z from "zod";
import type { Live } from "../../../core/objects/object.ts";
import { jsonAnnotation } from "../../../core/objects/records.ts";
import { type JsonObject, stringify } from "../../../core/values/json.ts";
import type { Cluster } from "../../../sdk/contract.ts";
import { type FleetSettings, fleetSettingsSchema } from "../../../sdk/fleet-settings.ts";
import { type Member, memberSchema } from "../../../sdk/member.ts";
import { annotate } from "../../../sdk/metadata-writes.ts";
import { ENTRY } from "./names.ts";

// A member uses the fleet file that `join` installed, except for these fields, which it takes from the hub's file.
// Otherwise every member would have to join again for a new label or a freeze.

export const entrySchema = z.object({
  revision: z.int(),
  windows: fleetSettingsSchema.shape.windows,
  member: z.object(memberSchema.pick({ labels: true, vars: true, timeZone: true, paused: true }).shape),
});
export type Entry = z.infer<typeof entrySchema>;

export function entryOf(member: Member, revision: number, settings: FleetSettings | undefined): Entry {
  const { labels, vars, timeZone, paused } = member;
  return { revision, windows: settings?.windows ?? [], member: { labels, vars, timeZone, paused } };
}

export const entryIn = (lease: Live): Entry | undefined => jsonAnnotation(entrySchema, lease, ENTRY);

/** Writes the entry to the member's Lease. An instance with an older fleet file does not overwrite a newer entry. */
export async function postEntry(hub: Cluster, lease: Live, entry: Entry, more: JsonObject = {}): Promise<void> {
  const isOlder = entry.revision < (entryIn(lease)?.revision ?? 0);
  await annotate(hub, lease, { ...(!isOlder && { [ENTRY]: stringify(entry) }), ...more });
}
