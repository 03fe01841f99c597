import type { Key } from "../../core/objects/object.ts";
import type { Clock } from "../../sdk/clock.ts";
import type { Failure, Random } from "../../sdk/contract.ts";
import type { Member } from "../../sdk/member.ts";
import type { Module } from "../../sdk/module.ts";
import type { Outside } from "../../sdk/outside.ts";
import type { Renderer } from "../../sdk/renderer.ts";
import type { Binding } from "../catalog.ts";
import type { FleetFile } from "../fleet-file/parse.ts";
import type { Log } from "../log.ts";
import type { Write } from "../write/executor.ts";
import type { Store } from "../write/store.ts";

/** Everything that a reconcile depends on. The clusters are real in a function, and in memory in `render`. */
export type Environment = {
  /** All modules, whether or not they are enabled in a cluster. */
  modules: readonly Module[];
  fleet: FleetFile;
  connect: (member: Member) => Store;
  /** By default nothing outside the clusters can be reached. */
  outside?: Outside;
  /** By default no chart or overlay can be rendered. */
  renderer?: Renderer;
  now: () => Date;
  /** By default the system's timers. */
  after?: Clock["after"];
  random: Random;
  /** How long writes may go on, which must be well within the subscription's ack deadline. */
  budgetMs: number;
  /** Logs notifications and the attempts to send them. */
  log?: Log;
  /** Writes are only simulated, as in `render` and `diff`. */
  isRehearsal?: boolean;
};

export type Task = { member: Member; binding: Binding; key: Key; sender?: string };

export type Report = {
  outcome: "done" | "absent" | "paused" | "waiting" | "invalid" | "failed";
  writes: Write[];
  failure?: Failure;
  warnings?: string[];
};
