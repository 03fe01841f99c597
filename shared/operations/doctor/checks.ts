import { randomBytes } from "node:crypto";
import type { ApiStore } from "../../adapters/kube/api-store.ts";
import { Discovery } from "../../adapters/kube/discovery.ts";
import { annotationOf, describe, type Live, type Manifest, refOf } from "../../core/objects/object.ts";
import { FORWARDER_ACCOUNT, SYSTEM_NAMESPACE } from "../../core/objects/well-known.ts";
import { equal, objectAt, without } from "../../core/values/json.ts";
import { firstFew, shellWord, summarize } from "../../core/values/text.ts";
import { reachesAdmit } from "../../engine/admission/probe.ts";
import { annotateHeartbeat, HEARTBEAT_KEY, PING, PONG, readHeartbeat } from "../../engine/watch/heartbeat.ts";
import type { Cluster } from "../../sdk/contract.ts";
import { ApiError } from "../../sdk/failures.ts";
import type { Member } from "../../sdk/member.ts";
import { kindsOf, type Module } from "../../sdk/module.ts";
import { inParallel } from "../../sdk/parallel.ts";
import { STANDALONE_NAME } from "../../standalone/names.ts";
import { policyManifests } from "../manifests/policies.ts";
import { conversionProblem, managedProblem, runningControllers, sharedCrds } from "../membership/upstream.ts";
import { waitFor } from "../wait.ts";
import { missingRights, undeclaredRights } from "./permissions.ts";

export type Patient = { member: Member; modules: Module[]; store: ApiStore; cluster: Cluster };

/**
 * The flags that a suggested command needs, to use the same fleet file and reach the same cluster as an administrator.
 */
export type Flags = { fleet?: string; config?: string; kubeconfig?: string; context?: string };

/** A cluster, and whether `serve all` serves it. */
export type Installed = Member & Flags & { standalone: boolean };

export type Finding = { result: "ok" | "failed" | "unknown"; detail: string };

export type Check = {
  name: string;
  remedy: (member: Installed) => string;
  run: (patient: Patient) => Promise<Finding>;
};

/** Covers a cold start of the function. */
const ROUND_TRIP_TIMEOUT_MS = 15_000;

/**
 * The flags that select the cluster. If its context is unknown, `${CONTEXT:?}` makes the shell stop, because the
 * current context might be another cluster's.
 */
const reach = ({ kubeconfig, context }: Installed): string =>
  `${kubeconfig ? `--kubeconfig ${shellWord(kubeconfig)} ` : ""}--context ${context ? shellWord(context) : '"${CONTEXT:?}"'}`;

function install(member: Installed): string {
  const { name, standalone, fleet, config } = member;
  const configFlag = config ? ` --config ${shellWord(config)}` : "";
  const fleetFlag = fleet ? ` --fleet ${shellWord(fleet)}` : "";
  return `wakeline join --repair${standalone ? " --standalone" : ""}${fleetFlag}${configFlag} --cluster ${shellWord(name)} ${reach(member)}`;
}

const showLog = (member: Installed): string =>
  `kubectl ${reach(member)} -n ${SYSTEM_NAMESPACE} logs deployment/${member.standalone ? STANDALONE_NAME : FORWARDER_ACCOUNT}`;

/** A command that restores the Deployment and its rights, and shows the log if that does not help. */
const revive = (member: Installed): string => `${install(member)} --timeout 2m || ${showLog(member)}`;

function verdict(problems: string[], words: string, fine: string): Finding {
  return problems.length === 0
    ? { result: "ok", detail: fine }
    : { result: "failed", detail: `${words}${firstFew(problems).join(", ")}` };
}

async function ifAllowed(action: string, check: () => Promise<Finding>): Promise<Finding> {
  try {
    return await check();
  } catch (error) {
    if (!(error instanceof ApiError && error.code === 403)) throw error;
    return { result: "unknown", detail: `these credentials may not ${action}` };
  }
}

function crdFinding(
  cluster: Cluster,
  modules: Module[],
  problemOf: (crd: Live) => string | undefined,
  fine: string,
): Promise<Finding> {
  return ifAllowed("read CRDs", async () =>
    verdict(
      (await sharedCrds(cluster, modules)).flatMap((crd) => problemOf(crd) ?? []),
      "",
      fine,
    ),
  );
}

/** Compares a policy's spec, except for `matchConstraints`, the only place where the server fills in defaults. */
function isInForce(wanted: Manifest, live: Live | undefined): boolean {
  const [given, stored] = [wanted, live].map((object) => without(objectAt(object, "spec"), "matchConstraints"));
  return equal(given, stored);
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
      // Declare no kinds, so that each one is really looked up on the server.
      const discovery = new Discovery(store.http, []);
      const served = await Promise.all(definitions.map(({ resource }) => discovery.resolve(resource)));
      const missing = definitions
        .filter(({ isOptional }, index) => !served[index] && !isOptional)
        .map(({ resource }) => `${resource.plural}.${resource.group}`);
      return verdict(missing, "missing: ", `${served.filter(Boolean).length} served`);
    },
  },
  {
    name: "permissions",
    remedy: install,
    async run({ store, member, modules }) {
      const lacks = (await missingRights(store, member, modules)).map(
        ({ user, rights }) => `${user}: ${firstFew(rights).join(", ")}`,
      );
      const refused = lacks.length === 0 ? await undeclaredRights(store, modules) : [];
      if (refused.length > 0)
        return { result: "failed", detail: `a module's \`permissions\` lack a right: ${summarize(refused)}` };
      return lacks.length === 0
        ? { result: "ok", detail: "all granted" }
        : { result: "failed", detail: `not allowed: ${lacks.join("; ")}` };
    },
  },
  {
    name: "upstream controllers",
    remedy: () =>
      "scale it to zero, or switch our module off in the fleet file: two controllers would undo each other's work",
    async run({ modules, cluster }) {
      return ifAllowed("list workloads", async () =>
        verdict(await runningControllers(cluster, modules), "also running: ", "none found"),
      );
    },
  },
  {
    name: "managed add-ons",
    remedy: () =>
      "switch the provider's add-on off, or our module in the fleet file: both would act on the same objects",
    run: ({ modules, cluster }) => crdFinding(cluster, modules, managedProblem, "none found"),
  },
  {
    name: "upstream CRDs",
    remedy: (member) => `${install(member)} --take-over`,
    run: ({ modules, cluster }) => crdFinding(cluster, modules, conversionProblem, "none needs a webhook"),
  },
  {
    name: "forwarder",
    remedy: revive,
    async run({ cluster }) {
      const { alive, lastBeat } = readHeartbeat(await cluster.get(HEARTBEAT_KEY), new Date());
      if (alive) return { result: "ok", detail: "its heartbeat is current" };
      return { result: "failed", detail: lastBeat ? `no heartbeat since ${lastBeat}` : "no heartbeat yet" };
    },
  },
  {
    name: "webhook",
    remedy: (member) =>
      member.standalone
        ? `check that the API server may reach port 8443 of the pod, and read its log: ${showLog(member)}`
        : `check that admit is up and has this cluster's secret, then: ${install(member)}`,
    async run({ member, cluster }) {
      if (await reachesAdmit(cluster)) return { result: "ok", detail: "the API server reaches admit" };
      return member.paused
        ? { result: "unknown", detail: "admit changes nothing in a paused cluster" }
        : { result: "failed", detail: "the API server does not reach admit" };
    },
  },
  {
    name: "policies",
    remedy: install,
    async run({ modules, cluster }) {
      return ifAllowed("read admission policies", async () => {
        const wanted = await policyManifests(modules);
        const faults = await inParallel(wanted, async (object) =>
          isInForce(object, await cluster.get(refOf(object))) ? [] : [describe(object)],
        );
        return verdict(faults.flat(), "missing or changed: ", wanted.length > 0 ? "in force" : "none needed");
      });
    },
  },
  {
    name: "round trip",
    remedy: (member) =>
      member.standalone
        ? revive(member)
        : `fix any failure above first; then look at the subscription wakeline-${member.name}, in the reconcile function's log, and for "publish failed" in: ${showLog(member)}`,
    async run({ cluster }) {
      const [nonce, started] = [randomBytes(8).toString("hex"), Date.now()];
      await annotateHeartbeat(cluster, PING, nonce);
      const isAnswered = async (): Promise<boolean> => {
        const lease = await cluster.get(HEARTBEAT_KEY);
        return lease !== undefined && annotationOf(lease, PONG) === nonce;
      };
      await waitFor("the function's answer", isAnswered, { timeoutMs: ROUND_TRIP_TIMEOUT_MS });
      return { result: "ok", detail: `watch, delivery, pass and patch took ${Date.now() - started} ms` };
    },
  },
];
