import { OutsideError } from "../../shared/sdk/failures.ts";

/** Each cluster's Prometheus answers with the scenario's `metrics`. As faults it is slow, dead, empty, or gives NaN. */
export function simulatedPrometheus(simulation, hazard) {
  const request = async ({ url, body }) => {
    await hazard();
    if (simulation.fault(0.1)) throw new OutsideError("HostUnreachable", "injected");
    const cluster = simulation.clusters.find(({ member }) => url.startsWith(member.prometheus.url));
    const { query, time } = Object.fromEntries(new URLSearchParams(body));
    const value = simulation.fault(0.2)
      ? simulation.random.pick([undefined, Number.NaN])
      : simulation.metrics(cluster, query);
    simulation.answers.push({ cluster, query, timeMs: Math.round(time * 1000), value });
    const result = value === undefined ? [] : [{ metric: {}, value: [Number(time), String(value)] }];
    await hazard();
    const reply = { status: "success", data: { resultType: "vector", result } };
    return { status: 200, body: Buffer.from(JSON.stringify(reply)) };
  };
  return { request };
}
