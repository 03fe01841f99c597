import { randomUUID } from "node:crypto";
import type { Clock } from "../../sdk/clock.ts";
import { LONGEST_FLEET_AGE_MS } from "./max-age.ts";

/**
 * The id that a forwarder adds to its messages after a resync request, which follows an edit of the fleet file. A
 * function that sees a new id rereads the file. The id is dropped after `LONGEST_FLEET_AGE_MS`, because by then every
 * copy cached before the request has expired.
 */
export class ResyncStamp {
  private id: string | undefined;
  private cancel: (() => void) | undefined;

  constructor(private readonly clock: Clock) {}

  renew(): void {
    this.cancel?.();
    this.id = randomUUID();
    this.cancel = this.clock.after(LONGEST_FLEET_AGE_MS, () => {
      this.id = undefined;
    });
  }

  current(): string | undefined {
    return this.id;
  }
}
