import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import * as z from "zod";
import { parseJson } from "../../shared/core/values/json.ts";
import { deferred } from "../../shared/sdk/parallel.ts";
import type { Child, Supervisor } from "./processes.ts";

const REVIVAL_MS = 2000;

const logEntrySchema = z.looseObject({ severity: z.string(), message: z.string() });
export type LogEntry = z.infer<typeof logEntrySchema>;

type Options = {
  logFolder: string;
  /** The environment that every process gets, beside its own. */
  sharedEnv: () => NodeJS.ProcessEnv;
  onLog: (entry: LogEntry, process: string) => void;
  /** Called when a process that died cannot be started again. */
  onCrash: (error: Error) => void;
};

type Program = { args: string[]; env: NodeJS.ProcessEnv; readyMessage: string };

/** The emulator's Node processes, by name. One that dies is started again, as Kubernetes and Cloud Run would do. */
export class NodeProcesses {
  private readonly programs = new Map<string, Program>();
  private readonly running = new Map<string, Child>();
  /** Resolves once every process that is being started again is up. */
  private revivals = Promise.resolve();
  private lastChange: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly supervisor: Supervisor,
    private readonly options: Options,
  ) {}

  /** Registers a process for `start`. It counts as started once it logs `readyMessage`. */
  add(name: string, args: string[], env: NodeJS.ProcessEnv, readyMessage: string): void {
    this.programs.set(name, { args, env, readyMessage });
  }

  remove(name: string): void {
    this.programs.delete(name);
  }

  names(): string[] {
    return [...this.programs.keys()];
  }

  get(name: string): Child | undefined {
    return this.running.get(name);
  }

  async start(name: string): Promise<void> {
    const { logFolder, sharedEnv, onLog } = this.options;
    const program = this.programs.get(name);
    if (!program) throw new Error(`the emulator has no process ${name}`);
    const ready = deferred();
    const child = this.supervisor.start({
      name,
      command: process.execPath,
      args: program.args,
      env: { ...sharedEnv(), ...program.env },
      logFile: join(logFolder, `${name}.log`),
      onLine(line) {
        const entry = logEntrySchema.safeParse(parseJson(line)).data ?? { severity: "ERROR", message: line };
        if (entry.message === program.readyMessage) ready.resolve();
        onLog(entry, name);
      },
    });
    await child.until(ready.promise);
    this.running.set(name, child);
    void child.ended.then((error) => error && this.revive(name, child, error));
  }

  /** Runs `work`, which stops and starts processes, once no other such work and no restart is under way. */
  inTurn<T>(work: () => Promise<T>): Promise<T> {
    const done = this.lastChange.then(() => this.revivals).then(work);
    this.lastChange = done.catch(() => {});
    return done;
  }

  private async revive(name: string, dead: Child, cause: Error): Promise<void> {
    const { onLog, onCrash } = this.options;
    onLog({ severity: "WARNING", message: "restarting", error: cause.message.split("\n")[0] }, name);
    await sleep(REVIVAL_MS, undefined, { ref: false });
    await this.lastChange;
    // A reload may have replaced or removed the process meanwhile.
    if (this.running.get(name) !== dead || !this.programs.has(name)) return;
    this.revivals = Promise.all([this.revivals, this.start(name).catch(onCrash)]).then(() => {});
  }
}
