import { at, listAt, textAt } from "../../core/values/json.ts";
import type { FleetFile } from "../../engine/fleet-file/parse.ts";
import type { Reader } from "../../sdk/contract.ts";
import type { Module } from "../../sdk/module.ts";
import { DEPLOYMENT_KEY, isStandalonePart } from "../../standalone/names.ts";
import { installedFleet, runsStandalone } from "../installed.ts";
import { FORWARDER_KEY } from "./installation.ts";

/** What was chosen when a cluster joined. A choice is absent if the object that would show it is gone. */
export type Choices = {
  standalone: boolean;
  deployment: boolean;
  image?: string;
  project?: string;
  webhooks?: boolean;
  fleet?: FleetFile;
};

export async function installedChoices(reader: Reader, modules: readonly Module[]): Promise<Choices> {
  const [forwarder, named, fleet, isBound] = await Promise.all([
    reader.get(FORWARDER_KEY),
    reader.get(DEPLOYMENT_KEY),
    installedFleet(reader, modules),
    runsStandalone(reader),
  ]);
  const own = named && isStandalonePart(named) ? named : undefined;
  const container = at(own ?? forwarder, "spec", "template", "spec", "containers", 0);
  const image = textAt(container, "image");
  if (own ?? fleet) {
    const webhooks = own && listAt(container, "args").includes("--own-certificate");
    return { standalone: true, deployment: true, image, webhooks, fleet };
  }
  if (isBound) return { standalone: true, deployment: false };
  const project = listAt(container, "env").find((variable) => at(variable, "name") === "GOOGLE_CLOUD_PROJECT");
  return { standalone: false, deployment: true, image, project: textAt(project, "value") };
}
