import { request } from "node:http";
import { afterAll, expect, test } from "vitest";
import { Overviews } from "../../../cli/ui/overviews.ts";
import { serveUi } from "../../../cli/ui/server.ts";
import { emptyOverview } from "../../../shared/operations/overview/overview.ts";
import { tagOf } from "../../../shared/operations/overview/running-versions.ts";
import { ApiError, Unreachable } from "../../../shared/sdk/failures.ts";
import { VirtualClock } from "../../../shared/simulation/virtual-clock.ts";
import { reportedStack, watchedFleet } from "../../support/watched-fleet.ts";

const asked = [];
const { address, server } = await serveUi(async (...call) => ({ count: asked.push(call) }), 0);
afterAll(() => server.close().closeAllConnections());

const { port, origin, searchParams } = new URL(address);
const authorization = `Bearer ${searchParams.get("token")}`;

const call = (path, headers = {}, body) =>
  new Promise((resolve) =>
    request({ host: "127.0.0.1", port, path, headers, method: body ? "POST" : "GET" }, (response) =>
      resolve(response.resume()),
    ).end(body),
  );

test("it listens on loopback, and its own page gets through", async () => {
  expect(server.address().address).toBe("127.0.0.1");
  const page = await call(address.slice(origin.length));
  const cookie = page.headers["set-cookie"][0].split(";")[0];
  const statuses = await Promise.all([
    call("/app.js", { cookie }),
    call("/api/fleet", { authorization, origin }),
    call("/api/fleet", { cookie }),
  ]);
  expect([page, ...statuses].map(({ statusCode }) => statusCode)).toEqual([200, 200, 200, 401]);
  expect(page.headers["content-security-policy"]).toContain("frame-ancestors 'none'");
});

test.each([
  ["no token", "/api/fleet", {}, 401],
  ["a wrong token", "/api/fleet", { authorization: `${authorization.slice(0, -1)}é` }, 401],
  ["the page without a token", "/", {}, 401],
  ["another host name", "/api/fleet", { authorization, host: `rebound.example:${port}` }, 403],
  ["another origin", "/api/fleet", { authorization, origin: "http://127.0.0.1:1" }, 403],
  ["another site", "/api/fleet", { authorization, "sec-fetch-site": "same-site" }, 403],
])("it refuses %s, to read and to order", async (_, path, headers, status) => {
  const before = asked.length;
  expect([(await call(path, headers)).statusCode, (await call(path, headers, "{}")).statusCode]).toEqual([
    status,
    status,
  ]);
  expect(asked).toHaveLength(before);
});

test("a cluster that hangs holds up no other, and is soon shown as not answering", async () => {
  const clock = new VirtualClock();
  const overview = ({ name }) => emptyOverview({ name, reachable: true });
  const members = [{ name: "live" }, { name: "dead" }];
  const overviews = new Overviews(
    (member) => (member.name === "dead" ? new Promise(() => {}) : Promise.resolve(overview(member))),
    clock,
  );
  const states = async (waitMs) => {
    const latest = overviews.latest(members);
    await clock.advance(waitMs);
    return (await latest).map((item) => item.overview?.status.reachable);
  };
  expect(await states(1000)).toEqual([true, undefined]);
  await clock.advance(4500);
  expect(await states(0)).toEqual([true, false]);
});

/** One cluster with one Stack. `look` asks as a page does, and `told` counts the calls to ask again. */
function watchedPage(feedOf) {
  const clock = new VirtualClock();
  const { clusters, calls, api } = watchedFleet(["prod"], clock, { feedOf });
  const page = { clock, calls, cluster: clusters[0], told: 0 };
  page.cluster.store.seed(reportedStack("shop", "RolledOut"));
  const onChange = () => page.told++;
  page.look = async () => {
    const answer = api(["fleet"], undefined, onChange);
    await clock.advance(1000);
    const { applications, clusters } = await answer;
    return clusters[0].trouble ?? applications[0].clusters[0].state;
  };
  return page;
}

test("the page is told of a change, lists nothing twice, and ends its watches once nobody looks", async () => {
  const page = watchedPage();
  expect(await page.look()).toBe("ready");
  const { lists } = page.calls;
  await page.clock.advance(55_000);
  expect(page.told).toBe(0);
  page.cluster.store.seed(reportedStack("shop", "RolloutFailed"));
  await page.clock.advance(300);
  expect([page.told, await page.look(), page.calls.lists]).toEqual([1, "failed", lists]);
  await page.clock.advance(300_000);
  expect(page.clock.timers.size).toBe(0);
  expect(await page.look()).toBe("failed");
});

test("credentials that may list and not watch still see a change", async () => {
  const page = watchedPage((feed) => ({
    ...feed,
    watch() {
      throw new ApiError(403, "forbidden");
    },
  }));
  expect(await page.look()).toBe("ready");
  page.cluster.store.seed(reportedStack("shop", "RolloutFailed"));
  await page.clock.advance(2000);
  expect([page.told, await page.look()]).toEqual([1, "failed"]);
});

test("a cluster whose watches cannot be resumed is not shown as it last was, and returns by itself", async () => {
  let isDown = false;
  const reaching =
    (call) =>
    (...given) => {
      if (isDown) throw new Unreachable("no route");
      return call(...given);
    };
  const page = watchedPage((feed) => ({ page: reaching(feed.page), watch: reaching(feed.watch) }));
  expect(await page.look()).toBe("ready");
  isDown = true;
  page.cluster.expireWatches();
  await page.clock.advance(3000);
  expect([page.told, await page.look()]).toEqual([1, "no route"]);
  isDown = false;
  await page.clock.advance(15_000);
  expect(await page.look()).toBe("ready");
});

test.each([
  ["registry.example.com:5000/web", "latest"],
  ["registry.example.com:5000/web:1.4", "1.4"],
  ["web@sha256:0123456789abcdef", "0123456789ab"],
])("the version of %s is %s", (image, version) => expect(tagOf(image)).toBe(version));
