import { InputError, messageOf } from "../core/values/errors.ts";
import type { Failure, Written } from "./contract.ts";

/** Ends a reconcile for a reason that is not the subject's fault. A controller that catches it must rethrow it. */
export class Interrupt extends Error {}

/** An object changed after the reconcile read it. The engine reruns the reconcile with fresh reads. */
export class StaleRead extends Interrupt {}

/** The cluster cannot be used. The message is nacked. */
export class Unreachable extends Interrupt {}

/** The cluster answered, and did not accept our credentials. */
export class Unauthorized extends Unreachable {}

/** The reconcile reached its deadline. The subject is requeued immediately. */
export class OutOfTime extends Interrupt {}

/** The API server answered with an error. */
export class ApiError extends Error {
  constructor(
    readonly code: number,
    message: string,
  ) {
    super(message);
  }
}

/** Thrown by a controller to end the reconcile and report this failure in the subject's status. */
export class PassFailure extends Error {
  constructor(readonly failure: Failure) {
    super(failure.message);
  }
}

/** A service outside the clusters gave no answer. The message names the host, and quotes no path, query or credential. */
export class OutsideError extends PassFailure {
  constructor(reason: "HostNotAllowed" | "HostUnreachable" | "TooLarge" | "NoIdentity", message: string) {
    super({ reason, message, stalled: reason === "HostNotAllowed" || reason === "TooLarge" });
  }
}

/** Converts an error to a failure. An `Interrupt` is rethrown. */
export function failureOf(error: unknown): Failure {
  if (error instanceof Interrupt) throw error;
  if (error instanceof PassFailure) return error.failure;
  const message = messageOf(error);
  if (error instanceof InputError) return { reason: "InvalidInput", message, terminal: true };
  return { reason: error instanceof ApiError && error.code === 403 ? "Forbidden" : "InternalError", message };
}

/** Throws a `PassFailure` if the write was refused, and otherwise returns its result. */
export function accepted(written: Written): Exclude<Written, { result: "refused" }> {
  if (written.result === "refused") throw new PassFailure({ reason: "WriteRefused", message: written.message });
  return written;
}

export const MOST_CONFLICTS = 5;

/** Reruns `work` when it throws `StaleRead`. For code that reads and then writes outside a reconcile. */
export async function rerunIfStale<T>(work: () => Promise<T>, mostConflicts = MOST_CONFLICTS): Promise<T> {
  for (let conflicts = 1; ; conflicts++) {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof StaleRead) || conflicts > mostConflicts) throw error;
    }
  }
}

/**
 * Classifies an error from a cluster for display. "Refused" is kept apart from "Unreachable" because the fix differs:
 * the cluster answered, but rejected our credentials or rights.
 */
export function wordForTrouble(error: unknown): "Refused" | "Unreachable" | "Failed" {
  if (error instanceof Unauthorized || (error instanceof ApiError && error.code === 403)) return "Refused";
  return error instanceof Unreachable ? "Unreachable" : "Failed";
}

/** Resolves to `undefined` if the read is forbidden (403). */
export function unlessForbidden<T>(read: Promise<T>): Promise<T | undefined> {
  return read.catch((error) => {
    if (error instanceof ApiError && error.code === 403) return undefined;
    throw error;
  });
}
