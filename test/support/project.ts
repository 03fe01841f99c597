import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect } from "vitest";
import { wakeline } from "./cli.ts";

/** The tutorial's files by path: each block of code that begins with its path. */
export function tutorialFiles() {
  const blocks = readFileSync("docs/guides/write-a-controller.md", "utf8").matchAll(/^```ts\n\/\/ (\S+)\n(.*?)^```/gms);
  return Object.fromEntries([...blocks].map(([, path, text]) => [path, text]));
}

/** A project from `wakeline init`, outside the checkout. */
export async function scaffold() {
  const home = mkdtempSync(join(tmpdir(), "wakeline-project-"));
  const dir = join(home, "my sites");
  expect(await wakeline(["init", dir])).toMatchObject({ code: 0 });
  return {
    home,
    dir,
    config: join(dir, "wakeline.config.ts"),
    read: (path) => readFileSync(join(dir, path), "utf8"),
    write(files) {
      for (const [path, text] of Object.entries(files)) writeFileSync(join(dir, path), text);
    },
    remove: () => rmSync(home, { recursive: true, force: true, maxRetries: 5 }),
  };
}
