import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { listenOnLoopback } from "../../infra/local/processes.ts";
import { ApiStore } from "../../shared/adapters/kube/api-store.ts";
import { KubeHttp } from "../../shared/adapters/kube/http.ts";

/**
 * A loopback server for faults that a real API server cannot be made to show. `answer` gets each request, and returns
 * `[status, body, headers]`, or nothing if it answers through `request.response` or not at all.
 */
export async function scriptedServer(answer) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const { pathname: path, searchParams } = new URL(incoming.url, "http://server");
    const { method, headers, socket } = incoming;
    const request = { method, headers, socket, path, query: Object.fromEntries(searchParams), incoming, response };
    request.body = await text(incoming);
    requests.push(request);
    const reply = await answer(request, requests.length);
    if (!reply) return;
    const [status, body, replyHeaders] = reply;
    response.writeHead(status, replyHeaders).end(typeof body === "string" ? body : JSON.stringify(body));
  });
  const url = `http://127.0.0.1:${await listenOnLoopback(server)}`;
  onTestFinished(() => server.close().closeAllConnections());
  return { url, requests };
}

export function storeOver(credentials, options = {}, declared = []) {
  const http = new KubeHttp(credentials, options);
  onTestFinished(() => http.close());
  return ApiStore.over(http, declared);
}

/** A scripted server, and a store that talks to it. */
export async function scriptedCluster(answer, options, declared) {
  const { url, requests } = await scriptedServer(answer);
  return { requests, store: storeOver(async () => ({ server: url, tls: {} }), options, declared) };
}

export const failure = (code, details) => [code, { kind: "Status", code, message: `failed with ${code}`, details }];

export const stored = (name, fields = {}) => ({
  ...fields,
  metadata: { name, namespace: "a", uid: name, resourceVersion: "7", ...fields.metadata },
});

export const listOf = (items, metadata) => [200, { metadata: { resourceVersion: "7", ...metadata }, items }];

/** The discovery documents of a server that has one kind, at `versions`. `undefined` for any other path. */
export function discoveryOf({ group, kind, plural }, versions, path) {
  const groups = versions.length > 0 ? [{ name: group, versions: versions.map((version) => ({ version })) }] : [];
  if (path === "/apis") return [200, { groups }];
  const served = versions.some((version) => path === (group ? `/apis/${group}/${version}` : `/api/${version}`));
  return served ? [200, { resources: [{ name: plural, kind, namespaced: true }] }] : undefined;
}
