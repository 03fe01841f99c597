import { randomBytes } from "node:crypto";
import type { ApiStore } from "../../adapters/kube/api-store.ts";
import { Discovery } from "../../adapters/kube/discovery.ts";
import { annotationOf, describe } from "../../core/objects/object.ts";
import { kinds, type Resource } from "../../core/objects/resources.ts";
import { numberAt } from "../../core/values/json.ts";
import { firstFew } from "../../core/values/text.ts";
import { reachesAdmit } from "../../engine/admission/probe.ts";
import { annotateHeartbeat, HEARTBEAT_KEY, PING, PONG, readHeartbeat } from "../../engine/watch/heartbeat.ts";
import type { Cluster } from "../../sdk/contract.ts";
import { ApiError } from "../../sdk/failures.ts";
import type { Member } from "../../sdk/member.ts";
import { kindsOf, type Module } from "../../sdk/module.ts";
import { waitFor } from "../wait.ts";
import { missingRights } from "./permissions.ts";

export type Patient = { member: Member; modules: Module[]; store: ApiStore; cluster: Cluster };

export type Finding = { result: "ok" | "failed" | "unknown"; detail: string };

export type Check = { name: string; remedy: (member: Member) => string; run: (patient: Patient) => Promise<Finding> };

/** Covers a cold start of the function. */
const ROUND_TRIP_TIMEOUT_MS = 15_000;

/** The workloads of the controllers that a module replaces, as their own manifests install them. */
const UPSTREAM: Record<string, { resource: Resource; name: string; namespace?: string }[]> = {
  brokercells: [{ resource: kinds.Deployment, namespace: "cloud-run-events", name: "controller" }],
  "config-connector": [{ resource: kinds.StatefulSet, name: "configconnector-operator" }],
  sizing: ["vpa-admission-controller", "vpa-updater"].map((name) => ({ resource: kinds.Deployment, name })),
  releases: [{ resource: kinds.Deployment, name: "kruise-rollout-controller-manager" }],
};

const install = ({ name }: Member, flags = "--image IMAGE"): string =>
  `wakeline manifests --cluster ${name} ${flags} | kubectl apply --server-side -f -`;

function verdict(problems: string[], words: string, fine: string): Finding {
  return problems.length === 0
    ? { result: "ok", detail: fine }
    : { result: "failed", detail: `${words}${firstFew(problems).join(", ")}` };
}

/** The other checks mean nothing if this one fails. */
export const CREDENTIALS: Check = {
  name: "credentials",
  remedy: () =>
    "check the cluster's connection in the fleet file, and that its API server is up and reachable from here",
  async run({ store }) {
    const { status } = await store.http.request({ method: "GET", path: "/api" });
    return verdict(status === 200 ? [] : [String(status)], "the API server answers with status ", "accepted");
  },
};

export const CHECKS: Check[] = [
  {
    name: "CRDs",
    remedy: install,
    async run({ modules, store }) {
      const definitions = kindsOf(modules);
      // With nothing declared, each kind is really looked up.
      const discovery = new Discovery(store.http, []);
      const served = await Promise.all(definitions.map(({ resource }) => discovery.resolve(resource)));
      const missing = definitions
        .filter((_, index) => !served[index])
        .map(({ resource }) => `${resource.plural}.${resource.group}`);
      return verdict(missing, "missing: ", `${definitions.length} served`);
    },
  },
  {
    name: "permissions",
    remedy: install,
    run: async ({ store, member, modules }) =>
      verdict(await missingRights(store, member, modules), "not allowed: ", "all granted"),
  },
  {
    name: "upstream controllers",
    remedy: () =>
      "scale it to zero, or switch our module off in the fleet file: two controllers would undo each other's work",
    async run({ modules, cluster }) {
      const look = async ({ resource, name, namespace }: (typeof UPSTREAM)[string][number]): Promise<string[]> => {
        const found = (await cluster.list({ ...resource, namespace })).filter((live) => live.metadata.name === name);
        return found.filter((live) => numberAt(live, "spec", "replicas") !== 0).map(describe);
      };
      try {
        return verdict(
          (await Promise.all(modules.flatMap(({ name }) => UPSTREAM[name] ?? []).map(look))).flat(),
          "also running: ",
          "none found",
        );
      } catch (error) {
        if (error instanceof ApiError && error.code === 403)
          return { result: "unknown", detail: "these credentials may not list workloads" };
        throw error;
      }
    },
  },
  {
    name: "forwarder",
    remedy: () => "read its log: kubectl -n wakeline-system logs deployment/wakeline-forwarder",
    async run({ cluster }) {
      const { alive, lastBeat = "ever" } = readHeartbeat(await cluster.get(HEARTBEAT_KEY), new Date());
      return verdict(alive ? [] : [lastBeat], "no heartbeat since ", "its heartbeat is current");
    },
  },
  {
    name: "webhook",
    remedy: (member) =>
      `check that admit is up and has this cluster's secret, then: ${install(member, "--only-webhooks")}`,
    async run({ member, cluster }) {
      if (await reachesAdmit(cluster)) return { result: "ok", detail: "the API server reaches admit" };
      return member.paused
        ? { result: "unknown", detail: "admit changes nothing in a paused cluster" }
        : { result: "failed", detail: "the API server does not reach admit" };
    },
  },
  {
    name: "round trip",
    remedy: ({ name }) =>
      `look for "publish failed" in the forwarder's log, at the subscription wakeline-${name}, and in the reconcile function's log`,
    async run({ cluster }) {
      const [nonce, started] = [randomBytes(8).toString("hex"), Date.now()];
      await annotateHeartbeat(cluster, PING, nonce);
      const isAnswered = async (): Promise<boolean> => {
        const lease = await cluster.get(HEARTBEAT_KEY);
        return lease !== undefined && annotationOf(lease, PONG) === nonce;
      };
      await waitFor("the function's answer", isAnswered, { timeoutMs: ROUND_TRIP_TIMEOUT_MS });
      return { result: "ok", detail: `watch, Pub/Sub, function and patch took ${Date.now() - started} ms` };
    },
  },
];
