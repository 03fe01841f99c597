import { writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { freePort, listenOnLoopback, Supervisor } from "../../infra/local/processes.ts";
import { run } from "../support/cli.ts";
import { eventually } from "../support/world.ts";

export const seriesName = (metric, labels) =>
  `${metric}{${Object.entries(labels).map(([name, value]) => `${name}=${JSON.stringify(value)}`)}}`;

/** cAdvisor's two metrics, once a minute, for containers that each have `labels`, `cores`, `bytes`, `fromDays` and `untilDays` ago. */
function openMetrics(containers) {
  const now = Math.floor(Date.now() / 1000);
  const family = (metric, valueAt) =>
    containers.flatMap((container) => {
      const { labels, fromDays, untilDays = 0 } = container;
      const [name, first] = [seriesName(metric, labels), now - Math.round(fromDays * 86_400)];
      const minutes = Math.round((fromDays - untilDays) * 1440);
      return Array.from(
        { length: minutes },
        (_, minute) => `${name} ${valueAt(container, minute)} ${first + 60 * minute}`,
      );
    });
  return [
    ...family("container_cpu_usage_seconds_total", ({ cores }, minute) => cores * 60 * minute),
    ...family("container_memory_working_set_bytes", ({ bytes }) => bytes),
    "# EOF\n",
  ].join("\n");
}

/** A real Prometheus on loopback. It holds a backfilled history, and scrapes the lines that `expose` gives every second. */
export class TestPrometheus {
  supervisor = new Supervisor();

  constructor(programs, dir) {
    Object.assign(this, { programs, dir, data: join(dir, "tsdb") });
  }

  async prepare(containers, expose) {
    const [history, config] = [join(this.dir, "history.txt"), join(this.dir, "prometheus.json")];
    await writeFile(history, openMetrics(containers));
    const backfill = ["tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=240h", history, this.data];
    const { code, stderr } = await run(this.programs.promtool, backfill);
    if (code !== 0) throw new Error(stderr);
    this.exporter = createServer(async (_, response) => {
      const lines = await expose().catch(() => []);
      response.writeHead(200, { "content-type": "text/plain; version=0.0.4" }).end(`${lines.join("\n")}\n`);
    });
    const targets = [`127.0.0.1:${await listenOnLoopback(this.exporter)}`];
    const scrapes = [{ job_name: "shop", scrape_interval: "1s", static_configs: [{ targets }] }];
    await writeFile(config, JSON.stringify({ scrape_configs: scrapes }));
    const address = `127.0.0.1:${await freePort()}`;
    this.url = `http://${address}`;
    this.args = [`--config.file=${config}`, `--storage.tsdb.path=${this.data}`, `--web.listen-address=${address}`];
  }

  async start() {
    const logFile = join(this.dir, "prometheus.log");
    this.child = this.supervisor.start({
      name: "prometheus",
      command: this.programs.prometheus,
      args: this.args,
      logFile,
    });
    const isReady = () =>
      fetch(`${this.url}/-/ready`).then(
        ({ ok }) => ok,
        () => false,
      );
    await this.child.until(eventually("Prometheus", isReady));
  }

  async stop() {
    await this.supervisor.stop();
    this.exporter?.close().closeAllConnections();
  }
}
