import { mkdtemp, readdir, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { MissingBinaries } from "../../infra/local/binaries.ts";
import type { EmulatorOptions } from "../../infra/local/emulator.ts";
import { packagePath } from "../../infra/local/paths.ts";
import { modules } from "../../shared/controllers/index.ts";
import { describe } from "../../shared/core/objects/object.ts";
import { localMember } from "../../shared/engine/fleet-file/parse.ts";
import { render } from "../../shared/operations/render/render.ts";
import { readManifests } from "../support/files.ts";
import { paint, print, tell } from "../support/terminal.ts";
import { withEmulator } from "../support/with-emulator.ts";
import { brokerCellScene } from "./brokercell.ts";
import { checkoutScene } from "./checkout.ts";
import { shopScene } from "./shop.ts";
import { Stage } from "./stage.ts";

const SCENES = [brokerCellScene, shopScene, checkoutScene];

async function renderExamples(): Promise<void> {
  for (const name of (await readdir(packagePath("examples"))).filter((file) => file.endsWith(".yaml")).sort()) {
    const input = await readManifests([packagePath("examples", name)]);
    const given = new Set(input.map(({ object }) => describe(object)));
    const { objects } = await render(input, { modules, member: localMember("dev-1", modules), namespace: "default" });
    print(paint("bold", `wakeline render -f examples/${name}`));
    for (const object of objects) print(`  ${given.has(describe(object)) ? " " : "+"} ${describe(object)}`);
  }
}

export async function runDemo(options: Pick<EmulatorOptions, "pubsub" | "standalone">): Promise<void> {
  const dir = await mkdtemp(join(tmpdir(), "wakeline-demo-"));
  try {
    const ending = await withEmulator(
      { ...options, clusters: 3, dialOut: ["dev-3"], registryPort: 0, dir },
      async (emulator) => {
        const stage = new Stage(emulator);
        for (const scene of SCENES) await scene(stage);
      },
    );
    await rm(dir, { recursive: true, force: true });
    if (ending === "interrupted") process.exit(1);
    print("\nNext, try it yourself: npx wakeline dev --clusters 3");
  } catch (error) {
    // After any other failure, keep the folder, because the error message points to its logs.
    if (!(error instanceof MissingBinaries)) throw error;
    await rm(dir, { recursive: true, force: true });
    tell(`${error.message}\nShowing the examples offline instead.\n`);
    await renderExamples();
  }
}
