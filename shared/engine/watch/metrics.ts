import { createServer, type Server } from "node:http";
import type { Forwarder } from "./forwarder.ts";

function prometheusText(forwarder: Forwarder): string {
  const { objects, watches, pending, published, wakes } = forwarder.counts();
  const metrics: [name: string, type: string, help: string, value: number][] = [
    ["healthy", "gauge", "1 while every watch runs and publishing works.", Number(forwarder.problems().length === 0)],
    ["watches", "gauge", "Watches that are kept open.", watches],
    ["objects", "gauge", "Objects that the watches cover.", objects],
    ["pending_keys", "gauge", "Keys that wait to be published.", pending],
    ["wake_timers", "gauge", "Objects with a wake time.", wakes],
    ["published_total", "counter", "Messages published.", published],
  ];
  const lines = metrics.map(([suffix, type, help, value]) => {
    const name = `wakeline_forwarder_${suffix}`;
    return `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n${name} ${value}\n`;
  });
  return lines.join("");
}

/** Liveness asks only whether the process answers: a restart would not mend a watch, and would republish every key. */
export function probeServer(forwarder: Forwarder): Server {
  return createServer(({ url }, response) => {
    const reply = (status: number, text: string): void => {
      response.writeHead(status, { "content-type": "text/plain; version=0.0.4; charset=utf-8" }).end(text);
    };
    if (url === "/metrics") return reply(200, prometheusText(forwarder));
    if (url === "/livez") return reply(200, "ok\n");
    if (url !== "/readyz") return reply(404, "not found\n");
    const problems = forwarder.problems();
    reply(problems.length === 0 ? 200 : 503, `${problems.join("\n") || "ok"}\n`);
  });
}
