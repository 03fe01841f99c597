import { generateKeyPairSync, sign } from "node:crypto";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { digestOf, MEDIA_TYPES } from "../../../../shared/controllers/sources/oci/registry.ts";
import { checkSignature } from "../../../../shared/controllers/sources/oci/signatures.ts";
import { highestIn, parseRange } from "../../../../shared/controllers/sources/versions.ts";
import { archive, GOOGLE_TOKEN, serve, sourceBench } from "../../../support/sources.ts";

const yaml = (name) => `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}}\n`;

/** Serves `state.layer` under every tag, to those who have a token from `state.realm` if that is set. */
async function registry() {
  const state = { logins: [], scopes: [] };
  state.host = await serve((request, response) => {
    const { pathname, searchParams } = new URL(request.url, "http://registry");
    const { authorization } = request.headers;
    if (pathname === "/token") {
      state.logins.push(authorization && atob(authorization.slice("Basic ".length)));
      state.scopes.push(searchParams.get("scope"));
      return response.end(JSON.stringify({ access_token: authorization ? "granted" : "anonymous" }));
    }
    const challenge = `Bearer realm="${state.realm}",service="test",scope="repository:other:pull,push"`;
    if (state.realm && authorization !== "Bearer granted")
      return response.writeHead(401, { "www-authenticate": challenge }).end();
    if (pathname.endsWith("/tags/list")) {
      if (state.tags) return response.end(JSON.stringify({ tags: state.tags }));
      const isFirst = !searchParams.has("last");
      if (isFirst) response.setHeader("link", `<${pathname}?last=1.0.0>; rel="next"`);
      return response.end(JSON.stringify({ tags: isFirst ? ["1.0.0"] : ["1.10.0", "1.9.0", "2.0.0"] }));
    }
    if (pathname.includes("/blobs/")) return response.end(state.served ?? state.layer);
    const layer = { mediaType: MEDIA_TYPES.fluxContent, digest: digestOf(state.layer), size: state.layer.length };
    response.end(JSON.stringify({ layers: [{ ...layer, ...state.claims }] }));
  });
  state.layer = await archive({ "a.yaml": yaml("good") });
  state.oci = { url: `oci://${state.host}/team/shop`, insecure: true };
  return state;
}

test.each([
  [">=1.2.0, <2.0.0", "1.10.0"],
  [">= 1.2 < 2, != 1.10.0", "v1.9.0"],
  ["~1.2", "1.2.3"],
  ["1.2 - 1.9", "v1.9.0"],
  ["^1.0.0 || 2.x", "2.0.0"],
  ["*", "2.0.0"],
  [">= 2.0.x-0", "2.1.0-rc.1"],
  [">=2.1-0", "2.1.0-rc.1"],
  [">2.0.0", undefined],
])("the range %s picks %s", (range, tag) => {
  expect(highestIn(range, ["latest", "9.9", "1.10.0", "1.2.3", "v1.9.0", "2.0.0", "2.1.0-rc.1"])).toBe(tag);
});

test("a version may have leading zeros, and a tag `_` for `+`", () => {
  expect(highestIn(">=2025.0.0", ["2025.12.10", "2026.01.05"])).toBe("2026.01.05");
  expect(highestIn("<2026.02.00", ["v2026.01.05", "v2026.02.01"])).toBe("v2026.01.05");
  expect(highestIn("1.x", ["1.0.0", "1.1.0_build.4"])).toBe("1.1.0_build.4");
});

test.each(["", "newest", ">=1.0.0 ||", "1.2.3.4"])("%j is no range", (text) =>
  expect(parseRange(text)).toBeUndefined(),
);

test("a range never moves to a lower version by itself, and says so; a person may narrow it", async () => {
  const state = await registry();
  const bench = sourceBench([state.host]);
  const poll = (semver) => bench.poll({ oci: { ...state.oci, semver } });
  state.tags = ["1.0.1", "1.0.7"];
  await poll("1.x");
  state.tags = ["1.0.1"];
  const at = (tag) => ({ status: "True", revision: expect.stringContaining(`${tag}@`) });
  expect(await poll("1.x")).toMatchObject({
    ...at("1.0.7"),
    reason: "KeptHigherVersion",
    message: expect.stringContaining("1.0.1"),
  });
  expect(await poll("1.x")).toMatchObject({ writes: 0 });
  expect(await poll("<1.0.5")).toMatchObject({ ...at("1.0.1"), reason: "Fetched" });
});

test("files count as people save them, a plain list of files is followed, and a second look writes nothing", async () => {
  const state = await registry();
  state.layer = await archive({
    "./b/list/kustomization.yaml": "resources: [./one.yaml]",
    "./b/list/one.yaml": yaml("listed"),
    "./b/list/two.yaml": yaml("unlisted"),
    "a.yml": Buffer.from(`\uFEFF${yaml("wide").replaceAll("\n", "\r\n")}`, "utf16le"),
    ".github/ci.yaml": "on: push",
    "renovate.json": "{}",
    "README.md": "text",
  });
  const bench = sourceBench([state.host]);
  const spec = { oci: { ...state.oci, semver: "1.x" } };
  expect(await bench.poll(spec)).toMatchObject({
    names: ["wide", "listed"],
    revision: expect.stringMatching(/^1\.10\.0@/),
  });
  expect(await bench.poll(spec)).toMatchObject({ status: "True", writes: 0 });
  expect((await bench.poll({ oci: { ...spec.oci, path: "./b/" } })).names).toEqual(["listed"]);
});

test.each([
  ["has .. or an absolute path", { files: { "a/../../b.yaml": yaml("b") } }],
  ["has .. or an absolute path", { files: { "/etc/b.yaml": yaml("b") } }],
  [
    "a Stack is limited to 5000",
    { files: { "a.yaml": Array.from({ length: 5001 }, (_, index) => yaml(`c${index}`)).join("---\n") } },
  ],
  ["is a symlink", { files: { "a.yaml": yaml("a"), b: { type: "symlink", linkname: "a.yaml" } } }],
  ["is a link", { files: { "a.yaml": yaml("a"), b: { type: "link", linkname: "a.yaml" } } }],
  ["has no object", { files: { "a.yaml": "# nothing\n" } }],
  ["b.yaml:", { files: { "a.yaml": yaml("a"), "b.yaml": "data: {password: hunter2" } }],
  ["is not a packaged chart", { claims: { mediaType: "application/vnd.cncf.helm.chart.content.v1.tar+gzip" } }],
  ["limit of 32 MiB", { claims: { size: 2 ** 30 } }],
  ["limit of 64 MiB", { layer: gzipSync(Buffer.alloc(65 * 2 ** 20), { level: 1 }) }],
  ["damaged", { layer: gzipSync("text").subarray(0, 12) }],
  ["not a whole tar archive", { layer: gzipSync("text".repeat(200)) }],
  ["has the digest", { files: { "b.yaml": yaml("b") }, served: Buffer.from("other") }],
])("a bad artifact leaves the last good one in force: %s", async (cause, { files, ...faults }) => {
  const state = await registry();
  const bench = sourceBench([state.host]);
  const { revision } = await bench.poll({ oci: state.oci });
  Object.assign(state, files && { layer: await archive(files) }, faults);
  const result = await bench.poll({ oci: state.oci });
  expect(result).toMatchObject({ status: "False", message: expect.stringContaining(cause), names: ["good"], revision });
  expect(result.message).not.toContain("hunter2");
});

test("a host that the fleet file does not list is not called, nor is a token service there", async () => {
  const [state, other] = [await registry(), await registry()];
  state.realm = `http://${other.host}/token`;
  expect((await sourceBench([]).poll({ oci: state.oci })).message).toContain("is not in sourceHosts");
  const bench = sourceBench([state.host]);
  bench.secret("pull", { username: "me", password: "hunter2\n" });
  expect((await bench.poll({ oci: state.oci, secret: "pull" })).reason).toBe("HostNotAllowed");
  expect(other.logins).toEqual([]);
  state.realm = `http://${state.host}/token`;
  expect((await bench.poll({ oci: state.oci, secret: "pull" })).names).toEqual(["good"]);
  expect([state.logins, state.scopes]).toEqual([["me:hunter2"], ["repository:team/shop:pull"]]);
});

test("the function's identity is lent only for the listed repository and namespace, and stays at its host", async () => {
  const [state, other] = [await registry(), await registry()];
  const poll = (path, namespace) => {
    const sourceIdentity = [{ repository: `${state.host}/${path}`, namespaces: ["shop"] }];
    return sourceBench([state.host, other.host], { sourceIdentity, namespace }).poll({ oci: state.oci });
  };
  state.realm = `http://${other.host}/token`;
  expect([(await poll("team")).reason, other.logins]).toEqual(["Unauthorized", []]);
  state.realm = `http://${state.host}/token`;
  const reasons = [await poll("team/sho"), await poll("team", "tenant"), await poll("team")].map(
    ({ reason }) => reason,
  );
  expect(reasons).toEqual(["Unauthorized", "Unauthorized", "Fetched"]);
  expect(state.logins).toEqual([undefined, undefined, `oauth2accesstoken:${GOOGLE_TOKEN}`]);
});

const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
const signatureOf = (text) => sign("sha256", Buffer.from(text), privateKey).toString("base64");

/** For each of cosign's formats, a registry that gives a valid signature of `digest` whichever is asked about. */
const SIGNED = {
  tagged(digest) {
    const payload = JSON.stringify({ critical: { image: { "docker-manifest-digest": digest } } });
    const layers = [{ size: 1, annotations: { "dev.cosignproject.cosign/signature": signatureOf(payload) } }];
    return { manifest: async () => ({ layers }), blob: async () => Buffer.from(payload), referrers: () => [] };
  },
  bundle(digest) {
    const payloadType = "application/vnd.in-toto+json";
    const subject = [{ digest: { sha256: digest.slice("sha256:".length) } }];
    const payload = JSON.stringify({ predicateType: "https://sigstore.dev/cosign/sign/v1", subject });
    const sig = signatureOf(`DSSEv1 ${payloadType.length} ${payloadType} ${payload.length} ${payload}`);
    const bundle = { dsseEnvelope: { payload: btoa(payload), payloadType, signatures: [{ sig }] } };
    return {
      manifest: async () => ({ layers: [{ size: 1, mediaType: "application/vnd.dev.sigstore.bundle.v0.3+json" }] }),
      blob: async () => Buffer.from(JSON.stringify(bundle)),
      referrers: () => [[{ digest }]],
    };
  },
};

test.each(Object.keys(SIGNED))("a valid signature of another digest is refused: %s", async (format) => {
  const [signed, other] = ["signed", "other"].map((text) => digestOf(Buffer.from(text)));
  await expect(checkSignature(SIGNED[format](signed), signed, [publicKey])).resolves.toBeUndefined();
  await expect(checkSignature(SIGNED[format](signed), other, [publicKey])).rejects.toThrow("has no signature");
});
