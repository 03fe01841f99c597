import type { Command } from "commander";
import { addBuild } from "./build/command.ts";
import { addDemo } from "./demo/command.ts";
import { addDeploy } from "./deploy/command.ts";
import { addDev } from "./dev/command.ts";
import { addDiff } from "./diff/command.ts";
import { addDoctor } from "./doctor/command.ts";
import { addExplain } from "./explain/command.ts";
import { addImport } from "./import/command.ts";
import { addInit } from "./init/command.ts";
import { addJoin } from "./join/command.ts";
import { addLeave } from "./leave/command.ts";
import { addManifests } from "./manifests/command.ts";
import { addMerge } from "./merge/command.ts";
import { addPackage } from "./package/command.ts";
import { addPush } from "./push/command.ts";
import { addRecommend } from "./recommend/command.ts";
import { addRefresh } from "./refresh/command.ts";
import { addRelease } from "./release/command.ts";
import { addRender } from "./render/command.ts";
import { addRestart } from "./restart/command.ts";
import { addRestarts } from "./restarts/command.ts";
import { addResync } from "./resync/command.ts";
import { addRollout } from "./rollout/command.ts";
import { addServe } from "./serve/command.ts";
import { addStatus } from "./status/command.ts";
import { addUi } from "./ui/command.ts";

/** The commands, grouped by the user's task. Each declares its flags, and imports its implementation only when run. */
export const commandGroups: Record<string, ((program: Command) => void)[]> = {
  "Laptop Commands:": [addDemo, addDev, addRender, addMerge],
  "Delivery Commands:": [addPush, addDiff, addDeploy, addRefresh, addPackage, addImport, addRollout, addRelease],
  "Workload Commands:": [addRestart, addRestarts, addRecommend],
  "On-call Commands:": [addStatus, addExplain, addUi, addDoctor, addResync],
  "Installation Commands:": [addJoin, addLeave, addManifests, addServe],
  "Controller-writing Commands:": [addInit, addBuild],
};
