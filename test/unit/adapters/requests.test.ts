import { describe, expect, test, vi } from "vitest";
import { keyFor } from "../../../shared/core/objects/object.ts";
import { kinds } from "../../../shared/core/objects/resources.ts";
import { LAST_APPLIED } from "../../../shared/core/objects/well-known.ts";
import { Unreachable } from "../../../shared/sdk/failures.ts";
import { VirtualClock } from "../../../shared/simulation/virtual-clock.ts";
import {
  discoveryOf,
  failure,
  listOf,
  scriptedCluster,
  scriptedServer,
  stored,
  storeOver,
} from "../../support/api-server.ts";

const KEY = keyFor(kinds.ConfigMap, "a", "one");
const FOUND = [200, stored("one")];
const live = stored("one", { apiVersion: "v1", kind: "ConfigMap" });
const PATCH = { do: "patch", live, patch: { data: { k: "v" } }, manager: "test" };

const timerIn = (clock, delayMs) =>
  vi.waitUntil(() => [...clock.timers].some(({ at }) => at === clock.time + delayMs), { timeout: 10_000 });
const heard = (requests, count) => vi.waitUntil(() => requests.length === count, { timeout: 10_000 });

describe("a busy server", () => {
  const busy = (status, seconds) => [status, "Too many requests", { "retry-after": String(seconds) }];

  test.each([429, 503])("is asked again after the time that its %i names, and no sooner", async (status) => {
    const clock = new VirtualClock();
    const { store, requests } = await scriptedCluster((_, count) => (count === 1 ? busy(status, 3) : FOUND), { clock });
    const reading = store.get(KEY);
    await timerIn(clock, 3000);
    await clock.advance(2999);
    expect(requests).toHaveLength(1);
    await clock.advance(1);
    expect(await reading).toMatchObject({ metadata: { name: "one" } });
  });

  test("is not waited for past the request's time limit", async () => {
    const { store, requests } = await scriptedCluster(() => busy(429, 4), { timeoutMs: 5000 });
    await expect(store.get(KEY)).rejects.toMatchObject({ code: 429 });
    expect(requests).toHaveLength(1);
  });

  test("is asked four times at most", async () => {
    const { store, requests } = await scriptedCluster(() => busy(429, 0));
    await expect(store.get(KEY)).rejects.toMatchObject({ code: 429 });
    expect(requests).toHaveLength(4);
  });

  test("is not what a budget's refusal of an eviction means", async () => {
    const { store, requests } = await scriptedCluster(() => failure(429));
    const pod = stored("pod", { apiVersion: "v1", kind: "Pod" });
    expect(await store.send({ do: "evict", live: pod, manager: "test" })).toMatchObject({ ok: false, code: 429 });
    expect(requests).toHaveLength(1);
  });
});

describe("a connection", () => {
  test("is reused, unless it has been idle for so long that a NAT may have forgotten it", async () => {
    const clock = new VirtualClock();
    const { store, requests } = await scriptedCluster(() => FOUND, { clock });
    for (const idleMs of [0, 10_000, 55_000]) await clock.advance(idleMs).then(() => store.get(KEY));
    const [first, second, third] = requests.map(({ socket }) => socket);
    expect([second === first, third === first]).toEqual([true, false]);
  });

  test("that was dropped silently costs a read two seconds", async () => {
    const clock = new VirtualClock();
    const { store, requests } = await scriptedCluster((_, count) => (count === 2 ? undefined : FOUND), { clock });
    await store.get(KEY);
    const reading = store.get(KEY);
    await heard(requests, 2);
    await clock.advance(2000);
    expect(await reading).toMatchObject({ metadata: { name: "one" } });
    expect(requests[2].socket).not.toBe(requests[1].socket);
  });

  test("that is silent never gets a write twice, and ends in Unreachable", async () => {
    const clock = new VirtualClock();
    const { store, requests } = await scriptedCluster((_, count) => (count === 1 ? FOUND : undefined), { clock });
    await store.get(KEY);
    const writing = store.send(PATCH).catch((error) => error);
    await heard(requests, 2);
    await clock.advance(15_000);
    expect(await writing).toBeInstanceOf(Unreachable);
    expect(requests).toHaveLength(2);
  });

  test("that the server closed meanwhile is replaced", async () => {
    const { store } = await scriptedCluster(({ socket }, count) => (count === 2 ? void socket.destroy() : FOUND));
    await store.get(KEY);
    expect(await store.send(PATCH)).toMatchObject({ ok: true });
  });

  test("that breaks halfway through a reply is a failure, not a short answer", async () => {
    const { store } = await scriptedCluster(({ response, socket }) => {
      response.writeHead(200, { "content-length": 1000 }).write('{"items":[', () => socket.destroy());
    });
    await expect(store.list(kinds.ConfigMap)).rejects.toBeInstanceOf(Unreachable);
  });
});

test("a refused token is renewed once for all the requests that used it, and a second refusal is an error", async () => {
  let accepted = "Bearer 2";
  const { url } = await scriptedServer(({ headers }) => (headers.authorization === accepted ? FOUND : failure(401)));
  let issued = 0;
  const store = storeOver(async () => ({ server: url, tls: {}, authorization: `Bearer ${++issued}` }));
  await Promise.all([store.get(KEY), store.get(KEY), store.get(KEY)]);
  expect(issued).toBe(2);
  accepted = "none";
  await expect(store.get(KEY)).rejects.toThrow("does not accept our credentials");
});

describe("an object is absent", () => {
  test("when the API server says so", async () => {
    const { store, requests } = await scriptedCluster(() => failure(404, { name: "one" }));
    expect(await store.get(KEY)).toBeUndefined();
    expect(requests).toHaveLength(1);
  });

  test.each([
    ["an HTML 404", [404, "<html>Not Found</html>"]],
    ["a JSON 404", [404, { error: { code: 404, message: "membership not found" } }]],
    ["Go's stock 404 for every path", [404, "404 page not found\n"]],
    ["a sign-in page", [200, "<html>Sign in</html>"]],
    ["an empty object", [200, {}]],
  ])("never because a gateway answered with %s", async (_, reply) => {
    const { store } = await scriptedCluster(() => reply);
    await expect(store.get(KEY)).rejects.toThrow();
    await expect(store.list(kinds.ConfigMap)).rejects.toThrow();
    await expect(store.list({ group: "example.com", kind: "Widget" })).rejects.toThrow();
  });

  test("never because a gateway answered a delete with 404", async () => {
    const { store } = await scriptedCluster(() => [404, "<html>Not Found</html>"]);
    expect(await store.send({ do: "delete", live, manager: "test" })).toMatchObject({ ok: false, code: 502 });
  });
});

describe("a kind", () => {
  const WIDGET = { group: "example.com", version: "v1alpha1", kind: "Widget", plural: "widgets", namespaced: true };
  const widget = stored("one", { apiVersion: "example.com/v1", kind: "Widget" });
  const serving =
    (versions) =>
    ({ path }) => {
      const served = versions.some((version) => path.startsWith(`/apis/example.com/${version}/`));
      if (served) return path.endsWith("/one") ? [200, widget] : listOf([widget]);
      return discoveryOf(WIDGET, versions, path) ?? [404, "404 page not found\n"];
    };

  test("is read at a version that is served, which is then remembered", async () => {
    const { store, requests } = await scriptedCluster(serving(["v1"]), {}, [WIDGET]);
    expect(await store.list(WIDGET)).toEqual([widget]);
    const before = requests.length;
    expect(await store.get({ ...WIDGET, namespace: "a", name: "one" })).toEqual(widget);
    expect(requests).toHaveLength(before + 1);
  });

  test("has no objects if it is served at no version", async () => {
    const { store } = await scriptedCluster(serving([]), {}, [WIDGET]);
    expect(await store.list(WIDGET)).toEqual([]);
    expect(await store.get({ ...WIDGET, namespace: "a", name: "one" })).toBeUndefined();
  });

  test("that goes away between two pages does not leave half a list", async () => {
    const answer = (request, count) => (count === 1 ? listOf([widget], { continue: "more" }) : serving([])(request));
    const { store } = await scriptedCluster(answer, {}, [WIDGET]);
    await expect(store.list(WIDGET)).rejects.toThrow("removed during the list");
  });
});

test("no read or write hands on a Secret's last-applied annotation, which holds its data", async () => {
  const secret = stored("one", { metadata: { annotations: { [LAST_APPLIED]: "hunter2", team: "a" } } });
  const { store } = await scriptedCluster(({ path }) => (path.endsWith("/one") ? [200, secret] : listOf([secret])));
  const results = [
    await store.get(keyFor(kinds.Secret, "a", "one"), { metadataOnly: true }),
    ...(await store.list({ ...kinds.Secret, metadataOnly: true })),
    (await store.send({ ...PATCH, live: { ...live, kind: "Secret" } })).live,
  ];
  expect(results.map(({ metadata }) => metadata.annotations)).toEqual([{ team: "a" }, { team: "a" }, { team: "a" }]);
});

describe("acting as an account", () => {
  const ACCOUNT = "system:serviceaccount:a:deployer";
  const reviewing = (review) => (request) => (request.path.endsWith("/selfsubjectreviews") ? review(request) : FOUND);
  const seenAs = (username) => [201, { status: { userInfo: { username } } }];

  test("is confirmed by the API server once, for many requests", async () => {
    const { store, requests } = await scriptedCluster(reviewing(({ headers }) => seenAs(headers["impersonate-user"])));
    await Promise.all([store.actingAs(ACCOUNT).get(KEY), store.actingAs(ACCOUNT).send(PATCH)]);
    expect(requests.map(({ headers }) => headers["impersonate-user"])).toEqual([ACCOUNT, ACCOUNT, ACCOUNT]);
  });

  test.each([
    ["drops the header", seenAs("functions"), "takes us for functions"],
    ["does not pass the question on", [404, "<html>Not Found</html>"], "does not say who we are"],
    ["answers with an empty object", [200, {}], "does not say who we are"],
  ])("is refused if a gateway %s", async (_, reply, words) => {
    const { store, requests } = await scriptedCluster(reviewing(() => reply));
    const account = store.actingAs(ACCOUNT);
    for (const act of [() => account.get(KEY), () => account.list(kinds.ConfigMap), () => account.send(PATCH)])
      await expect(act()).rejects.toThrow(words);
    expect(requests.filter(({ path }) => path.includes("configmaps"))).toEqual([]);
  });
});
