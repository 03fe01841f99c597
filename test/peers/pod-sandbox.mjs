// Runs one container, as the first process of private mount, network and PID namespaces. The network has only loopback, so
// a pod may listen on every address, as its manifest says. Unix sockets in FOLDER connect it to the test.
// Usage: node pod-sandbox.mjs FOLDER OUTBOUND_PORTS INBOUND_PORTS
import { execFileSync, spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { createServer } from "node:net";
import { relay } from "./relay.mjs";

const [folder, outbound, inbound] = process.argv.slice(2);
const ports = (list) => list.split(",").filter(Boolean).map(Number);

execFileSync("ip", ["link", "set", "lo", "up"]);
// runc must leave the machine's control groups alone. A bind remount holds for this namespace only.
for (const [, path, type] of readFileSync("/proc/mounts", "utf8")
  .split("\n")
  .map((line) => line.split(" ")))
  if (type?.startsWith("cgroup")) execFileSync("mount", ["-o", "remount,bind,ro", path]);

for (const port of ports(outbound)) await relay({ host: "127.0.0.1", port }, { path: `${folder}/out-${port}` });
for (const port of ports(inbound)) await relay({ path: `${folder}/in-${port}` }, { host: "127.0.0.1", port });

const args = ["--root", `${folder}/state`, "--rootless=true", "run", "--no-new-keyring", "--bundle", folder, "pod"];
const runc = spawn("runc", args, { stdio: ["ignore", "pipe", "pipe"] });
for (const output of [runc.stdout, runc.stderr]) output.pipe(process.stdout);
runc.on("close", (code) => process.exit(code ?? 1));
// unshare passes no signal on. runc does.
createServer(() => runc.kill("SIGTERM")).listen(`${folder}/terminate`);
