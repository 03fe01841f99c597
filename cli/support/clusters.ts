import { createConnector } from "../../shared/adapters/kube/connect.ts";
import { defaultKubeconfig, readContext } from "../../shared/adapters/kube/kubeconfig.ts";
import { modules } from "../../shared/controllers/index.ts";
import { InputError } from "../../shared/core/values/errors.ts";
import { type FleetFile, localMember } from "../../shared/engine/fleet-file/parse.ts";
import { readFleet } from "../../shared/engine/fleet-file/source.ts";
import { createCluster } from "../../shared/engine/write/executor.ts";
import { reportedCluster } from "../../shared/operations/dial-out/snapshot.ts";
import { installedFleet } from "../../shared/operations/installed.ts";
import type { Cluster } from "../../shared/sdk/contract.ts";
import { dialsOut, type Member } from "../../shared/sdk/member.ts";
import { CONCURRENT_CLUSTERS, inParallel } from "../../shared/sdk/parallel.ts";
import { UsageError } from "./options.ts";

export type ClusterOptions = { fleet?: string; cluster?: string; config?: string };

/** Short enough that a dead cluster hangs no command. */
export const REQUEST_TIMEOUT_MS = 10_000;

export const connect = createConnector(modules, REQUEST_TIMEOUT_MS);

export function openCluster(member: Member): Cluster {
  return createCluster(connect(member), { manager: "wakeline-cli", clusterPaused: member.paused });
}

/** The hub of a cluster that dials out. */
export function hubAmong(members: readonly Member[]): Cluster {
  const hub = members.find((member) => member.hub);
  if (!hub) throw new InputError("it dials out, and the fleet file marks no cluster as the hub");
  return openCluster({ ...hub, paused: false });
}

/** Opens a cluster for reading. A cluster that dials out is read from the snapshot in its mailbox. */
export const readerFor =
  (members: readonly Member[]) =>
  (member: Member): Cluster =>
    dialsOut(member) ? reportedCluster(member, hubAmong(members)) : openCluster(member);

/** Without a fleet file, a fleet of one: the kubeconfig context that `--cluster` names, or the current one. */
export function loadFleet({ fleet, cluster }: ClusterOptions): FleetFile & { namespace: string } {
  if (fleet) return { ...readFleet(fleet, modules), namespace: "default" };
  const kubeconfig = defaultKubeconfig(process.env);
  const { name, namespace = "default" } = readContext(kubeconfig, cluster);
  return {
    revision: 0,
    namespace,
    members: [{ ...localMember(name, modules), connection: { kubeconfig, context: name } }],
  };
}

export function pickMember({ members }: FleetFile, name: string | undefined): Member {
  const names = members.map((member) => member.name).join(", ");
  if (name === undefined && members.length > 1) throw new UsageError(`choose a cluster with --cluster: ${names}`);
  const member = members.find((candidate) => name === undefined || candidate.name === name);
  if (!member) throw new InputError(`the fleet file has no cluster ${name}; it has ${names}`);
  return member;
}

/** For commands that contact no cluster. With no cluster picked, every module is on. */
export function offlineMember({ fleet, cluster }: ClusterOptions): Member {
  return fleet && cluster ? pickMember(readFleet(fleet, modules), cluster) : localMember(cluster ?? "local", modules);
}

/** With no fleet file, reads the cluster's entry (name, modules and vars) from its standalone installation, if any. */
export async function withOwnEntry(member: Member, { fleet }: ClusterOptions): Promise<Member> {
  if (fleet) return member;
  // Ignore errors here. If the cluster is unreachable, the command's own first request reports that.
  const installed = await installedFleet(connect(member), modules).catch(() => undefined);
  return installed?.members[0] ? { ...installed.members[0], connection: member.connection } : member;
}

/** Runs `work` for the cluster that `--cluster` names, or for all at once. `work` reports its own failures. */
export function eachCluster<T>(
  options: ClusterOptions,
  work: (member: Member, fleet: FleetFile) => Promise<T>,
): Promise<T[]> {
  const fleet = loadFleet(options);
  const members = options.cluster ? [pickMember(fleet, options.cluster)] : fleet.members;
  return inParallel(members, async (member) => work(await withOwnEntry(member, options), fleet), CONCURRENT_CLUSTERS);
}
