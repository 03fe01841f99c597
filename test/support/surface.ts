import { readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import ts from "typescript";
import { parseYaml } from "../../shared/core/values/yaml.ts";
import { wakeline } from "./cli.ts";

// What programs can use of the package, read from the outside. Each function gives one line for each thing.

const readAll = (folder, suffix) =>
  readdirSync(folder, { recursive: true })
    .filter((name) => name.endsWith(suffix) && !name.startsWith("."))
    .map((name) => readFileSync(join(folder, name), "utf8"));

/** The entries under a heading of the help, each as its term and its description. */
function helpEntries(help, heading) {
  const sections = help.matchAll(new RegExp(`^(?:\\S+ )?${heading}:\\n(.*?)(\\n\\n|$(?!\\n))`, "gms"));
  const section = [...sections].map(([, entries]) => entries).join("\n");
  const entries = section.split(/\n(?= {2}\S)/).filter(Boolean);
  return entries.map((entry) => entry.trim().split(/\s{2,}/)).map(([term, ...words]) => [term, words.join(" ")]);
}

export async function commands(path = []) {
  const { stdout: help } = await wakeline([...path, "--help"]);
  const command = ["wakeline", ...path].join(" ");
  // An argument counts by its position, since no caller writes its name.
  const positions = (/^Usage: .*/.exec(help)[0].match(/<.*?>|\[.*?\]/g) ?? [])
    .filter((word) => word !== "[options]" && word !== "[command]")
    .map((word, index) => `${command} argument ${index + 1}${word.includes("...") ? " and more" : ""}`);
  const flags = helpEntries(help, "Options").flatMap(([term, description]) => {
    const names = term.match(/(?<=^| )-[\w-]+/g);
    const choices = /choices: ((?:"[^"]*",? ?)+)/.exec(description)?.[1].match(/[^", ]+/g) ?? [];
    return [
      ...names.map((name) => `${command} ${name}${term.includes("<") ? " <value>" : ""}`),
      ...choices.map((choice) => `${command} ${names.at(-1)} ${choice}`),
    ];
  });
  const children = helpEntries(help, "Commands")
    .map(([term]) => /^[\w-]+/.exec(term)[0])
    .filter((name) => name !== "help");
  const below = await Promise.all(children.map((name) => commands([...path, name])));
  return [command, ...positions, ...flags, ...below.flat()];
}

const entryPoints = () =>
  Object.entries(JSON.parse(readFileSync("package.json", "utf8")).exports)
    .filter(([, files]) => files.types)
    .map(([path, files]) => ({ name: join("wakeline", path), ...files }));

export async function values() {
  const ofEntry = async ({ name, default: file }) =>
    Object.keys(await import(pathToFileURL(resolve(file)).href)).map((value) => `${name}: ${value}`);
  return (await Promise.all(entryPoints().map(ofEntry))).flat();
}

/** Declarations are built only for a package, so this asks the compiler about the sources that they come from. */
export function types() {
  const sourceOf = (entry) => entry.types.replace("dist/types/", "").replace(/\.d\.ts$/, ".ts");
  const { config } = ts.readConfigFile("tsconfig.json", ts.sys.readFile);
  const { options } = ts.convertCompilerOptionsFromJson(config.compilerOptions, ".");
  const program = ts.createProgram(entryPoints().map(sourceOf), options);
  const checker = program.getTypeChecker();
  return entryPoints().flatMap((entry) => {
    const module = checker.getSymbolAtLocation(program.getSourceFile(sourceOf(entry)));
    return checker.getExportsOfModule(module).flatMap((exported) => {
      const symbol = exported.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported;
      if (!(symbol.flags & ts.SymbolFlags.Type)) return [];
      const fields = checker
        .getPropertiesOfType(checker.getDeclaredTypeOfSymbol(symbol))
        .filter(
          ({ declarations = [] }) => !declarations.some((at) => program.isSourceFileDefaultLibrary(at.getSourceFile())),
        );
      const name = `${entry.name}: ${exported.name}`;
      return [name, ...fields.map((field) => `${name}.${field.name}`)];
    });
  });
}

/** The names in capitals that each bundle mentions. A setting that a bundle no longer names cannot be read by it. */
export function settings() {
  const bundles = ["cli", ...["admit", "forward", "reconcile", "restart"].map((name) => `functions/${name}`)];
  return bundles.flatMap((bundle) => {
    const code = readAll(join("dist", bundle), ".js").join("\n");
    return [...new Set(code.match(/\b[A-Z][A-Z0-9_]+\b/g))].map((name) => `${bundle}: ${name}`);
  });
}

function fieldsOf(schema, path) {
  const { properties = {}, items, additionalProperties: mapValues } = schema;
  return [
    path,
    ...(schema.enum ?? []).map((value) => `${path} = ${value}`),
    ...Object.entries(properties).flatMap(([name, field]) => fieldsOf(field, `${path}.${name}`)),
    ...(items ? fieldsOf(items, `${path}[]`) : []),
    ...(typeof mapValues === "object" ? fieldsOf(mapValues, `${path}.*`) : []),
  ];
}

export function resources() {
  const crds = readAll("infra/crds", ".yaml").flatMap((text) => parseYaml(text, "infra/crds"));
  return crds.flatMap(({ spec: { group, names, scope, versions } }) => [
    `${names.kind} is ${scope}`,
    ...[names.plural, ...(names.shortNames ?? [])].map((name) => `${names.kind} is named ${name}.${group}`),
    ...versions
      .filter(({ served }) => served)
      .flatMap(({ name, schema }) =>
        Object.entries(schema.openAPIV3Schema.properties)
          .filter(([part]) => part === "spec" || part === "status")
          .flatMap(([part, field]) => fieldsOf(field, `${names.kind}/${name} ${part}`)),
      ),
  ]);
}

/** Relies on the layout of `tofu fmt`, in which only a block's last line begins with a brace. */
export function terraform() {
  const code = readAll("infra/terraform", ".tf").join("\n");
  return [...code.matchAll(/^(variable|output) "(\w+)" \{\n(.*?)^\}/gms)].flatMap(([, block, name, body]) => {
    const type = /^ {2}type += .*\{\n((?: {4}.*\n)+)/m.exec(body)?.[1] ?? "";
    const attributes = [...type.matchAll(/^ {4}(\w+) += (optional)?/gm)].flatMap(([, attribute, optional]) => [
      `${name}.${attribute}`,
      ...(optional ? [`${name}.${attribute} may be left out`] : []),
    ]);
    const optional = /^ {2}default +=/m.test(body) ? [`${name} may be left out`] : [];
    return [name, ...optional, ...attributes].map((line) => `${block} ${line}`);
  });
}
