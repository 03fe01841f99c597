// `npm run bench [-- --json] [-- --only ROW[,ROW]]`. docs/performance.md explains the rows. A miss is a result, not a failure.

import { execFile } from "node:child_process";
import { cpus, totalmem } from "node:os";
import { parseArgs, promisify } from "node:util";
import { Rig } from "./rig.ts";
import { admission, distantAdmission } from "./rows/admission.ts";
import { burst } from "./rows/burst.ts";
import { chart } from "./rows/chart.ts";
import { coldStart } from "./rows/cold-start.ts";
import { dialOut } from "./rows/dial-out.ts";
import { fleet } from "./rows/fleet.ts";
import { edits, idle, noChange } from "./rows/invocations.ts";
import { distantChange, largeStack } from "./rows/large-stack.ts";
import { distantLatency, latency, latencySteps } from "./rows/latency.ts";
import { manyRollouts } from "./rows/many-rollouts.ts";
import { largeObjects, memory } from "./rows/memory.ts";
import { orders } from "./rows/orders.ts";
import { push } from "./rows/push.ts";
import { restart } from "./rows/restart.ts";
import { standalone, standaloneMemory } from "./rows/standalone.ts";

/** Rows that fill the cluster come after those that time single requests. */
const ROWS_ON_RIG = {
  latency,
  "latency-steps": latencySteps,
  "latency-30ms": distantLatency,
  standalone,
  admission,
  "admission-30ms": distantAdmission,
  "cold-start": coldStart,
  edits,
  "no-change": noChange,
  "change-30ms": distantChange,
  "large-stack": largeStack,
  burst,
  idle,
  "large-objects": largeObjects,
  memory,
  "standalone-memory": standaloneMemory,
};

/** These start what they need, once the shared cluster is gone. */
const ROWS_ALONE = { chart, push, orders, "dial-out": dialOut, fleet, "many-rollouts": manyRollouts, restart };

const ROWS = { ...ROWS_ON_RIG, ...ROWS_ALONE };

function readOptions() {
  try {
    const { values } = parseArgs({ options: { json: { type: "boolean" }, only: { type: "string" } } });
    const wanted = values.only?.split(",") ?? Object.keys(ROWS);
    const unknown = wanted.find((name) => !Object.hasOwn(ROWS, name));
    if (unknown !== undefined) throw new Error(`no row ${unknown}; the rows are ${Object.keys(ROWS).join(", ")}`);
    return { json: values.json, names: Object.keys(ROWS).filter((name) => wanted.includes(name)) };
  } catch (error) {
    console.error(error.message);
    process.exit(2);
  }
}

const show = (value) =>
  typeof value === "number"
    ? String(Number(value.toFixed(2)))
    : Object.entries(value)
        .map(([name, figure]) =>
          typeof figure === "number" ? `${name}: ${show(figure)}` : `${name} (${show(figure)})`,
        )
        .join(", ");

const format = ({ row, figures, checks, tookSeconds }) =>
  [
    `${row} (${tookSeconds} s)`,
    ...Object.entries(figures).map(([name, value]) => `  ${name}  ${show(value)}`),
    ...checks.map(
      ({ what, value, target, met }) => `  ${met ? "met   " : "MISSED"}  ${what}: ${show(value)} (${target})`,
    ),
  ].join("\n");

const { json, names } = readOptions();
const machine = {
  cpu: cpus()[0]?.model,
  cores: cpus().length,
  memoryGib: Math.round(totalmem() / 2 ** 30),
  node: process.version,
};
const say = json ? console.error : console.log;
say(`${machine.cores} cores of ${machine.cpu}, ${machine.memoryGib} GiB, Node ${machine.node}`);

/** `restart` only counts, and mostly waits. So it runs in a process of its own, beside another row that only counts. */
async function restartApart() {
  const args = [...process.execArgv, import.meta.filename, "--only", "restart", "--json"];
  return JSON.parse((await promisify(execFile)(process.execPath, args)).stdout).rows[0];
}

const rows = [];
let restarted;
const rig = new Rig();
try {
  if (names.some((name) => name in ROWS_ON_RIG)) await rig.start();
  for (const row of names) {
    if (row in ROWS_ALONE) await rig.stop();
    const started = performance.now();
    if (row === "many-rollouts" && names.includes("restart")) restarted = restartApart();
    const result = await ((row === "restart" && restarted) || ROWS[row](rig));
    rows.push({ row, tookSeconds: Math.round((performance.now() - started) / 1000), ...result });
    say(format(rows.at(-1)));
  }
} finally {
  await rig.stop();
}
if (json) console.log(JSON.stringify({ machine, rows }, null, 2));
