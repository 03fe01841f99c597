import { createHash, generateKeyPairSync, sign } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { text } from "node:stream/consumers";
import { initializeCA, initializeCTLog, initializeTLog } from "@sigstore/mock";
import { describe, expect, onTestFinished, test } from "vitest";
import { ecrPassword } from "../../../../shared/controllers/sources/ecr.ts";
import { keylessCheck } from "../../../../shared/controllers/sources/oci/keyless.ts";
import { digestOf, MEDIA_TYPES } from "../../../../shared/controllers/sources/oci/registry.ts";
import { wakeline } from "../../../support/cli.ts";
import { archive, serve, sourceBench } from "../../../support/sources.ts";

const yaml = (name) => `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}}\n`;
const BUNDLE = "application/vnd.dev.sigstore.bundle.v0.3+json";

/** Keeps to the distribution specification. `state.before` may answer in its place. */
async function registry() {
  const state = { seen: [], stored: new Map(), referrers: [], before: () => false };
  const store = (bytes, ...names) => {
    for (const name of [digestOf(bytes), ...names]) state.stored.set(name, bytes);
    return { digest: digestOf(bytes), size: bytes.length };
  };
  state.put = (layer, bytes, ...tags) =>
    store(Buffer.from(JSON.stringify({ layers: [{ ...layer, ...store(Buffer.from(bytes)) }] })), ...tags);
  state.push = async (text) => {
    state.digest = state.put(
      { mediaType: MEDIA_TYPES.fluxContent },
      await archive({ "a.yaml": text }),
      "latest",
    ).digest;
  };
  state.host = await serve(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, "http://registry");
    const [part, name] = pathname.split("/").slice(-2);
    state.seen.push(`${request.method} ${part || name}`);
    if (await state.before({ part, name, searchParams, request, response })) return;
    if (part === "referrers") return response.end(JSON.stringify({ manifests: state.referrers }));
    if (part === "tags") return response.end(JSON.stringify({ tags: ["1.0.0"] }));
    const body = state.stored.get(name === "1.0.0" ? "latest" : name);
    response.writeHead(body ? 200 : 404, body && { "docker-content-digest": digestOf(body) }).end(body);
  });
  await state.push(yaml("good"));
  state.oci = { url: `oci://${state.host}/team/shop`, insecure: true };
  /** The requests that `work` causes. */
  state.cost = async (work) => {
    state.seen.length = 0;
    await work();
    return state.seen;
  };
  return state;
}

function bundleOf(digest, privateKey) {
  const payloadType = "application/vnd.in-toto+json";
  const subject = [{ digest: { sha256: digest.slice("sha256:".length) } }];
  const payload = JSON.stringify({ predicateType: "https://sigstore.dev/cosign/sign/v1", subject });
  const sig = sign(
    "sha256",
    Buffer.from(`DSSEv1 ${payloadType.length} ${payloadType} ${payload.length} ${payload}`),
    privateKey,
  );
  return {
    mediaType: BUNDLE,
    dsseEnvelope: { payload: btoa(payload), payloadType, signatures: [{ sig: sig.toString("base64") }] },
  };
}

const newPair = () => generateKeyPairSync("ec", { namedCurve: "P-256" });

/** A registry whose artifact is signed, and a Source that checks it. */
async function signed() {
  const [state, { publicKey, privateKey }] = [await registry(), newPair()];
  state.signature = state.put({ mediaType: BUNDLE }, JSON.stringify(bundleOf(state.digest, privateKey)));
  state.referrers = [state.signature];
  const bench = sourceBench([state.host]);
  const trust = (key) => bench.secret("keys", { "ci.pub": key.export({ type: "spki", format: "pem" }) });
  trust(publicKey);
  return { state, trust, poll: () => bench.poll({ oci: state.oci, verify: { secret: "keys" } }) };
}

describe("a look", () => {
  test("at an unchanged artifact is one HEAD, until the keys change", async () => {
    const { state, trust, poll } = await signed();
    expect((await poll()).names).toEqual(["good"]);
    expect(await state.cost(poll)).toEqual(["HEAD manifests"]);
    trust(newPair().publicKey);
    expect([(await poll()).reason, (await poll()).reason]).toEqual(["VerificationFailed", "VerificationFailed"]);
  });

  test("does not fetch a bad artifact again until it changes", async () => {
    const state = await registry();
    const bench = sourceBench([state.host]);
    const poll = () => bench.poll({ oci: state.oci });
    await poll();
    await state.push("data: {");
    const { message } = await poll();
    expect(await state.cost(poll)).toEqual(["HEAD manifests"]);
    expect(await poll()).toMatchObject({ reason: "InvalidInput", message, names: ["good"] });
    await state.push(yaml("mended"));
    expect(await poll()).toMatchObject({ status: "True", names: ["mended"] });
  });

  test("at an unchanged Helm repository downloads no index", async () => {
    const statuses = [];
    const chart = await archive({ "web/Chart.yaml": "name: web" });
    const host = await serve(({ url, headers }, response) => {
      statuses.push(headers["if-none-match"] === '"1"' ? 304 : 200);
      const index = "entries: {web: [{version: 1.0.0, urls: [web.tgz]}]}";
      // Some servers call an archive gzip-encoded.
      response.writeHead(statuses.at(-1), url.endsWith(".tgz") ? { "content-encoding": "gzip" } : { etag: '"1"' });
      response.end(url.endsWith(".tgz") ? chart : index);
    });
    const bench = sourceBench([host]);
    const poll = () => bench.poll({ helm: { url: `http://${host}`, chart: "web" } });
    const { message } = await poll();
    expect([(await poll()).message, statuses]).toEqual([message, [200, 200, 304]]);
  });

  test("comes every few minutes at a time of the Source's own, seldom where pushes are announced, and never for a digest", async () => {
    const state = await registry();
    const wakeOf = async (options, oci = state.oci) => (await sourceBench([state.host], options).poll({ oci })).wakeAt;
    const times = [await wakeOf({ namespace: "a" }), await wakeOf({ namespace: "b" })];
    for (const time of times) expect(time - Date.now()).toBeLessThanOrEqual(180_000);
    expect(times[0] % 180_000).not.toBe(times[1] % 180_000);
    const inboundWebhooks = [{ repositories: [`${state.host}/team`] }];
    const announced = await Promise.all([..."abcdef"].map((namespace) => wakeOf({ namespace, inboundWebhooks })));
    expect(Math.max(...announced) - Date.now()).toBeGreaterThan(180_000);
    expect(await wakeOf({}, { ...state.oci, digest: state.digest })).toBeUndefined();
  });

  test("waits as long as the host asks, also on another instance", async () => {
    const state = await registry();
    state.before = ({ response }) => response.writeHead(429, { "retry-after": "900" }).end();
    const bench = sourceBench([state.host]);
    expect((await bench.poll({ oci: state.oci })).reason).toBe("FetchFailed");
    expect((await bench.poll({ oci: state.oci })).wakeAt - Date.now()).toBeGreaterThan(800_000);
    expect(state.seen).toHaveLength(1);
  });
});

describe("a registry", () => {
  test("says why it refuses, and cannot bring the password into the status", async () => {
    const state = await registry();
    state.before = ({ request: { headers }, response }) => {
      if (!headers.authorization) return response.writeHead(401, { "www-authenticate": "Basic" }).end();
      const message = `the token hunter2 of ${headers.authorization} has expired`;
      return response.writeHead(403).end(JSON.stringify({ errors: [{ code: "DENIED", message }] }));
    };
    const bench = sourceBench([state.host]);
    bench.secret("pull", { username: "me", password: "hunter2" });
    expect((await bench.poll({ oci: state.oci, secret: "pull" })).message).toContain(
      "the token *** of *** has expired",
    );
  });

  test("may send a blob, and nothing else, to a host under a listed suffix", async () => {
    const [state, store] = [await registry(), await registry()];
    store.stored = state.stored;
    const port = store.host.split(":")[1];
    const poll = (redirected) => {
      state.before = ({ part, request, response }) =>
        part === redirected &&
        response.writeHead(307, { location: `http://cdn.blobs.test:${port}${request.url}` }).end();
      // The stand-in is its own proxy, so that no name is looked up.
      const proxies = [{ url: `http://${store.host}`, except: [state.host] }];
      return sourceBench([state.host, `*.blobs.test:${port}`], { proxies }).poll({ oci: state.oci });
    };
    expect([(await poll("blobs")).reason, (await poll("manifests")).reason]).toEqual(["Fetched", "HostNotAllowed"]);
  });

  test("is asked for the right to list tags, takes a refresh token by POST, and has its token renewed", async () => {
    const state = await registry();
    let round = 1;
    state.before = async ({ part, name, request, response }) => {
      if (name === "token") {
        const form = new URLSearchParams(Buffer.concat(await request.toArray()).toString());
        const isValid = form.get("grant_type") === "refresh_token" && form.get("refresh_token") === "long-lived";
        return response
          .writeHead(isValid ? 200 : 401)
          .end(JSON.stringify({ access_token: `${round}-${form.get("scope")}` }));
      }
      const action = part === "tags" ? "metadata_read" : "pull";
      if (new RegExp(`^Bearer ${round}-.*${action}`).test(request.headers.authorization)) return false;
      const challenge = `Bearer realm="http://${state.host}/token",scope="repository:team/shop:delete,${action}"`;
      return response.writeHead(401, { "www-authenticate": challenge }).end();
    };
    const bench = sourceBench([state.host]);
    bench.secret("pull", {
      ".dockerconfigjson": JSON.stringify({ auths: { [state.host]: { identitytoken: "long-lived" } } }),
    });
    const poll = async () =>
      expect((await bench.poll({ oci: { ...state.oci, semver: "*" }, secret: "pull" })).reason).toBe("Fetched");
    await poll();
    expect(await state.cost(poll)).toEqual(["GET tags", "HEAD manifests"]);
    round++;
    expect(await state.cost(poll)).toContain("POST token");
  });

  test("of Amazon's gets a password for an access key, which is kept for a while", async () => {
    const calls = [];
    const request = async (call) => {
      calls.push(call);
      const body = Buffer.from(
        JSON.stringify({ authorizationData: [{ authorizationToken: btoa("AWS:short-lived") }] }),
      );
      return { url: call.url, status: 200, headers: {}, body };
    };
    const ask = () =>
      ecrPassword(
        "123456789012.dkr.ecr.eu-west-1.amazonaws.com",
        { accessKeyId: "AKID", secretAccessKey: "s" },
        request,
      );
    expect([await ask(), await ask()]).toEqual(["short-lived", "short-lived"]);
    const authorization = expect.stringMatching(
      /^AWS4-HMAC-SHA256 Credential=AKID\/\d{8}\/eu-west-1\/ecr\/.*x-amz-target/,
    );
    expect(calls).toMatchObject([{ url: "https://api.ecr.eu-west-1.amazonaws.com/", credentials: { authorization } }]);
  });
});

test("a credential helper's user <token> marks a refresh token", async () => {
  const folder = mkdtempSync(join(tmpdir(), "wakeline-docker-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const [state, forms] = [await registry(), []];
  state.before = async ({ name, request, response }) => {
    if (name !== "token")
      return response.writeHead(401, { "www-authenticate": `Bearer realm="http://${state.host}/token"` }).end();
    forms.push([
      request.method,
      request.headers.authorization,
      new URLSearchParams(await text(request)).get("refresh_token"),
    ]);
    return response.end('{"access_token":"granted"}');
  };
  const files = {
    "config.json": '{"credsStore":"test"}',
    "docker-credential-test": `#!/bin/sh\necho '{"Username":"<token>","Secret":"from-az"}'\n`,
    "a.yaml": yaml("a"),
  };
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content, { mode: 0o755 });
  await wakeline(["push", `${state.oci.url}:1`, "--insecure", "-f", join(folder, "a.yaml")], {
    env: { DOCKER_CONFIG: folder, PATH: folder + delimiter + process.env.PATH },
  });
  expect(forms[0]).toEqual(["POST", undefined, "from-az"]);
});

describe("the referrers API", () => {
  test.each([429, 500, 403])("is not read as having no signature when it answers %i", async (status) => {
    const { state, poll } = await signed();
    state.before = ({ part, response }) => part === "referrers" && response.writeHead(status).end();
    expect((await poll()).reason).toBe(status === 403 ? "Unauthorized" : "FetchFailed");
  });

  test("is not read so either when the fallback tag lists only other things", async () => {
    const { state, poll } = await signed();
    const other = state.put({ mediaType: "application/spdx+json" }, "{}");
    state.stored.set(state.digest.replace(":", "-"), Buffer.from(JSON.stringify({ manifests: [other] })));
    state.before = ({ part, response }) => part === "referrers" && response.writeHead(502).end();
    expect((await poll()).reason).toBe("FetchFailed");
  });

  test("is read to its last page", async () => {
    const { state, poll } = await signed();
    state.before = ({ part, searchParams, response }) =>
      part === "referrers" &&
      !searchParams.has("last") &&
      response.writeHead(200, { link: '<?last=a>; rel="next"' }).end('{"manifests":[]}');
    expect((await poll()).reason).toBe("Fetched");
  });

  test("counts as absent when it sends us to a web site, as GHCR's does", async () => {
    const { state, poll } = await signed();
    state.before = ({ part, response }) =>
      part === "referrers" && response.writeHead(303, { location: "http://127.0.0.1:9/" }).end();
    expect((await poll()).reason).toBe("VerificationFailed");
    state.stored.set(state.digest.replace(":", "-"), Buffer.from(JSON.stringify({ manifests: [state.signature] })));
    expect((await poll()).reason).toBe("Fetched");
  });
});

/** An instance of sigstore, made of its makers' stand-ins. */
async function sigstore() {
  const base64 = (bytes) => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength).toString("base64");
  const sha256 = (data) => createHash("sha256").update(data).digest();
  const [ctLog, tlog] = [await initializeCTLog(newPair()), await initializeTLog("https://rekor.test", newPair())];
  const authority = await initializeCA(newPair(), ctLog);
  const validFor = { start: "2020-01-01T00:00:00Z" };
  const logOf = ({ publicKey }) => ({
    baseUrl: "https://rekor.test",
    logId: { keyId: base64(sha256(publicKey)) },
    publicKey: { rawBytes: base64(publicKey), keyDetails: "PKIX_ECDSA_P256_SHA_256", validFor },
  });
  const certificateAuthorities = [
    { certChain: { certificates: [{ rawBytes: base64(authority.rootCertificate) }] }, validFor },
  ];
  const certify = async (subjectAltName) => {
    const { publicKey, privateKey } = newPair();
    const extensions = [{ oid: "1.3.6.1.4.1.57264.1.8", value: "https://issuer.test" }];
    const request = { publicKey: publicKey.export({ type: "spki", format: "der" }), subjectAltName, extensions };
    return { privateKey, certificate: base64(await authority.issueCertificate(request)) };
  };
  const log = async (kind, spec) => Object.values(await tlog.log({ apiVersion: "0.0.1", kind, spec }))[0];
  return {
    root: JSON.stringify({ tlogs: [logOf(tlog)], ctlogs: [logOf(ctLog)], certificateAuthorities }),
    async bundle(state, subject) {
      const { privateKey, certificate } = await certify(subject);
      const bundle = bundleOf(state.digest, privateKey);
      const { payload, signatures } = bundle.dsseEnvelope;
      const payloadHash = { algorithm: "sha256", value: sha256(atob(payload)).toString("hex") };
      const { body, logID, verification, ...entry } = await log("dsse", {
        payloadHash,
        signatures: [{ signature: signatures[0].sig }],
      });
      const { rootHash, checkpoint, ...proof } = verification.inclusionProof;
      const logged = {
        ...entry,
        logId: { keyId: base64(Buffer.from(logID, "hex")) },
        kindVersion: { kind: "dsse", version: "0.0.1" },
        inclusionPromise: { signedEntryTimestamp: verification.signedEntryTimestamp },
        inclusionProof: {
          ...proof,
          rootHash: base64(Buffer.from(rootHash, "hex")),
          checkpoint: { envelope: checkpoint },
        },
        canonicalizedBody: body,
      };
      const verificationMaterial = { certificate: { rawBytes: certificate }, tlogEntries: [logged] };
      state.referrers = [state.put({ mediaType: BUNDLE }, JSON.stringify({ ...bundle, verificationMaterial }))];
    },
    async tagged(state, subject) {
      const { privateKey, certificate } = await certify(subject);
      const payload = JSON.stringify({ critical: { image: { "docker-manifest-digest": state.digest } } });
      const content = sign("sha256", Buffer.from(payload), privateKey).toString("base64");
      const data = { hash: { algorithm: "sha256", value: sha256(payload).toString("hex") } };
      const { verification, ...Payload } = await log("hashedrekord", { data, signature: { content } });
      const annotations = {
        "dev.cosignproject.cosign/signature": content,
        "dev.sigstore.cosign/certificate": `-----BEGIN CERTIFICATE-----\n${certificate}\n-----END CERTIFICATE-----\n`,
        "dev.sigstore.cosign/bundle": JSON.stringify({
          SignedEntryTimestamp: verification.signedEntryTimestamp,
          Payload,
        }),
      };
      state.put({ annotations }, payload, `${state.digest.replace(":", "-")}.sig`);
    },
  };
}

test.each(["bundle", "tagged"])(
  "a keyless signature counts only by a listed issuer and subject, under the trusted root: %s",
  async (format) => {
    const [state, instance] = [await registry(), await sigstore()];
    const subject = "https://git.test/acme/shop/ci.yaml@refs/tags/v1";
    await instance[format](state, subject);
    const bench = sourceBench([state.host]);
    bench.secret("trust", { "trusted_root.json": instance.root });
    const poll = async (identity, more = { secret: "trust" }) =>
      (
        await bench.poll({
          oci: state.oci,
          verify: { keyless: [{ issuer: "https://issuer.test", ...identity }], ...more },
        })
      ).message;
    expect(await poll({ subject: subject.slice(0, -1) })).toContain(`one is by ${subject} of https://issuer.test`);
    expect(await poll({ subjectPattern: "acme/shop" })).toContain("has no signature");
    expect(await poll({ subject, issuer: "https://other.test" })).toContain("has no signature");
    expect(await poll({ subject }, {})).toContain("one is not valid");
    expect(await poll({ subject })).toMatch(/^latest@\S+ is in force$/);
    expect(await poll({ subjectPattern: "https://git\\.test/acme/.*" })).toMatch(/^latest@\S+ is in force$/);
    expect(() => keylessCheck([{ subjectPattern: "(" }])).toThrow("spec.verify.keyless[0].subjectPattern");
  },
);
