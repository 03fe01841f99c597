import { modules } from "../../shared/controllers/index.ts";
import { InputError } from "../../shared/core/values/errors.ts";
import { readEnrolment } from "../../shared/operations/dial-out/enrolment.ts";
import { installedChoices } from "../../shared/operations/membership/choices.ts";
import type { Reader } from "../../shared/sdk/contract.ts";
import type { InstallOptions } from "../support/installation.ts";
import { UsageError } from "../support/options.ts";

/** Fills in the flags that were left out from the cluster's own installation, so that a repair changes no choice. */
export async function asInstalled(options: InstallOptions, reader: Reader): Promise<InstallOptions> {
  const found = await installedChoices(reader, modules);
  const standalone = options.standalone ?? found.standalone;
  const deployment = options.deployment && found.deployment;
  const image = options.image ?? found.image;
  if (!options.fleet && !found.fleet && options.modules === undefined)
    throw new UsageError("--repair needs --fleet here: the cluster does not say which modules it has");
  if (deployment && !image)
    throw new UsageError("the cluster has no Deployment of wakeline that names its image: add --image");
  return {
    ...options,
    standalone,
    deployment,
    image,
    project: options.project ?? found.project,
    webhooks: options.webhooks && (found.webhooks ?? true),
    installed: found.fleet,
    isEnrolled: (await readEnrolment(reader)) !== undefined,
  };
}

/**
 * What a plain `join` keeps. Without `--image`, that is the image. Without `--fleet` and `--modules`, it is a standalone
 * installation's own fleet file, so that an upgrade switches no module off.
 */
export async function withInstalledDefaults(options: InstallOptions, open: () => Reader): Promise<InstallOptions> {
  const keepsFleet = options.standalone && !options.fleet && options.modules === undefined;
  const keepsImage = options.image === undefined && (options.standalone ?? options.cluster);
  if (!options.deployment || !(keepsFleet || keepsImage)) return options;
  const reader = open();
  const { image, fleet, standalone, deployment } = await installedChoices(reader, modules);
  const withImage = { ...options, image: options.image ?? image };
  if (!keepsFleet || !standalone || !deployment) return withImage;
  if (!fleet)
    throw new InputError(
      "the installed fleet file cannot be read: give --config if it names a project's modules, or else --fleet or --modules",
    );
  // Another name most likely means the wrong context, which `join` goes on to say.
  if (options.cluster !== undefined && options.cluster !== fleet.members[0]?.name) return withImage;
  return { ...withImage, installed: fleet, isEnrolled: (await readEnrolment(reader)) !== undefined };
}
