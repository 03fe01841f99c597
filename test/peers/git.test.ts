import { generateKeyPairSync, randomBytes, verify } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { listenOnLoopback } from "../../infra/local/processes.ts";
import { createAuthority } from "../../shared/adapters/pki/authority.ts";
import { httpBackend } from "../support/git-backend.ts";
import { describeWith } from "../support/peers.ts";
import { serve, serveProxy, sourceBench } from "../support/sources.ts";
import { repositoryIn, startSshd, yaml } from "./git-server.ts";

const root = mkdtempSync(join(tmpdir(), "wakeline-repositories-"));
afterAll(() => rmSync(root, { recursive: true, force: true }));

async function repository(name, ...flags) {
  const made = await repositoryIn(join(root, name), ...flags);
  return { ...made, first: await made.commit({ "shop/a.yaml": yaml("one"), "shop-other/a.yaml": yaml("other") }) };
}

/** Serves the repositories, and looks at one's folder `shop`. */
async function served(name, { handler, ...options } = {}) {
  const log = [];
  const backend = httpBackend(root, { log, ...options });
  const host = await serve((request, response) =>
    (handler ?? ((_, __, next) => next()))(request, response, (body) => backend(request, response, body)),
  );
  const bench = sourceBench([host]);
  const poll = (git, more) => bench.poll({ git: { url: `http://${host}/${name}`, path: "shop", ...git }, ...more });
  const bytes = () => log.splice(0).reduce((sum, entry) => sum + entry.bytes, 0);
  return { host, bench, poll, log, bytes };
}

describeWith(["git"], "git's own server over HTTP", () => {
  test.each([
    [true, true],
    [true, false],
    [false, true],
    [false, false],
  ])("gives a branch, a tag, a range and a commit (protocol 2: %s, filters: %s)", async (hasProtocol2, hasFilters) => {
    const name = `deploy-${hasProtocol2}-${hasFilters}`;
    const { git, commit, first, folder } = await repository(name);
    await git("config", "uploadpack.allowFilter", String(hasFilters));
    // Files that are much alike, so that the pack has deltas.
    const lines = Array.from({ length: 200 }, (_, index) => `  key-${index}: value-${index}\n`).join("");
    const many = Array.from({ length: hasProtocol2 && hasFilters ? 2000 : 20 }, (_, index) => `m${1000 + index}`);
    const second = await commit({
      "shop/a.yaml": yaml("two"),
      ...Object.fromEntries(many.map((one) => [`many/${one}.yaml`, yaml(one, `data:\n${lines}`)])),
    });
    await git("tag", "-a", "v1.2.0", "-m", "release");
    const third = await commit({ "shop/a.yaml": yaml("three") });
    await git("gc", "--quiet");
    const handler = ({ url }, response, next) =>
      url.startsWith("/moved/") ? response.writeHead(301, { location: url.replace("moved", name) }).end() : next();
    const { host, poll } = await served(name, { hasProtocol2, handler });

    expect(await poll({})).toMatchObject({ names: ["three"], revision: `trunk@sha1:${third}` });
    expect(await poll({})).toMatchObject({ names: ["three"], writes: 0 });
    expect(await poll({ semver: "1.x" })).toMatchObject({ names: ["two"], revision: `v1.2.0@sha1:${second}` });
    expect(await poll({ branch: "trunk" })).toMatchObject({ names: ["three"], revision: `trunk@sha1:${third}` });
    expect(await poll({ commit: first })).toMatchObject({ names: ["one"], revision: `sha1:${first}` });
    expect((await poll({ url: `http://${host}/moved`, tag: "v1.2.0" })).names).toEqual(["two"]);
    const { objects } = await poll({ path: "many" });
    expect(objects.map(({ metadata, data }) => [metadata.name, data["key-199"]])).toEqual(
      many.map((one) => [one, "value-199"]),
    );
    for (const missing of [{ branch: "trun" }, { commit: "1".repeat(40) }, { url: `http://${host}/none` }])
      expect(await poll(missing)).toMatchObject({ reason: "NotFound" });

    symlinkSync("../shop-other", join(folder, "shop/v1.2"));
    symlinkSync("../LICENSE", join(folder, "shop/LICENSE"));
    await commit({ LICENSE: "text" });
    expect(await poll({})).toMatchObject({ status: "True", names: ["three", "other"] });
    await git("update-index", "--add", "--cacheinfo", `160000,${first},shop/vendor`);
    await git("commit", "-m", "submodule");
    expect(await poll({})).toMatchObject({
      message: expect.stringContaining("shop/vendor is a submodule"),
      names: ["three", "other"],
    });
  });

  test("sends only the path that is needed, with its bases, and one small answer for an unchanged Source", async () => {
    const { git, commit, first, folder } = await repository("large");
    await git("config", "uploadpack.allowFilter", "true");
    await git("config", "core.compression", "0");
    await commit({
      "data/large.bin": randomBytes(34 * 2 ** 20),
      "data/a.yaml": yaml("data"),
      "data/small.txt": "text",
    });
    await commit({ "shop/kustomization.yaml": "resources: [a.yaml, ../shop-other]" });
    const pulls = Array.from({ length: 270_000 }, (_, index) => `${first} refs/pull/${100_000 + index}/head\n`);
    writeFileSync(join(folder, ".git/packed-refs"), `# pack-refs with: peeled fully-peeled sorted \n${pulls.join("")}`);
    const { host, bench, poll, log, bytes } = await served("large");
    expect((await poll({})).names).toEqual(["one", "other"]);
    expect(bytes()).toBeLessThan(10_000);
    await poll({});
    expect([log.length, bytes() < 1000]).toEqual([1, true]);
    const { paths } = await bench.fetch({ git: { url: `http://${host}/large`, path: "data" } });
    expect(paths).toEqual(["data/a.yaml", "data/small.txt"]);

    await git("config", "uploadpack.allowFilter", "false");
    const unfiltered = await served("large");
    expect(await unfiltered.poll({})).toMatchObject({
      reason: "TooLarge",
      message: expect.stringContaining("wakeline push"),
    });
  });

  test("serves a repository with SHA-256", async () => {
    const { first } = await repository("modern", "--object-format=sha256");
    const { poll } = await served("modern");
    expect(await poll({})).toMatchObject({ names: ["one"], revision: `trunk@sha256:${first}` });
    expect(await poll({ commit: first })).toMatchObject({ revision: `sha256:${first}` });
  });

  test("behind the rules of Azure DevOps and CodeCommit, is asked for multi_ack and for nothing that it does not offer", async () => {
    await repository("strict");
    const handler = async (request, response, next) => {
      const body = await buffer(request);
      const asked = /want \w+ (.*)/.exec(body)?.[1];
      if (asked !== undefined && (!asked.includes("multi_ack") || asked.includes("no-progress")))
        return response.writeHead(400).end("TF401041: The Git protocol sent is not as expected");
      const { end } = response;
      response.end = (answer) =>
        end.call(response, Buffer.from(answer.toString("latin1").replace("no-progress", "unknown-one"), "latin1"));
      return next(body);
    };
    expect(await (await served("strict", { hasProtocol2: false, handler })).poll({})).toMatchObject({ names: ["one"] });
  });

  test("gets the login of a Secret as Flux has it, which no other host gets, and says why it refuses one", async () => {
    await repository("private");
    const app = generateKeyPairSync("rsa", { modulusLength: 2048 });
    const seenElsewhere = [];
    const elsewhere = await serve(({ headers }, response) =>
      response.end(String(seenElsewhere.push(headers.authorization))),
    );
    const logins = [`Basic ${btoa("ci:pass:word")}`, "Bearer token", `Basic ${btoa("x-access-token:of-the-app")}`];
    const handler = ({ url, headers: { authorization = "" } }, response, next) => {
      if (url.startsWith("/away/")) return response.writeHead(302, { location: `http://${elsewhere}${url}` }).end();
      if (url.startsWith("/api/v3/")) {
        const [, signed, signature] = /^Bearer (.*)\.(.*)$/.exec(authorization);
        const isValid = verify("sha256", Buffer.from(signed), app.publicKey, Buffer.from(signature, "base64url"));
        const answer = {
          "/api/v3/repos/private/installation": { id: 7 },
          "/api/v3/app/installations/7/access_tokens": { token: "of-the-app" },
        }[url];
        return response.writeHead(isValid && answer ? 200 : 401).end(JSON.stringify(answer));
      }
      return logins.includes(authorization)
        ? next()
        : response.writeHead(403).end(`${authorization} needs single sign-on`);
    };
    const { host, bench, poll } = await served("private", { handler });
    const secrets = {
      basic: { username: "ci", password: "pass:word" },
      bearer: { bearerToken: "token\n" },
      app: { githubAppID: "1", githubAppPrivateKey: app.privateKey.export({ type: "pkcs1", format: "pem" }) },
      wrong: { username: "ci", password: "hunter2" },
    };
    for (const [name, values] of Object.entries(secrets)) bench.secret(name, values);
    for (const secret of ["basic", "bearer", "app"])
      expect(await poll({}, { secret })).toMatchObject({ reason: "Fetched" });
    expect(await poll({}, { secret: "wrong" })).toMatchObject({
      reason: "Unauthorized",
      message: expect.stringContaining("*** needs single sign-on"),
    });
    const away = { git: { url: `http://${host}/away` }, secret: "basic" };
    expect([(await bench.poll(away)).reason, seenElsewhere]).toEqual(["HostNotAllowed", []]);
    const wider = sourceBench([host, elsewhere]);
    wider.secret("basic", secrets.basic);
    expect([(await wider.poll(away)).reason, seenElsewhere]).toEqual(["FetchFailed", [undefined]]);
  });

  test("is trusted by a Secret's ca.crt", async () => {
    await repository("secure");
    const authority = await createAuthority("private");
    const server = createServer(await authority.issue("git"), httpBackend(root));
    onTestFinished(() => server.close().closeAllConnections());
    const host = `127.0.0.1:${await listenOnLoopback(server)}`;
    const bench = sourceBench([host]);
    bench.secret("ca", { "ca.crt": authority.cert });
    const git = { url: `https://${host}/secure`, path: "shop" };
    expect((await bench.poll({ git, secret: "ca" })).names).toEqual(["one"]);
    expect((await bench.poll({ git })).message).toContain("certificateAuthorities");
  });
});

describeWith(["git", "sshd", "ssh-keygen"], "a real sshd", (programs) => {
  async function overSsh(name, settings) {
    const made = await repository(name);
    const home = join(root, `${name}-sshd`);
    const sshd = await startSshd(programs, home, settings);
    const read = (file) => readFileSync(join(home, file), "utf8");
    await sshd.keygen("-q", "-t", "ed25519", "-N", "", "-f", "client");
    sshd.authorize(read("client.pub"));
    const knownBy = (type) => `[127.0.0.1]:${sshd.port} ${read(`host-${type}.pub`)}`;
    const poll = (values, git, bench = sourceBench([sshd.host])) => {
      bench.secret("ssh", { identity: read("client"), known_hosts: knownBy("ed25519"), ...values });
      return bench.poll({
        git: { url: `ssh://${sshd.user}@${sshd.host}${made.folder}`, path: "shop", ...git },
        secret: "ssh",
      });
    };
    return { ...made, ...sshd, home, read, knownBy, poll };
  }

  test.each([[[]], [["AcceptEnv GIT_PROTOCOL"]]])("gives a branch, a range and a commit (%j)", async (settings) => {
    const { git, commit, first, poll, user, host } = await overSsh(`ssh-${settings.length}`, settings);
    await git("config", "uploadpack.allowFilter", "true");
    await git("tag", "-a", "v1.0.0", "-m", "release");
    const second = await commit({ "shop/a.yaml": yaml("two") });
    const third = await commit({ "shop/a.yaml": yaml("three"), "shop/notes.txt": randomBytes(3 * 2 ** 20) });
    expect(await poll()).toMatchObject({ names: ["three"], revision: `trunk@sha1:${third}` });
    expect(await poll({}, { semver: "1.x" })).toMatchObject({ names: ["one"], revision: `v1.0.0@sha1:${first}` });
    expect(await poll({}, { commit: second })).toMatchObject({ names: ["two"] });
    expect(await poll({}, { url: `ssh://${user}@${host}${root}/none` })).toMatchObject({
      reason: "NotFound",
      message: expect.stringContaining("does not appear to be a git repository"),
    });
  });

  test("must have a key that known_hosts lists, and takes keys as ssh-keygen and flux write them", async () => {
    const { poll, keygen, authorize, read, knownBy, home, host, port } = await overSsh("keys");
    const reasonWith = async (values, ...more) => (await poll(values, ...more)).reason;
    writeFileSync(join(home, "known"), knownBy("rsa"));
    await keygen("-H", "-f", "known");
    expect(await reasonWith({ known_hosts: `# hashed\r\n${read("known")}` })).toBe("Fetched");
    expect(await reasonWith({ known_hosts: `other,[127.0.?.*]:${port} ${read("host-rsa.pub")}` })).toBe("Fetched");
    expect((await poll({ known_hosts: `[127.0.0.1]:${port} ${read("client.pub")}` })).message).toContain(
      "which known_hosts does not list",
    );
    for (const known_hosts of [
      `127.0.0.1 ${read("host-rsa.pub")}`,
      `${knownBy("rsa")}@revoked * ${read("host-rsa.pub")}`,
    ])
      expect((await poll({ known_hosts })).message).toContain(`known_hosts has no key of ${host}`);
    expect((await poll({ known_hosts: "" })).message).toContain("SSH needs identity and known_hosts");
    expect(await reasonWith({ identity: read("host-rsa") })).toBe("Unauthorized");
    expect(await reasonWith({}, {}, sourceBench(["127.0.0.1"]))).toBe("HostNotAllowed");

    await keygen("-q", "-t", "rsa", "-N", "open sesame", "-f", "locked");
    authorize(read("locked.pub"));
    expect(await reasonWith({ identity: read("locked"), password: "open sesame" })).toBe("Fetched");
    expect((await poll({ identity: read("locked") })).message).toContain("password is not its passphrase");
    for (const [type, options] of [["ec", { namedCurve: "P-384" }], ["rsa", { modulusLength: 2048 }], ["ed25519"]]) {
      const { privateKey, publicKey } = generateKeyPairSync(type, options);
      writeFileSync(join(home, "pem"), publicKey.export({ type: "spki", format: "pem" }));
      const point =
        type === "ed25519" && Buffer.from(publicKey.export({ format: "jwk" }).x, "base64url").toString("latin1");
      authorize(
        point
          ? `ssh-ed25519 ${btoa(`\0\0\0\x0bssh-ed25519\0\0\0\x20${point}`)}`
          : await keygen("-i", "-m", "PKCS8", "-f", "pem"),
      );
      expect(await poll({ identity: privateKey.export({ type: "pkcs8", format: "pem" }) })).toMatchObject({
        reason: "Fetched",
      });
    }

    const proxy = await serveProxy();
    expect(await reasonWith({}, {}, sourceBench([host], { proxies: [{ url: proxy.url }] }))).toBe("Fetched");
    expect(proxy.seen).toContain(`CONNECT ${host}`);
  });
});
