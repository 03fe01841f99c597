import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { chmod, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";

export const KUBERNETES_VERSION = "1.34.3";
export const ETCD_VERSION = "3.6.5";

export type Origins = { kubernetes: string; etcd: string };

const OFFICIAL: Origins = {
  kubernetes: `https://dl.k8s.io/release/v${KUBERNETES_VERSION}/bin/linux`,
  etcd: `https://github.com/etcd-io/etcd/releases/download/v${ETCD_VERSION}`,
};

const DOWNLOAD_TIMEOUT_MS = 10 * 60_000;

async function download(url: string): Promise<Buffer> {
  const response = await fetch(url, { signal: AbortSignal.timeout(DOWNLOAD_TIMEOUT_MS) }).catch((error) => {
    throw new Error(`${url}: ${error.cause?.code ?? error.message}`, { cause: error });
  });
  if (!response.ok) throw new Error(`${url}: status ${response.status}`);
  return Buffer.from(await response.arrayBuffer());
}

async function downloadVerified(url: string, checksum: string | undefined, path: string): Promise<void> {
  const bytes = await download(url);
  if (createHash("sha256").update(bytes).digest("hex") !== checksum)
    throw new Error(`${url}: its SHA-256 is not the published one`);
  await writeFile(path, bytes);
}

/** Fetches the projects' own Linux builds into `folder`, each checked against the checksum published with it. */
export async function downloadReleases(folder: string, origins: Origins = OFFICIAL): Promise<void> {
  const arch = process.arch === "x64" ? "amd64" : process.arch;
  for (const name of ["kube-apiserver", "kube-controller-manager", "kubectl"]) {
    const url = `${origins.kubernetes}/${arch}/${name}`;
    await downloadVerified(url, (await download(`${url}.sha256`)).toString().trim().split(/\s/)[0], join(folder, name));
    await chmod(join(folder, name), 0o755);
  }
  const release = `etcd-v${ETCD_VERSION}-linux-${arch}`;
  const sums = (await download(`${origins.etcd}/SHA256SUMS`)).toString().split("\n");
  const checksum = sums.find((line) => line.trim().endsWith(`${release}.tar.gz`))?.split(/\s/)[0];
  const archive = join(folder, "etcd.tar.gz");
  await downloadVerified(`${origins.etcd}/${release}.tar.gz`, checksum, archive);
  await promisify(execFile)("tar", ["-xzf", archive, "-C", folder, "--strip-components=1", `${release}/etcd`]);
  await rm(archive);
}
