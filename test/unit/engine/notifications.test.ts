import fc from "fast-check";
import { expect, test } from "vitest";
import { createOutside } from "../../../shared/adapters/outside/outside.ts";
import { modules } from "../../../shared/controllers/index.ts";
import { commitsOf } from "../../../shared/controllers/sources/commits.ts";
import { failed, ready } from "../../../shared/core/objects/readiness.ts";
import { parseFleet } from "../../../shared/engine/fleet-file/parse.ts";
import { announce } from "../../../shared/engine/notify/announce.ts";
import { receiversFor } from "../../../shared/engine/notify/audience.ts";
import { FORMATS } from "../../../shared/engine/notify/formats.ts";
import { post } from "../../../shared/engine/notify/post.ts";
import { transitionsOf, withTransitions } from "../../../shared/engine/notify/transitions.ts";
import { failureNews } from "../../../shared/sdk/news.ts";
import { serve } from "../../support/sources.ts";

const receivers = [{ name: "all", type: "webhook" }];

/** Plays passes that find a subject failed or ready, and sends what is due each second. Gives `[second, event]`. */
function told(states) {
  let record = {};
  let before = [];
  const sent = [];
  for (let second = 0; second < states.length + 3600; second++) {
    const readiness = (states[second] ?? states.at(-1)) ? failed("Broken", "") : ready();
    const [after, now] = [failureNews(readiness), 1e9 + second * 1000];
    const transitions = transitionsOf(record, { before, after, isReady: after.length === 0 }).map((item) => ({
      ...item,
      scope: ["all"],
    }));
    record = withTransitions(record, { transitions, before, after, readiness, receivers, seed: String(second), now });
    before = after;
    while (record.outbox?.length && (record.outbox[0].heldUntil ?? 0) <= now)
      sent.push([second, record.outbox.shift().event]);
  }
  return sent;
}

test("the first failure and its recovery are told at once, and a repeat only if it lasts", () => {
  expect(told([true, false, true, false, true])).toEqual([
    [0, "Failed"],
    [1, "Recovered"],
    [60, "Failed"],
  ]);
});

test("however an object flaps, messages alternate, are few, and end with the truth", () => {
  fc.assert(
    fc.property(fc.array(fc.integer({ min: 1, max: 90 }), { minLength: 1, maxLength: 40 }), (spans) => {
      const states = spans.flatMap((seconds, index) => Array(seconds).fill(index % 2 === 0));
      const events = told(states).map(([, event]) => event);
      expect(events).toEqual(events.map((_, index) => (index % 2 === 0 ? "Failed" : "Recovered")));
      expect(events.at(-1)).toBe(states.at(-1) ? "Failed" : "Recovered");
      expect(events.length).toBeLessThanOrEqual(14);
    }),
    { seed: 1, numRuns: 40 },
  );
});

test("what the stored status said already is no news", () => {
  const news = [{ event: "Failed" }, { event: "Completed", revision: "a" }];
  expect(transitionsOf({}, { before: news, after: news, isReady: false })).toEqual([]);
});

test("a receiver hears only of its own clusters and namespaces, wherever the subject itself lives", () => {
  const members = [
    { name: "hub", labels: { env: "tools" } },
    { name: "test", labels: { env: "test" } },
    { name: "prod", labels: { env: "prod" } },
  ];
  const narrowed = [
    { name: "all" },
    { name: "on-call", clusterSelector: { matchLabels: { env: "prod" } } },
    { name: "shop-team", namespaces: ["shop"] },
  ];
  const hearing = (member, namespace, announcer = {}, about = undefined) =>
    receiversFor(narrowed, { subject: { metadata: { name: "x", namespace } }, announcer, member, members }, about).map(
      ({ name }) => name,
    );
  expect(hearing(members[1], "blog")).toEqual(["all"]);
  expect(hearing(members[1], "shop")).toEqual(["all", "shop-team"]);
  expect(hearing(members[2], "blog")).toEqual(["all", "on-call"]);

  const rollout = { reach: () => ({ clusters: ["test", "prod"], namespaces: ["shop"] }) };
  expect(hearing(members[0], "wakeline-system", rollout)).toEqual(["all", "on-call", "shop-team"]);
  expect(hearing(members[0], "wakeline-system", rollout, ["test"])).toEqual(["all", "shop-team"]);
});

test.each(["slack", "google-chat"])(
  "in %s, users' text cannot mention a channel, forge a link or add a line",
  (type) => {
    const message =
      "<!channel> <users/all> @here <https://evil.example|bank> [bank](https://evil.example)\nNext: rm -rf";
    const { text } = FORMATS[type].body({
      event: "Failed",
      cluster: "c",
      kind: "Stack",
      name: "a",
      reason: "R",
      message,
      command: "wakeline status",
    });
    expect(text).not.toMatch(/[<>]|@here/);
    expect(text.split("\n").filter((line) => line.startsWith("Next"))).toEqual(["Next: wakeline status"]);
  },
);

test.each([
  [{ type: "slack", url: "http://hooks.example.com/T0KEN" }, "notifications[0].url: Invalid value: must be https"],
  [{ type: "webhook", url: "T0KEN" }, "must be an http or https URL"],
  [{ type: "webhook" }, "needs either url or urlFile"],
  [{ type: "slack", urlFile: "a", secretFile: "b" }, "only a webhook is signed"],
  [{ type: "slack", urlFile: "a", events: ["Broke"] }, "notifications[0].events[0]"],
])("the fleet file refuses the receiver %j without quoting its address", (receiver, words) => {
  const text = JSON.stringify({ clusters: [{ name: "a" }], notifications: [{ name: "n", ...receiver }] });
  const read = () => parseFleet([{ path: "fleet.yaml", text }], modules);
  expect(read).toThrow(words);
  expect(read).not.toThrow("T0KEN");
});

test("under a rollout, only what the rollout would not notice tells of its own failure", async () => {
  const ofRollout = {
    labels: { "wakeline.dev/rollout": "shop" },
    annotations: { "wakeline.dev/revision": "1-0123456789" },
  };
  const parent = { apiVersion: "apps/v1", kind: "Deployment", metadata: { name: "p", namespace: "a", ...ofRollout } };
  const member = { name: "c", labels: {} };
  async function isSent(kind, ownerKind) {
    const ownerReferences = [{ apiVersion: "v1", kind: ownerKind, name: "p", uid: "1", controller: true }];
    const before = {
      apiVersion: "wakeline.dev/v1alpha1",
      kind,
      metadata: { name: "x", namespace: "a", ownerReferences },
    };
    const after = { ...before, status: {} };
    const { annotations } = await announce({
      before,
      after,
      announcer: modules.flatMap(({ kinds }) => kinds).find((item) => item?.resource.kind === kind).announcer ?? {},
      member,
      fleet: { members: [member], settings: { notifications: receivers } },
      modules,
      readinessOf: (live) => (live === after ? failed("Broken", "it broke") : ready("Fine")),
      reader: { get: async () => parent },
      now: new Date(0),
    });
    return JSON.stringify(annotations).includes("it broke");
  }
  expect([
    await isSent("Reload", "Deployment"),
    await isSent("Restart", "RestartSchedule"),
    await isSent("Restart", "Reload"),
  ]).toEqual([true, true, false]);
});

const NEWS = {
  event: "Failed",
  cluster: "c",
  kind: "Stack",
  namespace: "shop",
  name: "web",
  reason: "R",
  message: "it broke",
  command: "wakeline status",
};

test("Google Chat formats nothing in users' text, and Teams gets it in a card that reads no Markdown", () => {
  const news = { ...NEWS, message: "*a* _b_ ~c~ `d` MAX_SIZE [e](https://f.test)" };
  expect(FORMATS["google-chat"].body(news).text.match(/\S*[*_~`]\S*/g)).toEqual(["MAX_SIZE"]);
  const [{ contentType, content }] = FORMATS.teams.body(news).attachments;
  expect([contentType, content.type]).toEqual(["application/vnd.microsoft.card.adaptive", "AdaptiveCard"]);
  expect(content.body[1]).toMatchObject({
    type: "RichTextBlock",
    inlines: [{ type: "TextRun", text: `Why: R: ${news.message}` }],
  });
});

/** Posts to a server that answers with `[status, headers, body]`. */
async function posted(receiver, answer, news = NEWS) {
  const seen = [];
  const host = await serve(async (request, response) => {
    const body = Buffer.concat(await request.toArray()).toString();
    seen.push({ url: request.url, authorization: request.headers.authorization, body: body && JSON.parse(body) });
    response.writeHead(answer[0], answer[1]).end(answer[2]);
  });
  const outside = { ...createOutside({}), fileToken: async (path) => `of-${path}` };
  return { ...(await post({ url: `http://${host}/acme/T0KEN`, ...receiver }, news, outside)), seen };
}

test.each([
  ["slack", [404, {}, "no_service T0KEN"], { result: "refused", cause: "it answered with status 404: no_service ***" }],
  ["slack", [403], { result: "refused" }],
  ["slack", [429, { "retry-after": "120" }], { result: "failed", retryAfterMs: 120_000 }],
  ["teams", [202], { result: "sent" }],
  ["webhook", [404], { result: "failed" }],
  ["webhook", [410], { result: "refused" }],
  ["webhook", [307, { location: "/elsewhere" }], { result: "failed", seen: [{}] }],
])("%s answers %j", async (type, answer, wanted) => {
  expect(await posted({ type }, answer)).toMatchObject(wanted);
});

test("a webhook may have an Authorization header", async () => {
  expect((await posted({ type: "webhook", authorizationFile: "header" }, [200])).seen[0].authorization).toBe(
    "of-header",
  );
});

test.each([
  [
    "github",
    "/api/v3/repos/acme/T0KEN",
    { state: "failure", context: "wakeline/c/Stack/shop/web" },
    [422, {}, '{"message":"No commit found for SHA: a"}'],
  ],
  [
    "gitlab",
    "/api/v4/projects/acme%2FT0KEN",
    { state: "failed", name: "wakeline/c/Stack/shop/web" },
    [400, {}, '{"message":"Cannot transition status via :enqueue"}'],
  ],
])("%s gets a status on its own repository's commits, and on an artifact's", async (type, base, fields, harmless) => {
  const commits = [
    { hash: "a" },
    { hash: "b", repository: "127.0.0.1/acme/t0ken" },
    { hash: "c", repository: "127.0.0.1/acme/other" },
  ];
  const [receiver, news] = [
    { type, secretFile: "token" },
    { ...NEWS, message: "🔥".repeat(50) + "x".repeat(300), commits },
  ];
  const body = { ...fields, description: expect.stringMatching(/^Failed: x{131}…$/) };
  expect(await posted(receiver, [201], news)).toEqual({
    result: "sent",
    seen: ["a", "b"].map((hash) => ({ url: `${base}/statuses/${hash}`, authorization: "Bearer of-token", body })),
  });
  expect((await posted(receiver, harmless, { ...news, commits: commits.slice(0, 1) })).result).toBe("sent");
  const spent = { "x-ratelimit-remaining": "0", "x-ratelimit-reset": Math.floor(Date.now() / 1000) + 600 };
  expect((await posted(receiver, [403, spent], news)).retryAfterMs).toBeGreaterThan(500_000);
});

test("a rollout's news is about the commits of its own revision, and never about a checkout with edits", async () => {
  const [old, built] = ["1", "2"].map((digit) => digit.repeat(40));
  const sources = [
    { name: "git", revision: `main@sha1:${old}` },
    { name: "oci", revision: `1.0.0@sha256:${"3".repeat(64)}`, commit: `main@sha1:${built}` },
    { name: "oci", revision: `sha256:${"3".repeat(64)}`, commit: `main@sha1:${"4".repeat(40)}-dirty` },
  ];
  const history = [
    { revision: "1-a", sources },
    { revision: "2-b", sources: [{ name: "git", revision: `sha1:${"5".repeat(40)}` }] },
  ];
  const subject = { apiVersion: "wakeline.dev/v1alpha1", kind: "FleetRollout", metadata: {}, status: { history } };
  const reader = { get: async ({ name }) => ({ spec: { [name]: { url: "ssh://git@git.test/acme/deploy.git" } } }) };
  expect(await commitsOf({ subject, revision: "1-a", inputs: [], reader })).toEqual([
    { hash: old, repository: "git.test/acme/deploy" },
    { hash: built },
  ]);
});
