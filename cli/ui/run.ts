import { spawn } from "node:child_process";
import { watchFile } from "node:fs";
import { apiFeed } from "../../shared/adapters/kube/api-feed.ts";
import type { ApiStore } from "../../shared/adapters/kube/api-store.ts";
import { createConnector } from "../../shared/adapters/kube/connect.ts";
import { modules } from "../../shared/controllers/index.ts";
import type { Window } from "../../shared/core/values/windows.ts";
import { followFleet } from "../../shared/engine/fleet-file/source.ts";
import { createCluster } from "../../shared/engine/write/executor.ts";
import type { Store } from "../../shared/engine/write/store.ts";
import { reportedCluster } from "../../shared/operations/dial-out/snapshot.ts";
import { openHub } from "../../shared/operations/rollout.ts";
import { systemClock } from "../../shared/sdk/clock.ts";
import type { Cluster } from "../../shared/sdk/contract.ts";
import { dialsOut, type Member } from "../../shared/sdk/member.ts";
import { type ClusterOptions, loadFleet, pickMember, REQUEST_TIMEOUT_MS, withOwnEntry } from "../support/clusters.ts";
import { print, tell } from "../support/terminal.ts";
import { type Api, createApi } from "./api.ts";
import { Mirror, type OnChange } from "./mirror.ts";
import { serveUi } from "./server.ts";

const OPENERS: Partial<Record<NodeJS.Platform, string>> = { darwin: "open", win32: "explorer" };

const FLEET_POLL_MS = 1000;
/** How often to list a cluster that cannot be watched. A large fleet is limited to 20 clusters a second. */
const relistMsFor = (clusters: number): number => Math.max(1500, 50 * clusters);

/**
 * Starts the UI, and returns its address with the token. If `kubeconfig` is given, its context for each cluster
 * replaces that cluster's connection.
 */
export async function startUi(options: ClusterOptions & { port?: number; kubeconfig?: string }): Promise<string> {
  const { fleet, cluster, kubeconfig } = options;
  const first = loadFleet(options);
  const own = fleet ? [] : [await withOwnEntry(pickMember(first, undefined), options)];
  if (fleet && cluster) pickMember(first, cluster);
  const followed =
    fleet &&
    followFleet(fleet, modules, systemClock, (_, message, fields) => tell(`warning: ${message}: ${fields?.error}`));
  const all = (): Member[] => (followed ? followed().members : own);
  const members = (): Member[] => all().filter(({ name }) => !followed || name === (cluster ?? name));

  const connect = createConnector(modules, REQUEST_TIMEOUT_MS);
  const mirrors = new WeakMap<ApiStore, Mirror>();
  function storeOf(member: Member, onChange?: OnChange): Store {
    const isReplaced = kubeconfig !== undefined && !dialsOut(member);
    const store = connect(isReplaced ? { ...member, connection: { kubeconfig, context: member.name } } : member);
    if (!onChange) return store;
    const relistMs = (): number => relistMsFor(all().length);
    const mirror = mirrors.get(store) ?? new Mirror(store, { feed: apiFeed(store), clock: systemClock, relistMs });
    mirrors.set(store, mirror);
    return mirror.storeFor(onChange);
  }
  const hub = (onChange?: OnChange): Cluster => openHub(all(), (member) => storeOf(member, onChange));
  const open = (member: Member, onChange?: OnChange): Cluster =>
    dialsOut(member)
      ? reportedCluster(member, hub(onChange))
      : createCluster(storeOf(member, onChange), { manager: "wakeline-cli", clusterPaused: member.paused });
  const windows = (): Window[] => (followed ? (followed().settings?.windows ?? []) : []);
  const api = createApi({ members, open, hub, windows, clock: systemClock });

  // The requests to wake when the fleet file is edited. Only the latest are kept, since older ones have ended.
  const waiting: OnChange[] = [];
  if (followed)
    watchFile(fleet, { interval: FLEET_POLL_MS, persistent: false }, () => {
      followed({ fresh: true });
      for (const onChange of waiting.splice(0)) onChange();
    });
  const ask: Api = (path, order, onChange) => {
    if (onChange && waiting.push(onChange) > 100) waiting.shift();
    return api(path, order, onChange);
  };
  return (await serveUi(ask, options.port)).address;
}

export async function runUi(options: ClusterOptions & { port?: number; open: boolean }): Promise<void> {
  const address = await startUi(options);
  print(address);
  tell("The address holds a token that gives your access to the clusters. Press Ctrl-C to stop.");
  if (!options.open) return;
  const opener = spawn(OPENERS[process.platform] ?? "xdg-open", [address], { stdio: "ignore", detached: true });
  opener.on("error", () => tell("No browser could be opened: open the address yourself.")).unref();
}
