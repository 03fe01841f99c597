// Slows down a controller whose output changes on every reconcile. Each write would otherwise trigger another, for
// ever.

import * as z from "zod";
import { ownAnnotation, withoutStatus } from "../../core/objects/bookkeeping.ts";
import type { Live } from "../../core/objects/object.ts";
import { jsonAnnotation } from "../../core/objects/records.ts";
import { RECORD } from "../../core/objects/well-known.ts";
import { digest, type Json } from "../../core/values/json.ts";
import { shorten } from "../../core/values/text.ts";
import { after, backoffMs } from "../../core/values/time.ts";
import type { Cluster, Outcome } from "../contract.ts";
import { annotate } from "../metadata-writes.ts";

/** This many changes in a row are allowed, because work that goes step by step changes its output several times. */
const FREE_CHANGES = 10;
const FIRST_DELAY_MS = 4000;
const LONGEST_DELAY_MS = 10 * 60_000;

const recordSchema = z.object({
  cause: z.string(),
  output: z.string(),
  count: z.int().min(1),
  at: z.iso.datetime(),
  what: z.string(),
});
type ChurnRecord = z.infer<typeof recordSchema>;

/** Tracks churn: consecutive reconciles of one subject that each gave a new output. It is stored in an annotation. */
export class Churn {
  private readonly annotation: string;
  private readonly cause: string;
  /** Absent unless the last reconcile was churning. A change to the subject or to `inputs` resets it. */
  last: ChurnRecord | undefined;

  constructor(
    private readonly live: Live,
    controller: string,
    inputs: Json,
    private readonly now: Date,
  ) {
    this.annotation = ownAnnotation(`${RECORD}.churn`, controller);
    this.cause = digest([withoutStatus(live), inputs]);
    const stored = jsonAnnotation(recordSchema, live, this.annotation);
    const isCurrent = stored?.cause === this.cause && new Date(stored.at) < after(now, LONGEST_DELAY_MS);
    this.last = isCurrent ? stored : undefined;
  }

  /** Returns a failure once the churn has lasted too long. Nothing may be written before the returned `wakeAt`. */
  brake(): Required<Pick<Outcome, "failure" | "wakeAt">> | undefined {
    if (!this.last || this.last.count < FREE_CHANGES) return undefined;
    const { count, at, what } = this.last;
    const message = `the controller's output changes on every pass (${what}), so its writes are slowed down. It must not depend on chance, on the exact time, or on its own last output`;
    return {
      failure: { reason: "UnstableOutput", message, terminal: true },
      wakeAt: after(new Date(at), backoffMs(count - FREE_CHANGES, FIRST_DELAY_MS, LONGEST_DELAY_MS)),
    };
  }

  isHolding(): boolean {
    return (this.brake()?.wakeAt ?? this.now) > this.now;
  }

  noteChange(output: string, what: string | undefined): void {
    const { cause, last } = this;
    const words = shorten(what ?? last?.what ?? "", 256);
    this.last = { cause, output, count: (last?.count ?? 0) + 1, at: this.now.toISOString(), what: words };
  }

  end(): void {
    this.last = undefined;
  }

  /** Stores the record. If the reconcile has written to the subject, pass the updated object as `live`. */
  save(cluster: Cluster, live = this.live): Promise<Live> {
    return annotate(cluster, live, { [this.annotation]: this.last ? JSON.stringify(this.last) : null });
  }
}
