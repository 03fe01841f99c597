import { spawn } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { onTestFinished } from "vitest";
import { WAKELINE } from "./cli.ts";
import { eventually, TestCluster } from "./world.ts";

export function statOf(pid) {
  try {
    const [state, parent] = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1).split(" ");
    return state === "Z" ? undefined : { parent: Number(parent) };
  } catch {
    return undefined;
  }
}

export const childrenOf = (pid) =>
  readdirSync("/proc").filter((name) => /^\d+$/.test(name) && statOf(name)?.parent === pid);

export async function startDev(args, env = {}) {
  const dir = mkdtempSync(join(tmpdir(), "wakeline-dev-"));
  const dev = spawn(process.execPath, [WAKELINE, "dev", "--dir", dir, ...args], {
    env: { ...process.env, ...env },
    stdio: ["ignore", "pipe", "ignore"],
  });
  onTestFinished(() => {
    dev.kill("SIGKILL");
    rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
  });
  const lines = [];
  createInterface({ input: dev.stdout }).on("line", (line) => lines.push(line));
  await eventually("the ready line", () => lines[0]?.startsWith("ready"), 150_000);
  return { dev, dir, lines, k8s: new TestCluster("dev-1", join(dir, "kubeconfig")) };
}
