// Slows a controller whose output changes on every pass. Each of its writes would wake it again, for ever.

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

/** Work that goes step by step changes its output a few times in a row, and rightly so. */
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

/** A run of passes over one subject that each gave a new output, kept in an annotation of the subject. */
export class Churn {
  private readonly annotation: string;
  private readonly cause: string;
  /** Absent unless the last pass was part of such a run. A change of the subject or of `inputs` ends a run. */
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

  /** Set once the run is long enough to be a fault. Nothing is to be written before its `wakeAt`. */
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

  /** `live` is the subject as it now is, if the pass has written to it. */
  save(cluster: Cluster, live = this.live): Promise<Live> {
    return annotate(cluster, live, { [this.annotation]: this.last ? JSON.stringify(this.last) : null });
  }
}
