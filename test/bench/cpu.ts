import { readdirSync, readFileSync } from "node:fs";
import { mapValues } from "./figures.ts";

/** What to look for in a child's command line. */
const PROGRAMS = {
  apiServer: "kube-apiserver",
  etcd: "--listen-peer-urls",
  controllerManager: "kube-controller-manager",
  forwarder: "functions/forward",
  reconcile: "functions/reconcile",
  admit: "serve\0admit",
  resident: "resident.mjs",
};

const read = (pid, file) => readFileSync(`/proc/${pid}/${file}`, "utf8");

const cpuMs = (pid) =>
  readdirSync(`/proc/${pid}/task`).reduce((sum, id) => sum + read(pid, `task/${id}/schedstat`).split(" ")[0] / 1e6, 0);

function snapshot() {
  const children = read("self", `task/${process.pid}/children`).trim().split(" ");
  const pids = mapValues(PROGRAMS, (word) => children.find((pid) => read(pid, "cmdline").includes(word)));
  return mapValues({ ...pids, loadAndBroker: process.pid }, (pid) => (pid ? cpuMs(pid) : 0));
}

/** Starts counting. The result gives each process's CPU time since, in milliseconds for each of `count` things. */
export function cpuMeter() {
  const before = snapshot();
  return (count) =>
    Object.fromEntries(Object.entries(snapshot()).map(([name, total]) => [name, (total - before[name]) / count]));
}
