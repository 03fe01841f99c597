import { spawn } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { chmodSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { freePort } from "../../infra/local/processes.ts";
import { LocalRegistry } from "../../infra/local/registry.ts";
import { waitFor } from "../../shared/operations/wait.ts";
import { run, wakeline } from "../support/cli.ts";
import { describeWith } from "../support/peers.ts";
import { serve, sourceBench } from "../support/sources.ts";

const dir = mkdtempSync(join(tmpdir(), "wakeline-sources-"));
afterAll(() => rmSync(dir, { recursive: true, force: true }));

const LOGIN = { username: "ci", password: "pass:word" };
const BCRYPT_OF_PASSWORD = "$2b$04$bw1wW.scnfvNti5.6XQsbOa5mXUsmFNYA5HI5oj5JdlSebkmGwSGi";
const BASIC = btoa(`${LOGIN.username}:${LOGIN.password}`);

const env = {
  PATH: process.env.PATH,
  HOME: dir,
  DOCKER_CONFIG: join(dir, "docker"),
  COSIGN_PASSWORD: "",
  GIT_CONFIG_NOSYSTEM: "1",
};
const yaml = (name, more = "") => `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}}\n${more}`;

function write(files) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), text);
  }
}

async function call(program, args, folder = "") {
  const { code, stdout, stderr } = await run(program, args, { env, cwd: join(dir, folder) });
  expect(code, stderr).toBe(0);
  return stdout.trim();
}

const gitIn =
  (program, folder) =>
  (...args) =>
    call(program, ["-c", "user.name=ci", "-c", "user.email=ci@example.com", ...args], folder);

describeWith(
  ["docker-registry", "oras", "cosign", "helm", "kustomize", "git"],
  "a real registry with a login",
  (programs) => {
    let host;
    let server;
    beforeAll(async () => {
      host = `127.0.0.1:${await freePort()}`;
      const config = {
        version: 0.1,
        storage: { inmemory: {} },
        http: { addr: host },
        auth: { htpasswd: { realm: "test", path: join(dir, "htpasswd") } },
      };
      write({
        "registry.json": JSON.stringify(config),
        htpasswd: `${LOGIN.username}:${BCRYPT_OF_PASSWORD}\n`,
        "docker/config.json": JSON.stringify({ auths: { [host]: { auth: BASIC } } }),
      });
      server = spawn(programs["docker-registry"], ["serve", join(dir, "registry.json")], { stdio: "ignore" });
      await waitFor("the registry", () => fetch(`http://${host}/v2/`));
    });
    afterAll(() => server.kill());

    const push = (reference, args, more) =>
      wakeline(["push", `oci://${host}/${reference}`, "--insecure", ...args], {
        cwd: dir,
        env: {
          ...env,
          PATH: [dirname(programs.helm), dirname(programs.kustomize), dir, env.PATH].join(delimiter),
          ...more,
        },
      });
    const pushed = async (...args) => {
      const { code, stdout, stderr } = await push(...args);
      expect(code, stderr).toBe(0);
      return stdout.trim();
    };
    function open() {
      const bench = sourceBench([host]);
      bench.secret("pull", { ".dockerconfigjson": readFileSync(join(dir, "docker/config.json")) });
      const poll = (path, oci, more) =>
        bench.poll({ oci: { url: `oci://${host}/${path}`, insecure: true, ...oci }, secret: "pull", ...more });
      return { ...bench, poll };
    }

    test("a push is repeatable, names its commit, is in Flux's format, and needs the login", async () => {
      write({ "app/a.yaml": yaml("a"), "app/b.yaml": yaml("b") });
      const git = gitIn(programs.git, "app");
      await git("init", "-b", "main");
      await git("remote", "add", "origin", "https://ci:token@git.example.com/app");
      await git("add", ".");
      await git("commit", "-m", "first");
      const reference = await pushed("team/app:1.0.0", ["-f", "app"]);
      const named = ["-f", "app", "--revision", "v1"];
      const plain = await pushed("team/app:plain", named);
      write({ "app/a.yaml": `\uFEFF${yaml("a").replaceAll("\n", "\r\n")}` });
      expect(await pushed("team/app:crlf", named)).toBe(plain);
      expect((await push("team/app:edited", ["-f", "app"])).stderr).toMatch(/the revision is main@sha1:\w+-dirty/);
      await git("checkout", "--", ".");
      expect(await pushed("team/app:1.1.0", ["-f", "app"])).toBe(reference);
      const commit = `main@sha1:${await git("rev-parse", "HEAD")}`;
      expect(JSON.parse(await call(programs.oras, ["manifest", "fetch", "--plain-http", reference]))).toMatchObject({
        config: { mediaType: "application/vnd.cncf.flux.config.v1+json" },
        layers: [{ mediaType: "application/vnd.cncf.flux.content.v1.tar+gzip" }],
        annotations: {
          "org.opencontainers.image.revision": commit,
          "org.opencontainers.image.source": "https://git.example.com/app",
        },
      });
      const { poll } = open();
      const digest = reference.split("@")[1];
      expect(await poll("team/app", { semver: ">=1.0.0, <2" })).toMatchObject({
        names: ["a", "b"],
        commit,
        revision: `1.1.0@${digest}`,
      });
      expect((await poll("team/app", { digest })).revision).toBe(digest);
      expect((await poll("team/app", { digest }, { secret: undefined })).reason).toBe("Unauthorized");
      expect((await push("team/app:2", ["-f", "app"], { DOCKER_CONFIG: dir })).stderr).toContain(
        "check the credentials",
      );

      const answer = JSON.stringify({ Username: LOGIN.username, Secret: LOGIN.password });
      write({
        "helped/config.json": JSON.stringify({ credHelpers: { [host]: "test" } }),
        "docker-credential-test": `#!/bin/sh\necho '${answer}'\n`,
      });
      chmodSync(join(dir, "docker-credential-test"), 0o755);
      expect(await pushed("team/app:helped", ["-f", "app"], { DOCKER_CONFIG: join(dir, "helped") })).toBe(reference);
    });

    test("what oras pushes is read: Flux's format, a folder, and single files", async () => {
      write({
        "plain/deploy/one.yaml": yaml("one"),
        "plain/two.yaml": yaml("two"),
        "plain/README.md": "text",
        "plain/config": "{}",
      });
      await call("tar", ["czf", "content.tgz", "./deploy", "two.yaml"], "plain");
      const flux = [
        "--config",
        "config:application/vnd.cncf.flux.config.v1+json",
        "content.tgz:application/vnd.cncf.flux.content.v1.tar+gzip",
      ];
      for (const [tag, args] of Object.entries({ flux, mixed: ["deploy", "two.yaml", "README.md"] })) {
        await call(programs.oras, ["push", "--plain-http", `${host}/plain:${tag}`, ...args], "plain");
        expect(await open().poll("plain", { tag })).toMatchObject({ reason: "Fetched", names: ["one", "two"] });
      }
    });

    test("helm and kustomize render for a push, a Secret needs leave, and a Source takes the chart itself", async () => {
      await call(programs.helm, ["create", "web"]);
      write({ "values.yaml": "replicaCount: 7\n", "web/crds/a.yaml": yaml("from-crds") });
      await pushed("shop:1", ["--chart", "web", "--values", "values.yaml"]);
      const { poll } = open();
      const { objects, names } = await poll("shop", { tag: "1" });
      expect(names).toContain("from-crds");
      // `helm create` gives a chart one test hook, which is its only Pod.
      expect(objects.map(({ kind }) => kind)).not.toContain("Pod");
      expect(objects.find(({ kind }) => kind === "Deployment")).toMatchObject({
        metadata: { name: "shop-web" },
        spec: { replicas: 7 },
      });

      await call(programs.helm, ["package", "web"]);
      await call(programs.helm, ["push", "--plain-http", "web-0.1.0.tgz", `oci://${host}/charts`]);
      expect(await poll("charts/web", { semver: "*" })).toMatchObject({ status: "True", isChart: true });
      await pushed("shop:2", ["--chart", `oci://${host}/charts/web`, "--chart-version", "0.1.0"]);
      expect((await poll("shop", { tag: "2" })).names).toEqual(names);

      write({
        "overlay/a.yaml": yaml("a"),
        "overlay/kustomization.yaml":
          "resources: [a.yaml]\nnamePrefix: x-\nsecretGenerator: [{name: s, literals: [a=b]}]",
      });
      expect(await push("shop:3", ["-k", "overlay"])).toMatchObject({
        code: 1,
        stderr: expect.stringContaining("--allow-secrets"),
      });
      expect((await poll("shop", { tag: "3" })).reason).toBe("NotFound");
      await pushed("shop:3", ["-k", "overlay", "--allow-secrets"]);
      expect((await poll("shop", { tag: "3" })).names).toEqual(["x-a", expect.stringMatching(/^x-s-/)]);
    });

    test("a chart is rendered for the cluster that the flags describe, and never silently for none", async () => {
      const data = 'data: {kube: "{{ .Capabilities.KubeVersion }}", upgrade: "{{ .Release.IsUpgrade }}"}\n';
      const ifServed = '{{ if .Capabilities.APIVersions.Has "monitoring.coreos.com/v1" }}';
      write({
        "probe/Chart.yaml": "apiVersion: v2\nname: probe\nversion: 1.0.0\n",
        "probe/templates/a.yaml": `${yaml("probe", data)}${ifServed}\n---\n${yaml("monitor")}{{ end }}`,
      });
      expect((await push("probe:1", ["--chart", "probe"])).stderr).toMatch(/warning: .*--api-versions/);
      const flags = ["--kube-version", "1.31.2", "--api-versions", "monitoring.coreos.com/v1", "--is-upgrade"];
      expect((await push("probe:2", ["--chart", "probe", ...flags])).stderr).not.toContain("warning");
      const { objects, names } = await open().poll("probe", { tag: "2" });
      expect(names.toSorted()).toEqual(["monitor", "probe"]);
      expect(objects.find(({ data }) => data).data).toEqual({ kube: "v1.31.2", upgrade: "true" });
    });

    test("what helm packages, indexes, pushes and locks is fetched, and renders with no network", async () => {
      const helm = (...args) => call(programs.helm, args);
      for (const name of ["cache", "queue"]) await helm("create", name);
      await helm("package", "cache", "--version", "1.2.0", "-d", "repo");
      await helm("repo", "index", "repo");
      await helm("package", "queue", "--version", "2.0.0+build.1");
      await helm("push", "--plain-http", "queue-2.0.0+build.1.tgz", `oci://${host}/deps`);
      const classic = await serve(({ url }, response) => response.end(readFileSync(join(dir, "repo", url))));
      const dependencies = [
        { name: "cache", version: "1.x", repository: `http://${classic}` },
        { name: "queue", version: "2.0.0+build.1", repository: `oci://${host}/deps` },
      ];
      write({
        "whole/Chart.yaml": JSON.stringify({ apiVersion: "v2", name: "whole", version: "1.0.0", dependencies }),
      });
      await helm("dependency", "update", "--plain-http", "whole");
      const wanted = await helm("template", "shop", "whole");
      rmSync(join(dir, "whole/charts"), { recursive: true });
      await helm("package", "cache", "--version", "1.3.0", "-d", "repo");
      await helm("repo", "index", "repo");
      await call(programs.oras, ["push", "--plain-http", `${host}/whole:latest`, "whole"]);

      const bench = sourceBench([host, classic]);
      bench.secret("pull", { ".dockerconfigjson": readFileSync(join(dir, "docker/config.json")) });
      const { files } = await bench.fetch({ oci: { url: `oci://${host}/whole`, insecure: true }, secret: "pull" });
      write(Object.fromEntries([...files].map(([path, bytes]) => [`fetched/${path}`, bytes])));
      expect(await helm("template", "shop", "fetched/whole")).toBe(wanted);

      const inRegistry = { helm: { url: `oci://${host}/deps`, chart: "queue", insecure: true }, secret: "pull" };
      expect(await bench.fetch(inRegistry)).toMatchObject({
        revision: expect.stringMatching(/^2\.0\.0_build\.1@sha256:/),
        paths: expect.arrayContaining(["Chart.yaml", "templates/_helpers.tpl"]),
      });
      await call(programs.cosign, ["generate-key-pair", "--output-key-prefix", "charts"]);
      bench.secret("keys", { "ci.pub": readFileSync(join(dir, "charts.pub")) });
      await expect(bench.fetch({ ...inRegistry, verify: { secret: "keys" } })).rejects.toThrow("has no signature");
    });

    test.each(["true", "false"])(
      "cosign's signature counts only by a listed key and for its own digest (bundle: %s)",
      async (bundle) => {
        const [path, keys] = [`signed-${bundle}`, ["ours", "theirs"].map((name) => `${name}-${bundle}`)];
        for (const key of keys) await call(programs.cosign, ["generate-key-pair", "--output-key-prefix", key]);
        write({ "edwards.pem": generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" }) });
        await call(programs.cosign, [
          "import-key-pair",
          "--key",
          "edwards.pem",
          "--output-key-prefix",
          `edwards-${bundle}`,
        ]);
        const offline = [
          "--yes",
          "--use-signing-config=false",
          "--tlog-upload=false",
          `--new-bundle-format=${bundle}`,
          "--allow-http-registry",
        ];
        const sign = (key, reference) => call(programs.cosign, ["sign", "--key", `${key}.key`, ...offline, reference]);
        const release = (version) => {
          write({ "signed.yaml": yaml(`v${version}`) });
          return pushed(`${path}:${version}.0.0`, ["-f", "signed.yaml"]);
        };
        const bench = open();
        bench.secret("keys", { "ci.pub": readFileSync(join(dir, `${keys[0]}.pub`)) });
        const poll = async () => {
          const { reason, names } = await bench.poll(path, { semver: "*" }, { verify: { secret: "keys" } });
          return [reason, ...names];
        };
        const first = await release(1);
        expect(await poll()).toEqual(["VerificationFailed"]);
        await sign(keys[0], first);
        expect(await poll()).toEqual(["Fetched", "v1"]);

        const second = await release(2);
        const signatureOf = (reference) =>
          `${reference.replace("@sha256:", ":sha256-")}${bundle === "true" ? "" : ".sig"}`;
        await call(programs.oras, ["tag", "--plain-http", signatureOf(first), signatureOf(second).split(":").at(-1)]);
        expect(await poll()).toEqual(["VerificationFailed", "v1"]);
        await sign(keys[1], second);
        expect(await poll()).toEqual(["VerificationFailed", "v1"]);
        await sign(keys[0], second);
        expect(await poll()).toEqual(["Fetched", "v2"]);

        bench.secret("keys", { "ci.pub": readFileSync(join(dir, `edwards-${bundle}.pub`)) });
        expect(await poll()).toEqual(["VerificationFailed", "v2"]);
        await sign(`edwards-${bundle}`, second);
        expect(await poll()).toEqual(["Fetched", "v2"]);
      },
    );
  },
);

describeWith(["oras"], "the emulator's registry", (programs) => {
  test("takes the same content twice", async () => {
    const registry = new LocalRegistry();
    const host = await registry.start(0);
    onTestFinished(() => registry.stop());
    write({ "twice/a.yaml": yaml("a") });
    for (const tag of ["1", "2"])
      await call(programs.oras, ["push", "--plain-http", `${host}/twice:${tag}`, "a.yaml"], "twice");
    expect(
      (await sourceBench([host]).poll({ oci: { url: `oci://${host}/twice`, tag: "2", insecure: true } })).names,
    ).toEqual(["a"]);
  });
});
