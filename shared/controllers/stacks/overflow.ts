import { gunzipSync, gzipSync } from "node:zlib";
import type { Live } from "../../core/objects/object.ts";
import { InputError } from "../../core/values/errors.ts";
import { type Json, parseJson, stringify } from "../../core/values/json.ts";
import { parse } from "../../core/values/validation.ts";
import { type Departed, type InventoryEntry, type StackStatus, stackStatusSchema } from "./status.ts";

// A Stack's inventory and departed list must fit in one etcd object. The excess is compressed into `status.overflow`.

export type Lists = { inventory: InventoryEntry[]; departed: Departed };
type Stored = Pick<StackStatus, "inventory" | "departed" | "overflow">;

/** etcd stores up to 1.5 MiB. The margin is for the conditions, `managedFields` and the engine's annotations. */
const OBJECT_LIMIT_BYTES = 1_450_000;
const UNPACKED_LIMIT_BYTES = 16 * 2 ** 20;

const listsSchema = stackStatusSchema.pick({ inventory: true, departed: true });

export function readLists({ inventory = [], departed = [], overflow }: Stored): Lists {
  if (!overflow) return { inventory, departed };
  const text = gunzipSync(Buffer.from(overflow, "base64"), { maxOutputLength: UNPACKED_LIMIT_BYTES }).toString();
  const rest = parse(listsSchema, parseJson(text), "status.overflow");
  return { inventory: [...inventory, ...(rest.inventory ?? [])], departed: [...departed, ...(rest.departed ?? [])] };
}

const sizeOf = (value: Json): number => Buffer.byteLength(stringify(value));

const packed = (lists: Lists): string => gzipSync(stringify(lists)).toString("base64");

/** The forms in which the lists can be stored, the plainest first. */
function* formsOf({ inventory, departed }: Lists): Generator<Stored> {
  yield { inventory, departed: departed.length > 0 ? departed : undefined, overflow: undefined };
  const split = (entries: InventoryEntry[], shown: number): Stored => {
    const rest = { inventory: entries.slice(shown), departed };
    const overflow = rest.inventory.length + departed.length > 0 ? packed(rest) : undefined;
    return { inventory: entries.slice(0, shown), departed: undefined, overflow };
  };
  yield split(inventory, inventory.length);
  // Drop the uids next. They do not compress, and are needed only to recognise an object that has lost its labels.
  const brief = inventory.map((entry) => (entry.run ? entry : { ...entry, uid: undefined }));
  for (const share of [1, 0.5, 0.25, 0]) yield split(brief, Math.floor(brief.length * share));
}

export function fitLists(lists: Lists, stack: Live): Stored {
  const room = OBJECT_LIMIT_BYTES - sizeOf({ ...stack, status: undefined });
  for (const form of formsOf(lists)) if (sizeOf(form) <= room) return form;
  throw new InputError(
    `the Stack and the names of its ${lists.inventory.length} objects pass the limit of 1.5 MiB for one object; split it, or move spec.sources[].objects to a ConfigMap`,
  );
}
