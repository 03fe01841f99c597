import { createServer, type Server } from "node:http";
import type { Forwarder } from "./forwarder.ts";

type Metric = { name: string; type: "gauge" | "counter"; help: string; read: (forwarder: Forwarder) => number };

const metric = (suffix: string, type: Metric["type"], help: string, read: Metric["read"]): Metric => ({
  name: `wakeline_forwarder_${suffix}`,
  type,
  help,
  read,
});

export const FORWARDER_METRICS = [
  metric("healthy", "gauge", "1 while every watch runs and publishing works.", (of) => Number(!of.problems().length)),
  metric("watches", "gauge", "Watches that are kept open.", (of) => of.counts().watches),
  metric("objects", "gauge", "Objects that the watches cover.", (of) => of.counts().objects),
  metric("pending_keys", "gauge", "Keys that wait to be published.", (of) => of.counts().pending),
  metric("wake_timers", "gauge", "Objects with a wake time.", (of) => of.counts().wakes),
  metric("published_total", "counter", "Messages published.", (of) => of.counts().published),
];

export function forwarderMetrics(forwarder: Forwarder): string {
  const lines = FORWARDER_METRICS.map(
    ({ name, type, help, read }) => `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n${name} ${read(forwarder)}\n`,
  );
  return lines.join("");
}

export type Probes = { problems: () => string[]; metrics: () => string | Promise<string> };

/**
 * Serves metrics and probes. Liveness checks only that the process responds, because a restart would not fix a failing
 * watch and would republish every key.
 */
export function probeServer(probes: Probes): Server {
  return createServer(async ({ url = "" }, response) => {
    const reply = (status: number, text: string): void => {
      response.writeHead(status, { "content-type": "text/plain; version=0.0.4; charset=utf-8" }).end(text);
    };
    const [path] = url.split("?");
    if (path === "/metrics") return reply(200, await probes.metrics());
    if (path === "/livez") return reply(200, "ok\n");
    if (path !== "/readyz") return reply(404, "not found\n");
    const problems = probes.problems();
    reply(problems.length === 0 ? 200 : 503, `${problems.join("\n") || "ok"}\n`);
  });
}
