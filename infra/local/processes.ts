import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { createWriteStream } from "node:fs";
import { type AddressInfo, createServer, type Server } from "node:net";
import { createInterface } from "node:readline";

export type Launch = {
  name: string;
  command: string;
  args: string[];
  env?: NodeJS.ProcessEnv;
  logFile: string;
  onLine?: (line: string) => void;
};

const KEPT_LINES = 8;

/** A child process whose output goes to a log file. */
export class Child {
  private readonly process: ChildProcess;
  private readonly lastLines: string[] = [];
  private stopping = false;
  /**
   * Resolves when the process ends. Unless we stopped it, the value is an error that quotes its last lines of output.
   */
  readonly ended: Promise<Error | undefined>;

  constructor({ name, command, args, env, logFile, onLine }: Launch) {
    // Use a separate process group, so that Ctrl-C reaches only us and we can stop the children in order.
    this.process = spawn(command, args, {
      env,
      stdio: ["ignore", "pipe", "pipe"],
      detached: process.platform !== "win32",
    });
    const log = createWriteStream(logFile, { flags: "a" }).on("error", () => {});
    for (const input of [this.process.stdout, this.process.stderr]) {
      if (!input) continue;
      createInterface({ input }).on("line", (line) => {
        log.write(`${line}\n`);
        if (this.lastLines.push(line) > KEPT_LINES) this.lastLines.shift();
        onLine?.(line);
      });
    }
    this.ended = new Promise((resolve) => {
      this.process.on("error", (error) => this.lastLines.push(error.message));
      this.process.on("close", (code, signal) => {
        log.end();
        const words = `${name} ended (${signal ?? `exit ${code}`}); its log is ${logFile}\n${this.lastLines.join("\n")}`;
        resolve(this.stopping ? undefined : new Error(words));
      });
    });
  }

  get pid(): number | undefined {
    return this.process.pid;
  }

  signal(signal: NodeJS.Signals): void {
    this.process.kill(signal);
  }

  /** Kills the process. None has state worth a graceful shutdown, which takes an API server a minute. */
  async stop(): Promise<void> {
    this.stopping = true;
    this.process.kill("SIGKILL");
    await this.ended;
  }

  /** Waits for `work`, but rejects as soon as the process ends. */
  async until<T>(work: Promise<T>): Promise<T> {
    const failed = this.ended.then((error) => Promise.reject(error ?? new Error("stopped")));
    return Promise.race([work, failed]);
  }
}

/**
 * A shell script that reads lists of process ids, and kills the last list when its input closes. That happens whenever
 * this process dies, even by SIGKILL.
 */
const REAPER = 'while read -r line; do pids=$line; done; [ -z "$pids" ] || kill -9 $pids 2>/dev/null';

/** Starts children and makes sure that none outlives this process. */
export class Supervisor {
  private readonly children = new Set<Child>();
  private readonly reaper =
    process.platform === "win32"
      ? undefined
      : spawn("/bin/sh", ["-c", REAPER], { stdio: ["pipe", "ignore", "ignore"], detached: true });
  private stopped = false;

  start(launch: Launch): Child {
    if (this.stopped) throw new Error("the emulator is stopping");
    const child = new Child(launch);
    this.children.add(child);
    this.tellReaper();
    void child.ended.then(() => {
      this.children.delete(child);
      this.tellReaper();
    });
    return child;
  }

  async stop(): Promise<void> {
    if (this.stopped) return;
    this.stopped = true;
    await Promise.all([...this.children].map((child) => child.stop()));
    if (this.reaper?.exitCode !== null) return;
    this.reaper.stdin.end("\n");
    await once(this.reaper, "close");
  }

  private tellReaper(): void {
    if (this.reaper?.stdin.writable)
      this.reaper.stdin.write(`${[...this.children].flatMap(({ pid }) => pid ?? []).join(" ")}\n`);
  }
}

export const LOOPBACK = "127.0.0.1";

export async function listenOnLoopback(server: Server, port = 0): Promise<number> {
  await once(server.listen(port, LOOPBACK), "listening");
  return (server.address() as AddressInfo).port;
}

/** Below the ephemeral range, where an outgoing connection could take the port before its program binds it. */
const PORTS = { first: 10_000, count: 22_000 };

/** The ports already handed out. A port stays unbound until its program starts, so it would still test as free. */
const given = new Set<number>();

/** For programs that must be told their port, or must keep it over a restart. */
export async function freePort(): Promise<number> {
  for (let tries = 0; ; tries++) {
    const server = createServer();
    try {
      const port = await listenOnLoopback(server, PORTS.first + Math.floor(Math.random() * PORTS.count));
      await once(server.close(), "close");
      if (given.has(port)) continue;
      given.add(port);
      return port;
    } catch (error) {
      if (tries >= 20) throw error;
    }
  }
}
