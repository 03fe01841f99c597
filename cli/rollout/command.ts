import { type Command, Option } from "commander";
import { example, fleetOption, outputOption, takeUpOption } from "../support/options.ts";

const work = () => import("./run.ts");

export function addRollout(program: Command): void {
  const parent = program
    .command("rollout")
    .description("follow and steer a FleetRollout")
    .addHelpText("after", example("wakeline rollout status shop --watch"));
  const verb = (name: string, description: string, flags = ""): Command =>
    parent
      .command(name)
      .description(description)
      .argument("<name>", "the FleetRollout, in wakeline-system of the hub")
      .addOption(fleetOption())
      .addHelpText("after", example(`wakeline rollout ${name} shop${flags}`));
  verb("status", "draw the waves; for a deleted rollout, list what it left behind", " --watch")
    .addOption(outputOption().conflicts("watch"))
    .option("-w, --watch", "follow until it completes (exit 0), or halts or is rolled back (exit 1)")
    .action(async (name, options) => (await work()).showRollout(name, options));
  const order = (name: "promote" | "abort" | "undo" | "retry", description: string, flags = ""): Command =>
    verb(name, description, flags)
      .option(
        "--revision <revision>",
        "the name or number of the revision that you saw; if a newer has taken its place, nothing is done",
      )
      .addOption(takeUpOption())
      .action(async (rollout, options) => (await work()).runOrder(name, rollout, options));
  order("promote", "let the next wave go: approve it, and end a soak in progress", " --revision 7")
    .option("--all", "approve every remaining wave; their soaks still hold")
    .option("--skip-gates", "also override the gates that hold a cluster")
    .addOption(
      new Option("--skip-windows", "in place of that, let this revision through closed windows").conflicts([
        "all",
        "skipGates",
      ]),
    );
  order("abort", "return to the last completed revision, without soaks").option(
    "--wait",
    "follow until every cluster is ready with it (exit 0), or that fails (exit 1)",
  );
  order("undo", "return to a kept revision, without waves or soaks", " --to 3 --wait")
    .option("--to <revision>", "its name or number (default: the last that completed before the one in force)")
    .option("--wait", "follow until every cluster is ready with it (exit 0), or that fails (exit 1)");
  order("retry", "send the latest revision again from the first wave, as after an abort, an undo or a failure");
  verb("history", "list the kept revisions, with their Sources' versions and the orders given")
    .addOption(outputOption())
    .action(async (name, options) => (await work()).showHistory(name, options));
  verb("pause", "stop writing to clusters").action(async (name, options) =>
    (await work()).runOrder("pause", name, options),
  );
  verb("resume", "end a pause").action(async (name, options) => (await work()).runOrder("resume", name, options));
}
