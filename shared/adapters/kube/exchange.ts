import http, { type ClientRequest, type IncomingMessage, type RequestOptions } from "node:http";
import https from "node:https";
import type { Clock } from "../../sdk/clock.ts";
import type { Pool } from "./pool.ts";

/** A request was sent on a reused socket that the server had closed, typically while the function was frozen. */
export class StaleSocket extends Error {}

export type Exchange = {
  options: RequestOptions;
  body?: string;
  /** The longest wait for data. A request without a timeout is a watch, and gets its own connection. */
  timeoutMs?: number;
  /**
   * If a reused connection gives no answer for this long, the request is also sent on a new one, and the first answer
   * wins. A silently dropped connection cannot be told from a slow server.
   */
  resendAfterMs?: number;
};

/** Sends one request, and resolves when the head of its response arrives. */
export function exchange(pool: Pool, clock: Clock, request: Exchange): Promise<IncomingMessage> {
  const { options, body, timeoutMs, resendAfterMs } = request;
  const transport = pool.server.protocol === "http:" ? http : https;
  return new Promise((resolve, reject) => {
    const sent: ClientRequest[] = [];
    const timers: (() => void)[] = [];
    const finish = (winner?: ClientRequest): void => {
      for (const cancel of timers) cancel();
      for (const outgoing of sent.splice(0)) if (outgoing !== winner) outgoing.destroy();
    };
    const fail = (error: Error): void => {
      reject(error);
      finish();
    };
    const giveUp = (): void => {
      // Whatever broke this connection has probably broken the idle ones too.
      pool.dropIdle();
      fail(new Error(`no answer within ${timeoutMs} ms`));
    };
    const resend = (): void => {
      pool.dropIdle();
      send(pool.dedicated);
    };
    const send = (agent: http.Agent): ClientRequest => {
      const outgoing = transport.request(pool.server, { ...options, agent }, (response) => {
        finish(outgoing);
        if (timeoutMs) response.setTimeout(timeoutMs, () => response.destroy(new Error("the reply stopped halfway")));
        resolve(response);
      });
      sent.push(outgoing);
      outgoing.on("error", (error: NodeJS.ErrnoException) => {
        const wasClosed = outgoing.reusedSocket && (error.code === "ECONNRESET" || error.code === "EPIPE");
        fail(wasClosed ? new StaleSocket(error.message) : error);
      });
      return outgoing.end(body);
    };

    const first = send(timeoutMs ? pool.reusing() : pool.dedicated);
    // Handle abort and timeout here. If a proxy never answers, the request gets no socket, and Node reports neither.
    if (pool.proxied && options.signal) {
      const abort = (): void => fail(new Error("the request was cancelled"));
      options.signal.addEventListener("abort", abort);
      timers.push(() => options.signal?.removeEventListener("abort", abort));
    }
    if (!timeoutMs) return;
    if (pool.proxied) timers.push(clock.after(timeoutMs, giveUp));
    // Start the timers once there is a socket, so that waiting for a free connection does not count as a timeout.
    first.once("socket", () => {
      if (!sent.includes(first)) return;
      if (!pool.proxied) timers.push(clock.after(timeoutMs, giveUp));
      if (resendAfterMs && first.reusedSocket) timers.push(clock.after(resendAfterMs, resend));
    });
  });
}
