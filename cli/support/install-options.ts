import { type Command, Option } from "commander";
import { clusterOption, fleetOption } from "./options.ts";

/** The flags that say what is installed. `manifests` and `join` share them. */
export function addInstallOptions(command: Command): Command {
  return command
    .addOption(fleetOption())
    .addOption(clusterOption())
    .option("--image <image>", "the image built from infra/Containerfile")
    .addOption(
      new Option("--standalone", "run all of wakeline as one Deployment, with no Google Cloud").conflicts("project"),
    )
    .option(
      "--modules <names>",
      "with --standalone and no fleet file: the modules (default: stacks,restarts,configs; join keeps the installed ones)",
    )
    .option("--no-deployment", "with --standalone: run nothing in the cluster, since `serve all` runs elsewhere")
    .option("--project <id>", "the Google Cloud project (default: cloud.project in the fleet file)")
    .option("--admit-url <url>", "where admit is served (default: cloud.admitUrl in the fleet file)")
    .option("--ca-file <file>", "the CA of admit's certificate, if no public root signed it")
    .option("--no-crds", "leave out all CRDs")
    .option("--no-upstream-crds", "leave out only the CRDs of upstream's kinds, where upstream's own are installed")
    .option("--no-flow-control", "leave out the priority level and the FlowSchema")
    .option("--no-webhooks", "leave out the webhook configurations, whose URL is secret");
}

/** For the commands that act as the person who runs them. */
export function addKubectlOptions(command: Command): Command {
  return command
    .option("--kubeconfig <file>", "the kubeconfig to use (default: the one that kubectl uses)")
    .option("--context <name>", "its context (default: the current one)");
}

/** For the commands that make or remove the mailbox of a cluster that dials out. */
export function addHubOptions(command: Command): Command {
  return command
    .option("--hub-context <name>", "for a cluster that dials out: the hub's context (default: the hub's name)")
    .option("--hub-kubeconfig <file>", "the kubeconfig that has it (default: the same as for the cluster)");
}
