import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { modules } from "../../shared/controllers/index.ts";
import { kindsOf } from "../../shared/sdk/module.ts";

const sourcesIn = (folder) =>
  readdirSync(folder, { recursive: true })
    .filter((name) => name.endsWith(".ts"))
    .map((name) => [`${folder}/${name}`, readFileSync(`${folder}/${name}`, "utf8")]);

const namesKind = (text) =>
  kindsOf(modules).filter(({ resource }) => new RegExp(`\\b${resource.kind}s?\\b`).test(text));

test("the engine and the SDK name no module's kind", () => {
  const naming = (folder) =>
    sourcesIn(folder).flatMap(([path, text]) => namesKind(text).map(({ resource }) => `${path}: ${resource.kind}`));
  expect([...naming("shared/engine"), ...naming("shared/sdk")]).toEqual([]);
  expect(naming("shared/controllers")).toContain("shared/controllers/stacks/names.ts: Stack");
});
