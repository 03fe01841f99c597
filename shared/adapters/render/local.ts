import { digestOfTree } from "../../core/render/tree.ts";
import { digest, type Json } from "../../core/values/json.ts";
import type { Renderer, RenderJob, RenderResult } from "../../sdk/renderer.ts";
import { runHelm, runKustomize } from "./programs.ts";

/** Gives the path of a program. */
export type FindProgram = (name: RenderJob["order"]["program"]) => Promise<string>;

/** How long a result is cached: enough for parallel waves to share it, and for a timed-out reconcile to find it. */
const SHARED_MS = 10 * 60_000;
const MOST_SHARED_BYTES = 64 * 2 ** 20;

/** Runs the programs as child processes, `width` at a time. A program's error is cached too, so a retry is free. */
export function localRenderer(find: FindProgram, width: number): Renderer {
  const shared = new Map<string, { result: Promise<RenderResult>; bytes: number }>();
  const waiting: (() => void)[] = [];
  let running = 0;

  async function run({ order, files }: RenderJob): Promise<RenderResult> {
    const program = await find(order.program);
    if (running < width) running++;
    else await new Promise<void>((turn) => waiting.push(turn));
    try {
      return await (order.program === "helm"
        ? runHelm(program, order, files)
        : runKustomize(program, order.path, files));
    } finally {
      const next = waiting.shift();
      if (next) next();
      else running--;
    }
  }

  function makeRoom(): void {
    let total = [...shared.values()].reduce((sum, { bytes }) => sum + bytes, 0);
    for (const [id, { bytes }] of shared) {
      if (total <= MOST_SHARED_BYTES) return;
      shared.delete(id);
      total -= bytes;
    }
  }

  return (job) => {
    const id = digest([job.owner, job.order as Json, digestOfTree(job.files)], 64);
    const known = shared.get(id);
    if (known) return known.result;
    const entry = { result: run(job), bytes: 0 };
    shared.set(id, entry);
    entry.result.then(
      ({ output = "", error = "" }) => {
        entry.bytes = output.length + error.length;
        makeRoom();
        setTimeout(() => shared.delete(id), SHARED_MS).unref();
      },
      () => shared.delete(id),
    );
    return entry.result;
  };
}
