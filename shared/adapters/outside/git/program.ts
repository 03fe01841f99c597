import { spawn } from "node:child_process";
import { devNull } from "node:os";
import { remoteFailure } from "../../../sdk/answers.ts";
import { OutsideError } from "../../../sdk/failures.ts";

/** git ended with an error. The message is what it printed. */
export class GitError extends Error {}

export type GitCall = {
  /** A bare repository. */
  folder: string;
  signal: AbortSignal;
  input?: string;
  mostBytes: number;
  /** The relay URL to use as `origin`. Without one, git may not use the network. */
  origin?: string;
};

const MESSAGE_LIMIT = 16 * 1024;

const SETTINGS = {
  "protocol.version": "2",
  "core.hooksPath": devNull,
  "core.bigFileThreshold": "8m",
  "fetch.unpackLimit": "1",
  "fetch.negotiationAlgorithm": "noop",
  "gc.auto": "0",
  "maintenance.auto": "false",
  "pack.threads": "1",
};

/**
 * Isolates git from the user's and the machine's settings. The relay's URL is a secret, so it is passed in the
 * environment and not on the command line.
 */
function environmentFor({ folder, origin }: GitCall): NodeJS.ProcessEnv {
  const settings = Object.entries({ ...SETTINGS, ...(origin && { "remote.origin.url": origin }) });
  return {
    PATH: process.env.PATH,
    SYSTEMROOT: process.env.SYSTEMROOT,
    HOME: folder,
    LC_ALL: "C",
    GIT_DIR: folder,
    GIT_CONFIG_NOSYSTEM: "1",
    GIT_TERMINAL_PROMPT: "0",
    GIT_NO_LAZY_FETCH: "1",
    GIT_ALLOW_PROTOCOL: origin ? new URL(origin).protocol.slice(0, -1) : "none",
    // Limit allocations, because a small delta can expand to an object of any size.
    GIT_ALLOC_LIMIT: "128m",
    GIT_CONFIG_COUNT: String(settings.length),
    ...Object.fromEntries(
      settings.flatMap(([key, value], index) => [
        [`GIT_CONFIG_KEY_${index}`, key],
        [`GIT_CONFIG_VALUE_${index}`, value],
      ]),
    ),
  };
}

/** Runs git and returns its output. It and its children are killed if `signal` aborts or the output is too large. */
export function runGit(args: string[], call: GitCall): Promise<Buffer> {
  const { folder, signal, input, mostBytes } = call;
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const hasGroup = process.platform !== "win32";
    const child = spawn("git", args, { cwd: folder, env: environmentFor(call), detached: hasGroup });
    const chunks: Buffer[] = [];
    let [length, said]: [number, string] = [0, ""];
    let cause: unknown;
    const stop = (why: unknown): void => {
      cause ??= why;
      if (child.pid && child.exitCode === null && child.signalCode === null)
        process.kill(hasGroup ? -child.pid : child.pid, "SIGKILL");
    };
    const onAbort = (): void => stop(signal.reason);
    signal.addEventListener("abort", onAbort);
    child.stdin.on("error", () => {}).end(input);
    child.stderr.on("data", (chunk) => {
      said = (said + chunk).slice(-MESSAGE_LIMIT);
    });
    child.stdout.on("data", (chunk: Buffer) => {
      length += chunk.length;
      if (length <= mostBytes) chunks.push(chunk);
      else stop(new OutsideError("TooLarge", `git ${args[0]} gives more than the limit of ${mostBytes} bytes`));
    });
    child.on("error", (error: NodeJS.ErrnoException) => {
      cause ??= remoteFailure(
        "FetchFailed",
        `the program git cannot be run (${error.code}), and a Git Source needs it`,
      );
    });
    child.on("close", (code) => {
      signal.removeEventListener("abort", onAbort);
      if (cause === undefined && code === 0) resolve(Buffer.concat(chunks));
      else reject(cause ?? new GitError(said));
    });
  });
}
