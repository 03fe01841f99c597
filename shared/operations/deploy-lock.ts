import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { HOLD_UNTIL, holdEnd } from "../controllers/fleet/names.ts";
import { annotationOf, describe, type Key, type Labels, type Live } from "../core/objects/object.ts";
import { InputError } from "../core/values/errors.ts";
import { compareText, type JsonObject } from "../core/values/json.ts";
import { after } from "../core/values/time.ts";
import type { Cluster } from "../sdk/contract.ts";
import { rerunIfStale } from "../sdk/failures.ts";
import { annotate } from "../sdk/metadata-writes.ts";
import { inParallel } from "../sdk/parallel.ts";
import { existing } from "./refresh.ts";

// A lock that lets only one deploy at a time change a rollout's inputs. The lock also puts the rollout on hold, so that
// it makes no revision from a half-applied change.

/** The lock annotation, `<expiry> <deploy id>`. It outlasts the hold, until the deploy knows which revision it made. */
const DEPLOYING = "wakeline.dev/deploying";

/** The lock expires after this long, so that the rollouts resume if the command is killed. */
const LOCK_MS = 240_000;

export class DeployLock {
  private readonly id = randomUUID();
  private readonly held: Key[] = [];

  constructor(
    private readonly cluster: Cluster,
    private readonly onWait: (rollout: Live) => void,
  ) {}

  /** The annotations that lock and hold a rollout. A new rollout must be created with them. */
  annotations(): Labels {
    const until = after(new Date(), LOCK_MS).toISOString();
    return { [HOLD_UNTIL]: until, [DEPLOYING]: `${until} ${this.id}` };
  }

  /**
   * Locks the rollouts in order of name, so that two deploys cannot deadlock. `create` must create a missing rollout
   * with `annotations()`.
   */
  async acquire(rollouts: Key[], create: (key: Key) => Promise<void>): Promise<void> {
    for (const key of rollouts.toSorted((left, right) => compareText(left.name, right.name))) {
      for (let hasTold = false; !(await rerunIfStale(() => this.take(key, create), 20)); hasTold = true) {
        if (!hasTold) this.onWait(await existing(this.cluster, key));
        await sleep(200);
        await this.renew();
      }
      this.held.push(key);
    }
  }

  /** Throws if the lock has run out and another deploy has taken it. */
  async renew(): Promise<void> {
    await this.change(this.held, (live) => {
      if (!this.has(live))
        throw new InputError(`${describe(live)}: another deploy has taken over, since this one took too long`);
      return holdEnd(annotationOf(live, HOLD_UNTIL), after(new Date(), LOCK_MS - 30_000)) ? {} : this.annotations();
    });
  }

  release(): Promise<void> {
    return this.change(this.held, (live) => (this.has(live) ? { [HOLD_UNTIL]: null, [DEPLOYING]: null } : {}));
  }

  private has(rollout: Live): boolean {
    return annotationOf(rollout, DEPLOYING)?.endsWith(` ${this.id}`) ?? false;
  }

  private async take(key: Key, create: (key: Key) => Promise<void>): Promise<boolean> {
    const live = await this.cluster.get(key);
    if (live && holdEnd(annotationOf(live, DEPLOYING)?.split(" ")[0], new Date())) return false;
    if (!live) await create(key);
    else if (!this.has(await annotate(this.cluster, live, this.annotations())))
      throw new InputError(`${describe(live)} is paused`);
    return true;
  }

  private async change(keys: Key[], annotationsFor: (live: Live) => JsonObject): Promise<void> {
    await inParallel(keys, (key) =>
      rerunIfStale(async () => {
        const live = await this.cluster.get(key);
        return live && annotate(this.cluster, live, annotationsFor(live));
      }, 20),
    );
  }
}
