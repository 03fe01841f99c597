import { createHash } from "node:crypto";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { bundleAfter, bundleOf, filesOfBundle, isIntact } from "../../../shared/core/objects/bundle.ts";

/** 2,000 bytes that do not compress. */
const noise = (seed) => createHash("shake256", { outputLength: 2000 }).update(String(seed)).digest();
const file = (name, version = 0) => ({ path: `${name}.yaml`, bytes: noise([name, version]), confidential: false });
const MANY = Array.from({ length: 40 }, (_, index) => file(index));
const plain = (files) => files.map(({ path, bytes }) => [path, Buffer.from(bytes).toString("hex")]);
const lastLayerBytes = ({ chunks }) => chunks.at(-1).length;

test("whatever is edited, moved, repeated or removed, a bundle gives back its files, in at most five layers", () => {
  const edit = fc.record({ how: fc.constantFrom("change", "add", "repeat", "remove", "move"), at: fc.nat(29) });
  const property = fc.property(fc.array(fc.array(edit, { maxLength: 4 }), { maxLength: 12 }), (revisions) => {
    let [files, bundle, version] = [MANY, bundleOf(MANY), 0];
    for (const edits of revisions) {
      for (const { how, at } of edits) {
        const one = files[at] ?? MANY[0];
        if (how === "change") files = files.toSpliced(at, 1, { ...one, bytes: noise(++version) });
        if (how === "add") files = files.toSpliced(at, 0, file("new", ++version));
        if (how === "repeat") files = [...files, one];
        if (how === "remove") files = files.toSpliced(at, 1);
        if (how === "move") files = [one, ...files.toSpliced(at, 1)];
      }
      bundle = bundleAfter(bundle, files, "");
      expect(plain(filesOfBundle(bundle))).toEqual(plain(files));
      expect(isIntact(bundle) && bundle.chunks.length <= 5).toBe(true);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 40 });
});

test("a change of one file adds little more than that file, and no change adds nothing", () => {
  const first = bundleOf(MANY);
  const second = bundleAfter(first, MANY.with(7, file(7, 1)), "");
  expect([second.ref.bases, lastLayerBytes(second) < 2400]).toEqual([[first.ref], true]);
  expect(bundleAfter(second, MANY.with(7, file(7, 1)), "")).toBe(second);
});

test("the same change over different files has a different digest", () => {
  const [one, other] = [MANY, MANY.with(0, file(0, 1))].map((files) =>
    bundleAfter(bundleOf(files), files.with(7, file(7, 1)), ""),
  );
  expect(one.ref.digest).not.toBe(other.ref.digest);
});

test.each([
  ["a Secret's manifest", { bytes: Buffer.from("kind: Secret\ndata: {a: b2xk}") }],
  ["a password among values", { bytes: Buffer.from("db: {rootPassword: old}") }],
  ["a key among values", { bytes: Buffer.from("apiKey: old") }],
  ["a login in an address", { bytes: Buffer.from("db: postgres://app:old@db/app") }],
  ["a generator's input", { path: "db.env", isAside: true, bytes: Buffer.from("PIN=1") }],
  ["a file that came out of a Secret", { confidential: true }],
])("%s that has been replaced is in no layer", (_, secret) => {
  const earlier = bundleOf(MANY.with(7, { ...file(7), ...secret }));
  expect(bundleAfter(earlier, MANY, "").ref.bases).toBeUndefined();
});

test("a bundle whose files have mostly been replaced is packed whole", () => {
  const next = MANY.map((one, index) => (index < 25 ? file(index, 1) : one));
  expect(bundleAfter(bundleOf(MANY), next, "").ref.bases).toBeUndefined();
});

test("a replaced base is noticed, and a layer cannot multiply the files below it", () => {
  const second = bundleAfter(bundleOf(MANY), MANY.with(7, file(7, 1)), "");
  expect(isIntact({ ...second, chunks: second.chunks.with(0, bundleOf([file(0)]).chunks[0]) })).toBe(false);
  const twice = gzipSync(`${JSON.stringify({ files: Array(2).fill({ from: 0, count: 40 }) })}\n`);
  expect(() => filesOfBundle({ ...second, chunks: second.chunks.with(1, twice) })).toThrow("damaged");
});
