import { patched } from "../../core/objects/object.ts";
import { at, formatPath, isObject } from "../../core/values/json.ts";
import { check } from "../../core/values/validation.ts";
import type { Admit } from "../../sdk/contract.ts";
import { specSchema, statusSchema } from "./schema.ts";
import { readSettings } from "./settings.ts";
import { vpaErrors, vpaWarnings } from "./validation.ts";

/**
 * Validates an autoscaler, and reports all errors at once. If upstream's rules and the schema both object, upstream's
 * wins.
 */
export const admitVpa: Admit = async ({ object, oldObject }, { settings }) => {
  const broken = vpaErrors(object, oldObject, readSettings(settings).featureGates);
  const covered = new Set(broken.map(({ path }) => formatPath(path)));
  const malformed = [
    ...(check(specSchema, object.spec ?? undefined, ["spec"]).errors ?? []),
    // Only `wakeline render` sends a status with a new object.
    ...(oldObject ? [] : (check(statusSchema, object.status ?? {}, ["status"]).errors ?? [])),
  ];
  const errors = [...broken, ...malformed.filter(({ path }) => !covered.has(formatPath(path)))];
  if (errors.length > 0) return { errors };
  const defaulted = isObject(at(object, "spec", "updatePolicy"))
    ? undefined
    : patched(object, { spec: { updatePolicy: { updateMode: "Recreate" } } });
  return { object: defaulted, warnings: vpaWarnings(object) };
};
