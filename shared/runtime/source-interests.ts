import { at, listAt, textAt } from "../core/json.ts";
import type { Live } from "../core/object.ts";
import { kinds } from "../core/resources.ts";
import { selectorSchema } from "../core/selector.ts";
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
