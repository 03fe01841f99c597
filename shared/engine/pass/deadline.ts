import { after } from "../../core/values/time.ts";
import { CONCURRENT_WRITES } from "../../sdk/parallel.ts";

/**
 * A reconcile may make its first batch of writes even after its deadline, or slow reads could prevent all progress.
 * Those too stop at this multiple of the time budget, well before the function times out.
 */
const MOST_BUDGETS = 2.5;

/** The time budget of one reconcile, shared by all its attempts. */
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
  readonly isOverdue = (): boolean => this.used() > (++this.writes > CONCURRENT_WRITES ? 1 : MOST_BUDGETS);
}
