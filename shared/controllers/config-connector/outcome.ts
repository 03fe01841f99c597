import { InputError } from "../../core/values/errors.ts";
import type { Outcome } from "../../sdk/contract.ts";
import { failureOf, OutOfTime, PassFailure } from "../../sdk/failures.ts";
import { failureText } from "./names.ts";

const REASON = "UpdateFailed";

/** A failure that may pass with time, so the reconcile is retried. An `InputError` waits for an edit instead. */
export const notYet = (message: string): PassFailure => new PassFailure({ reason: REASON, message });

/** Runs a reconcile's work, and reports the result in the words of upstream's operator. */
export async function outcomeOf(work: () => Promise<void>): Promise<Outcome> {
  try {
    await work();
    const events: Outcome["events"] = [
      { type: "Normal", reason: "UpToDate", message: "ConfigConnector is up to date" },
    ];
    return { status: { healthy: true }, events };
  } catch (error) {
    if (error instanceof OutOfTime)
      return { unfinished: true, failure: { reason: "Unfinished", message: error.message } };
    const { message } = failureOf(error);
    return {
      failure: { reason: REASON, message, terminal: error instanceof InputError },
      events: [{ type: "Warning", reason: REASON, message: failureText(message) }],
    };
  }
}
