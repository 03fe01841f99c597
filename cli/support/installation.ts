import { modules } from "../../shared/controllers/index.ts";
import type { Manifest } from "../../shared/core/objects/object.ts";
import { InputError } from "../../shared/core/values/errors.ts";
import { installManifests } from "../../shared/operations/manifests/install.ts";
import { webhookManifests } from "../../shared/operations/manifests/webhooks.ts";
import type { Member } from "../../shared/sdk/member.ts";
import { type ClusterOptions, offlineMember } from "./clusters.ts";
import { readText } from "./files.ts";
import { UsageError } from "./options.ts";
import { tell } from "./terminal.ts";

export type InstallOptions = ClusterOptions & {
  image?: string;
  project?: string;
  admitUrl?: string;
  caFile?: string;
  crds: boolean;
  upstreamCrds: boolean;
  webhooks: boolean;
  onlyWebhooks?: boolean;
};

async function webhooks(member: Member, options: InstallOptions): Promise<Manifest[]> {
  const { admitUrl, admitCertificateAuthority } = member.cloud ?? {};
  const baseUrl = options.admitUrl ?? admitUrl;
  if (baseUrl && member.admissionSecrets.length > 0) {
    const caBundle = options.caFile ? await readText(options.caFile) : admitCertificateAuthority;
    return webhookManifests(member, modules, { baseUrl, caBundle });
  }
  const cause = baseUrl
    ? `cluster ${member.name} has no admissionSecrets in the fleet file`
    : "give --admit-url, or cloud.admitUrl in the fleet file";
  if (options.onlyWebhooks) throw new InputError(`no webhooks: ${cause}`);
  tell(`warning: the webhooks are left out: ${cause}`);
  return [];
}

async function installation(member: Member, { image, crds, upstreamCrds }: InstallOptions): Promise<Manifest[]> {
  if (!image) throw new UsageError("--image is needed: the forwarder's image, built from infra/Containerfile");
  if (!member.cloud?.project)
    tell("warning: the forwarder will not start without a project: give --project, or cloud.project in the fleet file");
  return installManifests(member, modules, { image, crds: crds ? (upstreamCrds ? "all" : "own") : "none" });
}

/** The cluster as the flags amend it, and all that it needs, in the order to apply it. */
export async function installationOf(options: InstallOptions): Promise<{ member: Member; objects: Manifest[] }> {
  const listed = offlineMember(options);
  const member = options.project ? { ...listed, cloud: { ...listed.cloud, project: options.project } } : listed;
  const objects = [
    ...(options.onlyWebhooks ? [] : await installation(member, options)),
    ...(options.webhooks ? await webhooks(member, options) : []),
  ];
  return { member, objects };
}
