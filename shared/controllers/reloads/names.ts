import * as z from "zod";
import { derivedName } from "../../core/objects/names.ts";
import { type Key, keyFor, type Manifest } from "../../core/objects/object.ts";
import { jsonAnnotation } from "../../core/objects/records.ts";
import { kinds, namespacedResource, wakelineResource } from "../../core/objects/resources.ts";
import { SYSTEM_NAMESPACE } from "../../core/objects/well-known.ts";
import { ROLLING_KINDS } from "../../core/objects/workload.ts";
import { textAt } from "../../core/values/json.ts";

// Names that are stored in users' clusters: never rename one.

export const RELOAD = wakelineResource("Reload");

/** An annotation on a workload: `true`, or the names of ConfigMaps and Secrets. */
export const RELOAD_ON = "wakeline.dev/reload";

/**
 * A label on a Reload that waits for its turn to restart, or has it. The value, its ticket, is the time when it asked.
 */
export const TICKET = "wakeline.dev/reload-ticket";

/** The Lease that says which Reloads have their turn, in the annotation `TURNS`. */
export const QUEUE_KEY = keyFor(kinds.Lease, SYSTEM_NAMESPACE, "wakeline-reloads");
export const TURNS = "wakeline.dev/reload-turns";

/** The Secret that holds the key of all fingerprints in a cluster. */
export const FINGERPRINT_KEY = keyFor(kinds.Secret, SYSTEM_NAMESPACE, "wakeline-reload-key");

/** A label of a Restart: the Reload that made it. */
export const MADE_BY = "wakeline.dev/reload";
/** Annotations of such a Restart: the change that it is for, and the objects that changed. */
export const FOR_CHANGE = "wakeline.dev/reload-change";
export const CAUSES = "wakeline.dev/reload-causes";

export const reloadKeyOf = ({ kind, metadata }: Manifest): Key =>
  keyFor(RELOAD, metadata.namespace, derivedName(metadata.name ?? "", kind.toLowerCase()));

export function workloadKeyOf(reload: Manifest): Key | undefined {
  const type = ROLLING_KINDS.find(({ kind }) => kind === textAt(reload, "spec", "workload", "kind"));
  return type && keyFor(type, reload.metadata.namespace, textAt(reload, "spec", "workload", "name") ?? "");
}

export const ticketOf = (reload: Manifest): string | undefined => reload.metadata.labels?.[TICKET];

/** `isNew` is set on the turns that the last write granted, so that only those Reloads are woken. */
const turnsSchema = z.array(
  z.object({ namespace: z.string(), name: z.string(), ticket: z.string(), isNew: z.boolean().optional() }),
);

export type Turn = z.infer<typeof turnsSchema>[number];

export const turnsOf = (queue: Manifest): Turn[] => jsonAnnotation(turnsSchema, queue, TURNS) ?? [];

export const isTurnOf = ({ namespace, name, ticket }: Turn, reload: Manifest): boolean =>
  namespace === reload.metadata.namespace && name === reload.metadata.name && ticket === ticketOf(reload);

/** How many ConfigMaps and Secrets one workload may follow. */
export const MOST_INPUTS = 200;

export const CONTROLLER_REVISION = namespacedResource("apps/v1", "ControllerRevision");
