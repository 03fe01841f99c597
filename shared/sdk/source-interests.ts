import type { Live } from "../core/objects/object.ts";
import { kinds } from "../core/objects/resources.ts";
import { selectorSchema } from "../core/objects/selector.ts";
import { at, listAt, textAt } from "../core/values/json.ts";
import type { Interest } from "./module.ts";

/** The ConfigMaps and Secrets that a subject's `spec.sources` name. The spec may be invalid. */
export function sourceInterests(subject: Live): Interest[] {
  const { namespace } = subject.metadata;
  return listAt(subject, "spec", "sources").flatMap((source) =>
    Object.entries({ configMap: kinds.ConfigMap, secret: kinds.Secret }).flatMap(([field, { group, kind }]) => {
      const name = textAt(source, field, "name");
      const selector = selectorSchema.safeParse(at(source, field, "selector")).data;
      return name || selector ? [{ group, kind, namespace, name, selector }] : [];
    }),
  );
}
