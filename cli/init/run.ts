import { lstatSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { packagePath } from "../../infra/local/paths.ts";
import metadata from "../../package.json" with { type: "json" };
import { InputError } from "../../shared/core/values/errors.ts";
import { oneLine, print, tell } from "../support/terminal.ts";

const json = (value: object): string => `${JSON.stringify(value, null, 2)}\n`;

function packageOf(dir: string): object {
  const words = basename(resolve(dir))
    .toLowerCase()
    .match(/[a-z0-9]+/g)
    ?.join("-")
    .slice(0, 100);
  const tools = ["@types/node", "tsx", "typescript"] as const;
  return {
    // A package cannot depend on one of its own name.
    name: !words || words === metadata.name ? "controllers" : words,
    private: true,
    type: "module",
    scripts: { test: "tsx --test test/*.test.ts", typecheck: "tsc", dev: "wakeline dev", build: "wakeline build" },
    dependencies: { [metadata.name]: `^${metadata.version}` },
    devDependencies: Object.fromEntries(tools.map((name) => [name, metadata.devDependencies[name]])),
  };
}

const TSCONFIG = {
  compilerOptions: {
    target: "ES2023",
    lib: ["ES2023"],
    module: "NodeNext",
    types: ["node"],
    strict: true,
    allowImportingTsExtensions: true,
    skipLibCheck: true,
    noEmit: true,
  },
  include: ["wakeline.config.ts", "src", "test"],
};

function filesFor(dir: string): [path: string, text: string][] {
  const template = packagePath("examples/controller");
  const copied = readdirSync(template, { recursive: true, encoding: "utf8" }).filter((path) =>
    statSync(join(template, path)).isFile(),
  );
  return [
    ["package.json", json(packageOf(dir))],
    ["tsconfig.json", json(TSCONFIG)],
    [".gitignore", "node_modules/\ndist/\n.wakeline/\n"],
    ...copied.sort().map((path): [string, string] => [path, readFileSync(join(template, path), "utf8")]),
  ];
}

function refuseOverwrite(dir: string, paths: string[]): void {
  for (const folder of new Set([dir, ...paths.map(dirname)]))
    if (statSync(folder, { throwIfNoEntry: false })?.isDirectory() === false)
      throw new InputError(`${folder} is not a folder; nothing was written`);
  const taken = paths.filter((path) => lstatSync(path, { throwIfNoEntry: false }));
  if (taken.length > 0) throw new InputError(`${taken.join(", ")} would be overwritten; nothing was written`);
}

export function runInit(dir: string): void {
  const files = filesFor(dir).map(([path, text]) => [join(dir, path), text] as const);
  refuseOverwrite(
    dir,
    files.map(([path]) => path),
  );
  for (const [path, text] of files) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text, { flag: "wx" });
    print(oneLine(path));
  }
  tell("Next, in that folder: `npm install` the tarball of wakeline, then `npm test` and `npx wakeline dev`.");
}
