/** Input that a person must correct. Its message names the place and the cause, and needs no stack trace. */
export class InputError extends Error {}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
