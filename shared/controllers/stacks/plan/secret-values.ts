import { annotationOf, describe, isKind } from "../../../core/objects/object.ts";
import { kinds } from "../../../core/objects/resources.ts";
import { entries, objectAt, textAt } from "../../../core/values/json.ts";
import { firstFew, summarize } from "../../../core/values/text.ts";
import { intentOf } from "../../../sdk/applied.ts";
import type { Child } from "../../../sdk/children.ts";
import { PassFailure } from "../../../sdk/failures.ts";
import { OVERWRITE, SECRET_DIFFERS } from "../names.ts";

// Keeps an adoption from overwriting a Secret's values. A chart generates new passwords each time it is rendered, and
// the live Secret may hold the only copy of the one that a database expects.

const bytesOf = (base64: string): Buffer => Buffer.from(base64, "base64");

function changedKeys({ object, live, leave = [] }: Child): string[] {
  if (!live || !isKind(object, kinds.Secret) || annotationOf(object, OVERWRITE) === "true") return [];
  const isLeft = (key: string): boolean =>
    leave.some(([field, left = "*"]) => field === "data" && [key, "*"].includes(left));
  return entries(objectAt(intentOf(object), "data"))
    .filter(([key, value]) => {
      const present = textAt(live, "data", key);
      return present !== undefined && !isLeft(key) && !bytesOf(present).equals(bytesOf(String(value ?? "")));
    })
    .map(([key]) => key)
    .sort();
}

/** Throws if adopting these objects would change a Secret's value. `howToKeep` tells the user how to keep the value. */
export function checkSecretValues(adopted: readonly Child[], howToKeep: string): void {
  const changes = adopted.flatMap((child) => {
    const keys = changedKeys(child);
    return keys.length > 0 ? `${describe(child.object)} (${firstFew(keys, 10).join(", ")})` : [];
  });
  if (changes.length === 0) return;
  const choice = `To keep the live values, ${howToKeep}. To replace them, annotate the Secret in the source ${OVERWRITE}: "true"`;
  const message = `adopting would change values in ${summarize(changes)}. ${choice}`;
  throw new PassFailure({ reason: SECRET_DIFFERS, message, stalled: true });
}
