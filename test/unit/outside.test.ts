import { once } from "node:events";
import { createServer } from "node:http";
import { gzipSync } from "node:zlib";
import { expect, onTestFinished, test } from "vitest";
import { boundedRequest } from "../../shared/adapters/outside/http.ts";
import { isAtHost } from "../../shared/core/values/hosts.ts";
import { parseFleet } from "../../shared/engine/fleet-file/parse.ts";

async function serve(answer) {
  const seen = [];
  const server = createServer((request, response) => {
    seen.push(request.headers.authorization);
    answer(response, request);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const host = `127.0.0.1:${server.address().port}`;
  return { host, url: `http://${host}/?signature=hidden`, seen };
}
const redirecting = (location) => serve((response) => response.writeHead(307, { location }).end());
const ask = ({ url }, listed, more) =>
  boundedRequest({ url, hosts: listed.map(({ host }) => host), maxBytes: 100, ...more });

test("a redirect reaches only listed hosts, and the credential and the body stay with the first", async () => {
  const far = await serve((response) => response.end("content"));
  const near = await redirecting(far.url);
  await expect(ask(far, [near])).rejects.toThrow("is not among the hosts");
  await expect(ask(near, [near])).rejects.toThrow(`redirects to ${far.host}, which is not among`);
  await expect(ask(near, [near, far], { method: "POST", body: "x" })).rejects.toThrow("body is for");
  expect(far.seen).toEqual([]);
  const { body } = await ask(near, [near, far], { credentials: { authorization: "Bearer t" } });
  expect([String(body), near.seen.at(-1), far.seen]).toEqual(["content", "Bearer t", [undefined]]);
});

test("size, time and redirects are bounded, and no message quotes a query or a credential", async () => {
  const large = await serve((response) =>
    response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync("a".repeat(101))),
  );
  const [silent, circle] = [await serve((response) => response.write("a")), await redirecting("/")];
  await expect(ask(large, [large])).rejects.toThrow("longer than the limit of 100 bytes");
  await expect(ask(silent, [silent], { timeoutMs: 50 })).rejects.toThrow(/: no answer within 50 ms$/);
  await expect(ask(circle, [circle])).rejects.toThrow("more than the limit of 5 times");
  await expect(ask(large, [large], { credentials: { authorization: "a\nhidden" } })).rejects.toThrow(
    /^cannot reach [\d.:]+ the request failed$/,
  );
});

test("a read whose connection is dropped is sent again, and a write is not", async () => {
  const flaky = await serve((response) => (flaky.seen.length % 2 === 1 ? response.destroy() : response.end()));
  expect((await ask(flaky, [flaky])).status).toBe(200);
  await expect(ask(flaky, [flaky], { method: "POST" })).rejects.toThrow("cannot reach");
  expect(flaky.seen).toHaveLength(3);
});

test("a listed host stands for one port, and the lists of several fleet files are joined", () => {
  const allows = (url) => isAtHost(new URL(url), ["Registry.test", "git.test:443"]);
  expect(["https://registry.test/v2", "http://registry.test", "https://git.test"].filter(allows)).toHaveLength(3);
  expect(["https://registry.test:8443", "http://git.test", "ftp://registry.test"].filter(allows)).toEqual([]);
  const file = (text) => ({ path: "fleet.yaml", text });
  const files = [file("sourceHosts: [a.test]\nclusters: [{name: one}]"), file("sourceHosts: ['b.test:5000']")];
  expect(parseFleet(files, []).settings.sourceHosts).toEqual(["a.test", "b.test:5000"]);
  expect(() => parseFleet([file("sourceHosts: ['https://a.test']")], [])).toThrow("fleet.yaml:1: sourceHosts[0]");
});
