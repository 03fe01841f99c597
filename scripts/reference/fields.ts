import * as z from "zod";
import { modules } from "../../shared/controllers/index.ts";
import { entries, isObject, type JsonObject, listAt, objectAt, textAt } from "../../shared/core/values/json.ts";
import { fileSchema } from "../../shared/engine/fleet-file/parse.ts";
import { kindsOf } from "../../shared/sdk/module.ts";
import { code, contents, page, table } from "./markdown.ts";

const jsonSchema = (schema: z.ZodType): JsonObject =>
  JSON.parse(JSON.stringify(z.toJSONSchema(schema, { io: "input", unrepresentable: "any" })));

function typeOf(schema: JsonObject): string {
  const choices = [...listAt(schema, "anyOf"), ...listAt(schema, "oneOf")].filter(isObject);
  if (choices.length > 0) return [...new Set(choices.map(typeOf))].join(" or ");
  if (schema.enum) return listAt(schema, "enum").map(String).map(code).join(", ");
  if (schema.type === "array") return `list of ${typeOf(objectAt(schema, "items"))}`;
  if (schema.type === "object") return schema.properties ? "object" : "map";
  return [schema.type ?? "any"].flat().join(" or ");
}

function defaultOf({ default: value }: JsonObject): string {
  const text = typeof value === "string" ? value : JSON.stringify(value);
  return value === undefined || ["[]", "{}"].includes(text) ? "" : `Default ${code(text)}.`;
}

/** Lists the fields of schemas. An object whose fields have been listed already is only named. */
class FieldTables {
  private readonly listed = new Map<string, string>();

  of(schema: z.ZodType, owner: string, path = ""): string {
    return table(["Field", "Type", "Meaning"], this.rows(jsonSchema(schema), owner, path));
  }

  private rows(schema: JsonObject, owner: string, parent: string): string[][] {
    return entries(objectAt(schema, "properties")).flatMap(([name, value]) => {
      const field = objectAt(value);
      const path = parent ? `${parent}.${name}` : name;
      const [inner, innerPath] = field.items ? [objectAt(field, "items"), `${path}[]`] : [field, path];
      const shape = JSON.stringify(inner.properties);
      const earlier = shape && this.listed.get(shape);
      if (shape && !earlier) this.listed.set(shape, `${code(innerPath)} of ${owner}`);
      const meaning = [
        textAt(field, "description"),
        listAt(schema, "required").includes(name) && "Required.",
        defaultOf(field),
        earlier && `Its fields are as in ${earlier}.`,
      ];
      const row = [code(path), typeOf(field), meaning.filter(Boolean).join(" ")];
      return [row, ...(earlier ? [] : this.rows(inner, owner, innerPath))];
    });
  }
}

export async function fieldsPage(): Promise<string> {
  const tables = new FieldTables();
  const isOurs = ({ resource }: { resource: { group: string } }): number => Number(resource.group === "wakeline.dev");
  const kinds = kindsOf(modules).toSorted((one, other) => isOurs(other) - isOurs(one));
  const sections: string[] = [];
  for (const { resource, load } of kinds) {
    const { description, spec, status } = await load();
    const { kind, group, version } = resource;
    sections.push(`## ${kind}`, `${code(`${group}/${version}`)}. ${description}`);
    sections.push(tables.of(spec, kind, "spec"), tables.of(status, kind, "status"));
  }
  return page("Fields of the resources", contents(kinds.map(({ resource }) => resource.kind)), ...sections);
}

export function fleetFieldsPage(): string {
  const tables = new FieldTables();
  const lists = modules.flatMap(({ fleetLists = {} }) => Object.entries(fleetLists));
  const whole = fileSchema.extend(
    Object.fromEntries(
      lists.map(([key, item]) => [
        key,
        z
          .array(item)
          .optional()
          .describe(item.description ?? ""),
      ]),
    ),
  );
  return page(
    "Fields of the fleet file",
    "[The fleet file](fleet-file.md) has examples. A file that it names is relative to the fleet file or folder, and is read again every minute.",
    tables.of(whole, "the file"),
    "## Modules",
    `A cluster's \`modules\` may name ${modules.map(({ name }) => code(name)).join(", ")}. These have settings.`,
    ...modules.flatMap(({ name, settings }) => (settings ? [`### ${name}`, tables.of(settings, name)] : [])),
  );
}
