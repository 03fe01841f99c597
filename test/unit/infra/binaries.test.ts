import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { findBinaries } from "../../../infra/local/binaries.ts";
import { listenOnLoopback } from "../../../infra/local/processes.ts";
import { downloadReleases, ETCD_VERSION } from "../../../infra/local/releases.ts";
import { wakeline } from "../../support/cli.ts";

function folder() {
  const dir = mkdtempSync(join(tmpdir(), "wakeline-binaries-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  return dir;
}

async function releaseSite(kubectl) {
  const dir = folder();
  const release = `etcd-v${ETCD_VERSION}-linux-${process.arch === "x64" ? "amd64" : process.arch}`;
  mkdirSync(join(dir, release));
  writeFileSync(join(dir, release, "etcd"), "etcd");
  const archive = execFileSync("tar", ["-cz", "-C", dir, release]);
  const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");
  const server = createServer(({ url }, response) => {
    if (url.endsWith("SHA256SUMS")) response.end(`${sha256(archive)}  ${release}.tar.gz\n`);
    else if (url.endsWith(".tar.gz")) response.end(archive);
    else response.end(url.endsWith(".sha256") ? sha256("program") : url.endsWith("kubectl") ? kubectl : "program");
  });
  onTestFinished(() => server.close());
  const origin = `http://127.0.0.1:${await listenOnLoopback(server)}`;
  return { kubernetes: origin, etcd: origin };
}

test("releases are kept only if their checksums hold", async () => {
  const [good, bad] = [folder(), folder()];
  await downloadReleases(good, await releaseSite("program"));
  expect(readdirSync(good)).toEqual(["etcd", "kube-apiserver", "kube-controller-manager", "kubectl"]);
  await expect(downloadReleases(bad, await releaseSite("tampered"))).rejects.toThrow(
    "kubectl: its SHA-256 is not the published one",
  );
  expect(readdirSync(bad)).not.toContain("kubectl");
});

test("without the binaries, the demo says what is missing and renders the examples", async () => {
  const env = { PATH: "", WAKELINE_K8S_BIN: "", XDG_CACHE_HOME: folder(), WAKELINE_OFFLINE: "1" };
  const { code, stdout, stderr } = await wakeline(["demo"], { env });
  expect(stderr).toContain("the emulator needs etcd, kube-apiserver, kube-controller-manager");
  expect(stdout).toContain("+ Deployment events/default-brokercell-fanout");
  expect(code).toBe(0);
});

test("a fetch says first what it gets, and where it puts it", async () => {
  const [programs, cache, said] = [folder(), folder(), []];
  writeFileSync(join(programs, "micromamba"), "#!/bin/sh\nexit 1\n", { mode: 0o755 });
  const finding = findBinaries({ PATH: programs, XDG_CACHE_HOME: cache }, (line) => said.push(line));
  await expect(finding).rejects.toThrow("could not be fetched");
  expect(said).toEqual([expect.stringMatching(`^fetching Kubernetes \\S+ and etcd from conda-forge into ${cache}`)]);
});
