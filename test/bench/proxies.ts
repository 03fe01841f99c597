import http from "node:http";
import https from "node:https";
import { connect, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { LOOPBACK, listenOnLoopback } from "../../infra/local/processes.ts";

/** Stands before an API server, notes each request, and adds `roundTripMs` to it. */
export async function startRecorder(cluster, roundTripMs) {
  const agent = new https.Agent({ keepAlive: true, ca: Buffer.from(cluster["certificate-authority-data"], "base64") });
  const requests = [];
  const travel = () => roundTripMs > 0 && sleep(roundTripMs / 2);
  const server = http.createServer({ noDelay: true, keepAliveTimeout: 0 }, async (incoming, outgoing) => {
    const { method, url: path, headers } = incoming;
    const request = { method, path: path.split("?")[0], began: performance.now() };
    requests.push(request);
    await travel();
    const upstream = https.request(cluster.server, { agent, method, path, headers }, async (response) => {
      await travel();
      request.ended = performance.now();
      outgoing.writeHead(response.statusCode, response.headers).flushHeaders();
      response.pipe(outgoing);
    });
    incoming.pipe(upstream.on("error", () => outgoing.destroy()));
    outgoing.on("close", () => outgoing.writableFinished || upstream.destroy());
  });
  return {
    url: `http://${LOOPBACK}:${await listenOnLoopback(server)}`,
    /** The requests that began within a span of `performance.now()`. */
    between: (from, to = Number.POSITIVE_INFINITY) => requests.filter(({ began }) => began >= from && began <= to),
    close() {
      server.close();
      server.closeAllConnections();
      agent.destroy();
    },
  };
}

export const isWrite = ({ method }) => method !== "GET";

/** The length of the longest chain of requests in which each began after the one before had been answered. */
export function sequentialRoundTrips(requests) {
  const endOf = ({ ended }) => ended ?? Number.MAX_VALUE;
  let [count, free] = [0, 0];
  for (const request of requests.toSorted((left, right) => endOf(left) - endOf(right))) {
    if (request.began >= free) [count, free] = [count + 1, endOf(request)];
  }
  return count;
}

/** Delays the bytes to and from a loopback port, for a caller that insists on the server's own certificate. */
export async function startDelay(url, roundTripMs) {
  const sockets = new Set();
  const server = createServer({ noDelay: true }, (client) => {
    const pair = [client, connect({ host: LOOPBACK, port: Number(new URL(url).port), noDelay: true })];
    for (const [from, to] of [pair, pair.toReversed()]) {
      sockets.add(from);
      from.on("data", (chunk) => setTimeout(() => to.write(chunk), roundTripMs / 2));
      from.on("error", () => {}).on("close", () => setTimeout(() => to.destroy(), roundTripMs / 2));
    }
  });
  return {
    url: `https://${LOOPBACK}:${await listenOnLoopback(server)}`,
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
