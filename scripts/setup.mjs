// Installs the dependencies and builds, each only when needed. It has no dependencies, so that it runs in a fresh clone.
import { execSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));

const read = (path) => (existsSync(path) ? readFileSync(path, "utf8") : undefined);

function isInstalled() {
  const wanted = Object.entries(JSON.parse(read("package-lock.json")).packages);
  const version = (path) => JSON.parse(read(`${path}/package.json`) ?? "{}").version;
  return wanted.every(([path, entry]) => path === "" || entry.optional || version(path) === entry.version);
}

function sourceDigest() {
  const hash = createHash("sha256");
  const folders = ["cli", "functions", "infra", "library", "scripts", "shared", "ui"];
  const sources = folders.flatMap((folder) =>
    readdirSync(folder, { recursive: true }).map((name) => `${folder}/${name}`),
  );
  for (const path of [
    ...sources.filter((name) => /\.(tsx?|mjs|css|html|svg)$/.test(name)).sort(),
    "package.json",
    "package-lock.json",
  ]) {
    if (statSync(path).isFile()) hash.update(path).update(readFileSync(path));
  }
  return hash.digest("hex");
}

// Standard output belongs to the command that called us, such as `npm pack --json`.
const stdio = ["ignore", process.stderr, process.stderr];

if (!isInstalled()) {
  console.error("fetching the packages of package-lock.json into node_modules");
  // The flags undo what npm passes down during a global or production install from git.
  execSync("npm ci --ignore-scripts --include=dev --global=false --dry-run=false", { stdio });
}

const STAMP = "dist/.source-digest";
const digest = sourceDigest();
if (read(STAMP) !== digest) {
  await import("./build.mjs");
  writeFileSync(STAMP, digest);
}

// Only a package needs the declarations, and they take longer than the whole build.
if (process.env.npm_lifecycle_event === "prepare" && !existsSync("dist/types")) {
  execSync("node node_modules/typescript/bin/tsc -p library", { stdio });
}
