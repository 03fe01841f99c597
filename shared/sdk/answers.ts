import { PassFailure } from "./failures.ts";
import type { OutsideResponse } from "./outside.ts";

/** A failure of an outside service. It is retried, because a fix at that service may not trigger a reconcile. */
export const remoteFailure = (reason: string, message: string): PassFailure => new PassFailure({ reason, message });

/** The host has asked not to be called for a while. */
export class Throttled extends PassFailure {
  constructor(
    message: string,
    readonly retryAfterMs: number,
  ) {
    super({ reason: "FetchFailed", message });
  }
}

/** The host's own explanation as a suffix for an error message, or "" if it gave none. */
export const hostsReason = ({ words }: Pick<OutsideResponse, "words">): string => (words ? `: ${words}` : "");

/** Returns a 2xx response, and throws the matching failure for any other. `what` names what was requested. */
export function succeeded(response: OutsideResponse, what: string): OutsideResponse {
  const { status, retryAfterMs } = response;
  if (status >= 200 && status < 300) return response;
  const [{ host }, reason] = [new URL(response.url), hostsReason(response)];
  const answer = `${host} answers with status ${status} for ${what}${reason}`;
  if (retryAfterMs !== undefined) throw new Throttled(answer, retryAfterMs);
  if (status === 401 || status === 403)
    throw remoteFailure(
      "Unauthorized",
      `${host} refuses access to ${what} (status ${status}${reason}); check the credentials`,
    );
  if (status === 404) throw remoteFailure("NotFound", `${host} does not have ${what}${reason}`);
  throw remoteFailure("FetchFailed", answer);
}
