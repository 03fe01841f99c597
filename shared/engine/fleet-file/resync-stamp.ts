import { randomUUID } from "node:crypto";
import type { Clock } from "../../sdk/clock.ts";
import { LONGEST_FLEET_AGE_MS } from "./max-age.ts";

/**
 * The id that a forwarder puts on its messages after a request for a resync, which follows an edit of the fleet file. A
 * function that meets a new id reads the file again. Later messages need none, since every copy from before the request
 * has expired by then.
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
