import { spawn } from "node:child_process";
import { once } from "node:events";
import { buffer } from "node:stream/consumers";

export type Ran = { ok: boolean; stdout: string; stderr: string };

/** Runs one of the user's programs, with no shell. `undefined` if it is not installed. */
export async function runProgram(name: string, args: string[], input = ""): Promise<Ran | undefined> {
  const child = spawn(name, args);
  // Ignore write errors, since a program need not read its input.
  child.stdin.on("error", () => {}).end(input);
  try {
    const [[code], stdout, stderr] = await Promise.all([
      once(child, "close"),
      buffer(child.stdout),
      buffer(child.stderr),
    ]);
    return { ok: code === 0, stdout: stdout.toString(), stderr: stderr.toString() };
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    throw error;
  }
}
