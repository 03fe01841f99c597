import { execFile } from "node:child_process";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { pathFrom, type Tree } from "../../core/render/tree.ts";
import { InputError } from "../../core/values/errors.ts";
import { PassFailure } from "../../sdk/failures.ts";
import { RENDER_LIMITS, stoppedAt } from "../../sdk/renderer.ts";

// Runs a program on files that are not trusted: in a folder of its own, with no environment, and within limits.

/** The wall-clock timeout is only a backstop. The CPU limit decides, since it does not depend on the machine's load. */
const PATIENCE_MS = 3 * RENDER_LIMITS.cpuSeconds * 1000;

const { cpuSeconds, memoryBytes, outputBytes } = RENDER_LIMITS;

/**
 * Sets the limits. It limits data, not address space, because Go reserves far more than it uses. The program and its
 * arguments are passed as `"$@"`, so the shell never interprets them.
 */
const LIMITING_SCRIPT = `ulimit -c 0; ulimit -t ${cpuSeconds}; ulimit -d ${memoryBytes / 1024}; unset PWD; exec "$@"`;

export async function inFolderOf<T>(files: Tree, use: (folder: string) => Promise<T>): Promise<T> {
  const folder = await mkdtemp(join(tmpdir(), "wakeline-render-"));
  try {
    for (const [path, bytes] of files) {
      if (pathFrom("", path) !== path || path.includes("\\")) throw new InputError(`${path} is no plain relative path`);
      await mkdir(dirname(join(folder, path)), { recursive: true });
      await writeFile(join(folder, path), bytes);
    }
    return await use(folder);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

export function runConfined(
  program: string,
  args: string[],
  cwd: string,
): Promise<{ output?: string; error?: string }> {
  const [command = "", ...rest] =
    process.platform === "linux" ? ["/bin/sh", "-c", LIMITING_SCRIPT, "sh", program, ...args] : [program, ...args];
  const options = { cwd, env: {}, maxBuffer: outputBytes, timeout: PATIENCE_MS, killSignal: "SIGKILL" } as const;
  return new Promise((resolve, reject) => {
    execFile(command, rest, options, (fault, output, stderr) => {
      const stopped = (limit: string): void => resolve({ error: stoppedAt(limit) });
      if (!fault) resolve({ output });
      else if (fault.code === "ERR_CHILD_PROCESS_STDIO_MAXBUFFER") stopped(`${outputBytes / 2 ** 20} MiB of output`);
      else if (/^(fatal error|runtime(\/cgo)?): .*(memory|stack|thread)/m.test(stderr))
        stopped(`${memoryBytes / 2 ** 20} MiB of memory`);
      else if (fault.killed)
        reject(new PassFailure({ reason: "RenderUnavailable", message: `no result within ${PATIENCE_MS / 1000} s` }));
      else if (fault.signal === "SIGKILL" || fault.signal === "SIGXCPU") stopped(`${cpuSeconds} s of processor time`);
      else resolve({ error: stderr.replaceAll(`${cwd}/`, "") || fault.message });
    }).stdin?.end();
  });
}
