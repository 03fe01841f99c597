import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { render } from "wakeline";
import { kinds, numberAt } from "wakeline/sdk";
import { simulate } from "wakeline/testing";
import config from "../wakeline.config.ts";

const example = readFileSync(new URL("../example.yaml", import.meta.url), "utf8");

test("a Website gets a Deployment and a Service", async () => {
  const { objects, failures } = await render(example, config);
  assert.deepEqual(failures, []);
  assert.deepEqual(objects.map(({ kind }) => kind).sort(), ["Deployment", "Service", "Website"]);
});

test("it converges and falls silent under duplicates, crashes and conflicts", async () => {
  const { objects } = await simulate({
    modules: config.modules,
    steps: [
      (cluster) => cluster.apply(example),
      (cluster) => cluster.apply(example.replace("replicas: 2", "replicas: 3")),
      (cluster) => cluster.delete(kinds.Service, "hello"),
    ],
  });
  const find = (kind: string) => objects.find((object) => object.kind === kind);
  assert.equal(numberAt(find("Website"), "status", "available"), 3);
  assert.ok(find("Service"), "the Service that was deleted is back");
});
