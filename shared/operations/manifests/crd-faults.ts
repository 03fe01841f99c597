import * as z from "zod";

const NOT_JSON: Record<string, string> = {
  date: "use z.iso.datetime()",
  bigint: "use z.int()",
  map: "use z.record()",
  set: "use z.array()",
  null: "use .optional(), since the API server drops a null",
  ...Object.fromEntries(
    ["symbol", "undefined", "void", "nan", "function", "promise", "file"].map((type) => [type, "JSON has none"]),
  ),
};

/** The schemas that a schema is made of, each with what it adds to a field's path. */
function partsOf({ _zod: { def } }: z.core.$ZodType): [string, z.core.$ZodType][] {
  const known = def as z.core.$ZodTypes["_zod"]["def"];
  switch (known.type) {
    case "object":
      return Object.entries({ ...known.shape, ...(known.catchall && { "*": known.catchall }) }).map(([name, field]) => [
        `.${name}`,
        field,
      ]);
    case "array":
      return [["[]", known.element]];
    case "tuple":
      return known.items.map((item, index) => [`[${index}]`, item]);
    case "record":
      return [[".*", known.valueType]];
    case "union":
      return known.options.map((option) => ["", option]);
    case "intersection":
      return [
        ["", known.left],
        ["", known.right],
      ];
    case "lazy":
      return [["", known.getter()]];
    case "pipe":
      return [["", known.in]];
    default:
      return "innerType" in known ? [["", known.innerType]] : [];
  }
}

/** A depth limit. A lazy schema may create a new instance at each level, so a cycle check alone would miss it. */
const MOST_LEVELS = 100;

/** Describes the first part of a schema that a CRD cannot express, as in `spec.when: …`. */
export function crdFault(schema: z.core.$ZodType, path: string, above: z.core.$ZodType[] = []): string | undefined {
  if (above.includes(schema) || above.length > MOST_LEVELS)
    return `${path}: a CRD cannot be recursive: use z.unknown() for the inner levels`;
  const { type } = schema._zod.def;
  if (NOT_JSON[type]) return `${path}: a CRD has no ${type}: ${NOT_JSON[type]}`;
  for (const [step, part] of partsOf(schema)) {
    const fault = crdFault(part, path + step, [...above, schema]);
    if (fault) return fault;
    if (type === "object" && part._zod.def.type === "nullable" && !z.safeParse(part, undefined).success)
      return `${path}${step}: a CRD has no null: ${NOT_JSON.null}`;
  }
  return undefined;
}
