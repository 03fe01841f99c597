import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, request as send } from "node:http";
import { connect } from "node:net";
import { gzipSync } from "node:zlib";
import { packTar } from "modern-tar";
import { onTestFinished } from "vitest";
import { MemoryStore } from "../../shared/adapters/memory/memory-store.ts";
import { createOutside } from "../../shared/adapters/outside/outside.ts";
import { sources } from "../../shared/controllers/sources/module.ts";
import { resolve } from "../../shared/controllers/sources/resolve.ts";
import { filesOfBundle } from "../../shared/core/objects/bundle.ts";
import { keyOf } from "../../shared/core/objects/object.ts";
import { Allowance } from "../../shared/core/values/allowance.ts";
import { bindingsOf } from "../../shared/engine/catalog.ts";
import { localMember } from "../../shared/engine/fleet-file/parse.ts";
import { runPass } from "../../shared/engine/pass/pass.ts";
import { NO_FLEET_SETTINGS } from "../../shared/sdk/fleet-settings.ts";
import { declaredResources } from "../../shared/sdk/module.ts";
import { fetchSources, openSources } from "../../shared/sdk/sources.ts";
import { condition } from "./offline.ts";
import { ours } from "./workloads.ts";

/** A server on loopback for one test. Gives its `host:port`. */
export async function serve(handler) {
  const server = createServer(handler);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `127.0.0.1:${server.address().port}`;
}

/** A proxy for one test. It leads every name to loopback, and records each request with its login. */
export async function serveProxy() {
  const seen = [];
  const note = ({ method, url, headers }) =>
    seen.push([method, url, atob(headers["proxy-authorization"]?.slice(6) ?? "")].join(" ").trim());
  const server = createServer((request, response) => {
    note(request);
    const { port, pathname, search } = new URL(request.url);
    const options = {
      host: "127.0.0.1",
      port,
      path: pathname + search,
      method: request.method,
      headers: request.headers,
    };
    request.pipe(send(options, (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers))));
  }).on("connect", (request, socket) => {
    note(request);
    const far = connect(request.url.split(":")[1], "127.0.0.1", () =>
      socket.write("HTTP/1.1 200 OK\r\n\r\n", () => socket.pipe(far).pipe(socket)),
    );
    far.on("error", () => socket.end("HTTP/1.1 502 Bad Gateway\r\n\r\n"));
    socket.on("error", () => far.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, seen };
}

export async function archive(files) {
  const entries = Object.entries(files).map(([name, content]) =>
    content.type
      ? { header: { name, size: 0, ...content } }
      : { header: { name, size: Buffer.from(content).length }, body: Buffer.from(content) },
  );
  return gzipSync(await packTar(entries));
}

export const GOOGLE_TOKEN = "the-function's-token";

/** One Source in a cluster in memory, with the real network. */
export function sourceBench(sourceHosts, { namespace = "shop", ...more } = {}) {
  const settings = { ...NO_FLEET_SETTINGS, sourceHosts, ...more };
  const now = () => new Date();
  const store = new MemoryStore({ now, declared: declaredResources([sources]) });
  const member = localMember("local", [sources]);
  const environment = {
    modules: [sources],
    fleet: { revision: 0, members: [member], settings },
    // Each pass is on a new instance.
    get outside() {
      return { ...createOutside({}, () => settings), googleToken: async () => GOOGLE_TOKEN };
    },
    connect: () => store,
    now,
    random: randomBytes,
    budgetMs: 60_000,
  };
  return {
    secret(name, values) {
      const data = Object.entries(values).map(([key, value]) => [key, Buffer.from(value).toString("base64")]);
      store.seed({ apiVersion: "v1", kind: "Secret", metadata: { name, namespace }, data: Object.fromEntries(data) });
    },
    /** What the fetcher makes of a spec, before anything is chosen or stored. */
    async fetch(spec) {
      const { revision, files } = await resolve(spec, namespace, { ...environment, inputs: store });
      const found = await files();
      return { revision, files: found, paths: [...found.keys()].sort() };
    },
    /** Runs a pass with this spec. `names` are those of the objects that a Stack would then get. */
    async poll(spec) {
      const fresh = ours("Source", namespace, "shop", spec);
      const key = keyOf(store.seed({ ...((await store.get(keyOf(fresh))) ?? fresh), spec }));
      const { writes } = await runPass({ member, binding: bindingsOf([sources])[0], key }, environment);
      const live = await store.get(key);
      const fetched = await fetchSources(store, [{ source: { name: "shop" } }], { namespace }).catch(() => []);
      const isChart = fetched.some(({ bundle }) => filesOfBundle(bundle).some(({ path }) => path === "Chart.yaml"));
      const objects = isChart ? [] : openSources(fetched, new Allowance()).objects.map(({ object }) => object);
      const names = objects.map(({ metadata }) => metadata.name);
      const wakeAt = Date.parse(live.metadata.annotations?.["wakeline.dev/wake-at"]) || undefined;
      return { ...condition(live), ...live.status, isChart, objects, names, wakeAt, writes: writes.length };
    },
  };
}
