import { modules } from "../../shared/controllers/index.ts";
import { messageOf } from "../../shared/core/values/errors.ts";
import { CHECKS, type Check, CREDENTIALS, type Finding } from "../../shared/operations/doctor/checks.ts";
import type { Member } from "../../shared/sdk/member.ts";
import { modulesOf } from "../../shared/sdk/module.ts";
import { eachCluster } from "../each-cluster.ts";
import { connect, openCluster, type TargetOptions } from "../target.ts";
import { type Format, oneLine, paint, print, printData } from "../terminal.ts";

type Result = Finding & { check: string; remedy?: string };

const COLOURS = { ok: "green", failed: "red", unknown: "yellow" } as const;

async function perform({ name, run, remedy }: Check, member: Member): Promise<Result> {
  let finding: Finding;
  try {
    // The checks change nothing but the heartbeat's annotations, so a pause need not stop them.
    finding = await run({
      member,
      modules: modulesOf(member, modules),
      store: connect(member),
      cluster: openCluster({ ...member, paused: false }),
    });
  } catch (error) {
    finding = { result: "failed", detail: messageOf(error) };
  }
  return { check: name, ...finding, remedy: finding.result === "failed" ? remedy(member) : undefined };
}

function show(name: string, checks: Result[]): void {
  print(paint("bold", oneLine(name)));
  for (const { check, result, detail, remedy } of checks) {
    print(`  ${paint(COLOURS[result], result.padEnd(8))}${check}: ${oneLine(detail)}`);
    if (remedy) print(`          to mend: ${oneLine(remedy)}`);
  }
}

export async function runDoctor(options: TargetOptions & { output?: Format }): Promise<void> {
  const clusters = await eachCluster(options, async (member) => {
    const first = await perform(CREDENTIALS, member);
    const checks = [
      first,
      ...(first.result === "ok" ? await Promise.all(CHECKS.map((check) => perform(check, member))) : []),
    ];
    if (!options.output) show(member.name, checks);
    return { name: member.name, checks };
  });
  if (options.output) printData({ clusters }, options.output);
  if (clusters.some(({ checks }) => checks.some(({ result }) => result === "failed"))) process.exitCode = 1;
}
