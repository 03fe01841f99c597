import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { Supervisor } from "../../infra/local/processes.ts";
import { findGoogleEmulator, startGoogleEmulator } from "../../infra/local/pubsub/google.ts";
import { EmbeddedPubSub } from "../../infra/local/pubsub/server.ts";
import { expectDemoStory } from "../support/demo.ts";
import { couldNotRun } from "../support/peers.ts";
import { brokerContract } from "./broker-contract.ts";

describe("the embedded broker", () => {
  const broker = new EmbeddedPubSub();
  afterAll(() => broker.stop());
  brokerContract(() => broker.start().then(() => broker.address));
});

/** Where version 0.8.20 departs from the documented service. */
const GOOGLES_DEPARTURES = {
  "a push has its ordering key and its time": "it leaves the key out",
  "status 202 acks": "it takes that for a nack",
  "status 203 nacks": "it takes that for an ack",
  "a retry waits for the policy's least backoff": "it pushes again after a second",
  "pushes are counted, and after the last the message becomes a dead letter that names its source":
    "the pushes end, but no dead letter arrives",
  "a request with two ordering keys is refused": "it takes it",
  "a request with an ordering key over 1 KB is refused": "it takes it",
  "a request with 101 attributes is refused": "it takes it",
  "a request with an attribute's key over 256 bytes is refused": "it takes it",
  "a request with an attribute's value over 1,024 bytes is refused": "it takes it",
  "a request with more than 10 MB is refused": "it never answers",
};

const GOOGLES = "Google's Pub/Sub emulator";
if (findGoogleEmulator(process.env)) {
  describe(GOOGLES, () => {
    const [supervisor, dir] = [new Supervisor(), mkdtempSync(join(tmpdir(), "wakeline-broker-"))];
    afterAll(() => supervisor.stop().then(() => rmSync(dir, { recursive: true, force: true })));
    brokerContract(async () => (await startGoogleEmulator(supervisor, join(dir, "log"))).address, GOOGLES_DEPARTURES);
  });

  test(`the demo's story holds through ${GOOGLES}`, async () => {
    expect(await expectDemoStory("--pubsub", "google")).toContain(GOOGLES);
  });
} else
  couldNotRun(GOOGLES, "the Google Cloud CLI's component pubsub-emulator is not installed", { installable: false });

test("the demo's story holds with no broker, under `serve all`", async () => {
  expect(await expectDemoStory("--standalone")).toContain("starting wakeline serve all");
});
