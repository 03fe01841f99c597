import type { Command } from "commander";
import { addDemo } from "./demo.ts";
import { addDev } from "./dev.ts";
import { addDiff } from "./diff.ts";
import { addDoctor, addManifests, addResync, addStatus } from "./fleet.ts";
import { addMerge } from "./merge.ts";
import { addPackage } from "./package.ts";
import { addRelease } from "./release.ts";
import { addRender } from "./render.ts";
import { addRestart } from "./restart.ts";
import { addRollout } from "./rollout.ts";
import { addServe } from "./serve.ts";

/** Each declares its flags, and imports its work only when it runs. */
export const commands: ((program: Command) => void)[] = [
  addDemo,
  addDev,
  addRender,
  addDiff,
  addPackage,
  addMerge,
  addRestart,
  addRelease,
  addRollout,
  addManifests,
  addStatus,
  addDoctor,
  addResync,
  addServe,
];
