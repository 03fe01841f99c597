import { modules } from "../../shared/controllers/index.ts";
import type { Manifest } from "../../shared/core/objects/object.ts";
import { InputError } from "../../shared/core/values/errors.ts";
import type { FleetFile } from "../../shared/engine/fleet-file/parse.ts";
import { installManifests } from "../../shared/operations/manifests/install.ts";
import { commandsToMount, withMountedFiles } from "../../shared/operations/manifests/mounted-files.ts";
import type { Standalone } from "../../shared/operations/manifests/standalone.ts";
import { webhookManifests } from "../../shared/operations/manifests/webhooks.ts";
import { dialsOut, type Member } from "../../shared/sdk/member.ts";
import { type ClusterOptions, offlineMember } from "./clusters.ts";
import { readText } from "./files.ts";
import { UsageError } from "./options.ts";
import { standaloneEntry } from "./standalone.ts";
import { tell } from "./terminal.ts";

export type InstallOptions = ClusterOptions & {
  image?: string;
  standalone?: boolean;
  modules?: string;
  deployment: boolean;
  flowControl: boolean;
  project?: string;
  admitUrl?: string;
  caFile?: string;
  crds: boolean;
  upstreamCrds: boolean;
  webhooks: boolean;
  onlyWebhooks?: boolean;
  /** The fleet file that the standalone Deployment reads, if it is to be kept. */
  installed?: FleetFile;
  /** The cluster is enrolled on a hub. Only read without a fleet file. */
  isEnrolled?: boolean;
};

async function webhooks(member: Member, options: InstallOptions): Promise<Manifest[]> {
  const { admitUrl, admitCertificateAuthority } = member.cloud ?? {};
  const baseUrl = options.admitUrl ?? admitUrl;
  if (baseUrl && member.admissionSecrets.length > 0) {
    const caBundle = options.caFile ? await readText(options.caFile) : admitCertificateAuthority;
    return webhookManifests(member, modules, { baseUrl, caBundle }, options.standalone);
  }
  const cause = baseUrl
    ? `cluster ${member.name} has no admissionSecrets in the fleet file`
    : "give --admit-url, or cloud.admitUrl in the fleet file";
  if (options.onlyWebhooks) throw new InputError(`no webhooks: ${cause}`);
  tell(`warning: the webhooks are left out: ${cause}`);
  return [];
}

async function installation(member: Member, options: InstallOptions, standalone?: Standalone): Promise<Manifest[]> {
  const { deployment, crds, upstreamCrds, flowControl } = options;
  const image = deployment ? options.image : undefined;
  if (deployment && !image) throw new UsageError("--image is needed: the image built from infra/Containerfile");
  if (!standalone && !member.cloud?.project)
    tell("warning: the forwarder will not start without a project: give --project, or cloud.project in the fleet file");
  const wanted = crds ? (upstreamCrds ? "all" : "own") : "none";
  return installManifests(member, modules, { image, crds: wanted, flowControl, standalone });
}

/** The cluster as the flags amend it, and all that it needs, in the order to apply it. */
export type Installation = { member: Member; objects: Manifest[]; standalone?: Standalone };

async function forFunctions(options: InstallOptions): Promise<Installation> {
  if (options.modules !== undefined) throw new UsageError("--modules needs --standalone");
  if (!options.deployment) throw new UsageError("--no-deployment needs --standalone");
  if (!options.cluster) throw new UsageError("required option '--cluster <name>' not specified");
  const listed = offlineMember(options);
  const member = options.project ? { ...listed, cloud: { ...listed.cloud, project: options.project } } : listed;
  const objects = [
    ...(options.onlyWebhooks ? [] : await installation(member, options)),
    ...(options.webhooks ? await webhooks(member, options) : []),
  ];
  return { member, objects };
}

async function forStandalone(options: InstallOptions): Promise<Installation> {
  const { deployment } = options;
  if (deployment && (options.admitUrl ?? options.caFile) !== undefined)
    throw new UsageError("with --standalone, --admit-url and --ca-file need --no-deployment");
  const { member, revision, lists, hasNoFleetFile, ...entry } = standaloneEntry(options);
  const isDialling = options.fleet ? dialsOut(member) : options.isEnrolled;
  // Drop the inbound webhooks and their secrets, since nothing can call a cluster that dials out.
  const settings = isDialling && entry.settings ? { ...entry.settings, inboundWebhooks: [] } : entry.settings;
  for (const command of commandsToMount(withMountedFiles(member, settings).files))
    tell(
      `The pod reads the fleet file's secrets from a Secret. If you have not made it yet, run afterwards:\n  ${command}`,
    );
  const standalone = { revision, settings, lists, hasNoFleetFile, admission: options.webhooks, dialsOut: isDialling };
  const hooks = (): Promise<Manifest[]> =>
    deployment ? webhookManifests(member, modules, "service", true) : webhooks(member, options);
  const objects = [
    ...(options.onlyWebhooks ? [] : await installation(member, options, standalone)),
    ...(options.webhooks ? await hooks() : []),
  ];
  return { member, objects, standalone };
}

export const installationOf = (options: InstallOptions): Promise<Installation> =>
  options.standalone || dialsOut(offlineMember(options))
    ? forStandalone({ ...options, standalone: true })
    : forFunctions(options);
