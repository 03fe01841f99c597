import { after } from "../../core/values/time.ts";

/** A pass whose reads took all of its time may still make this many writes, or it would never gain ground. */
const LEAST_WRITES = 32;

/** Even those stop here, well before a function is ended. */
const MOST_BUDGETS = 2.5;

/** The time that one pass has, over all of its attempts. */
export class Deadline {
  readonly at: Date;
  private readonly startedAt: Date;
  private writes = 0;

  constructor(
    private readonly now: () => Date,
    private readonly budgetMs: number,
  ) {
    this.startedAt = now();
    this.at = after(this.startedAt, budgetMs);
  }

  readonly used = (): number => (this.now().getTime() - this.startedAt.getTime()) / this.budgetMs;

  /** Counts a write, and says whether it comes too late. */
  readonly isOverdue = (): boolean => this.used() > (++this.writes > LEAST_WRITES ? 1 : MOST_BUDGETS);
}
