import { setTimeout as sleep } from "node:timers/promises";
import { modules } from "../../shared/controllers/index.ts";
import { explainCommand, type Place } from "../../shared/core/objects/diagnosis.ts";
import { describe } from "../../shared/core/objects/object.ts";
import { SYSTEM_NAMESPACE } from "../../shared/core/objects/well-known.ts";
import { InputError } from "../../shared/core/values/errors.ts";
import { firstFew } from "../../shared/core/values/text.ts";
import { readFleet } from "../../shared/engine/fleet-file/source.ts";
import { createCluster } from "../../shared/engine/write/executor.ts";
import { deploy, type Followed, isForHub, type Standing, standingOf } from "../../shared/operations/deploy.ts";
import { giveOrder, intentOfRequest } from "../../shared/operations/rollout-orders.ts";
import type { Cluster } from "../../shared/sdk/contract.ts";
import { ApiError, Unreachable } from "../../shared/sdk/failures.ts";
import { inParallel } from "../../shared/sdk/parallel.ts";
import { drawRollout } from "../rollout/view.ts";
import { drawFailure, placeOf } from "../support/diagnosis.ts";
import { readManifests } from "../support/files.ts";
import { type KubectlOptions, openAsKubectl } from "../support/kubectl.ts";
import { changedLines, liveView, oneLine, POLL_MS, tell } from "../support/terminal.ts";

type Options = KubectlOptions & {
  filename: string[];
  recursive?: boolean;
  namespace?: string;
  fleet?: string;
  source?: Map<string, string>;
  timeout?: number;
  skipWindows?: boolean;
};

/** How long to keep polling through errors. A rollout survives a restart of the hub's API server, so this must too. */
const OUTAGE_MS = 120_000;

const isPassing = (error: unknown): boolean =>
  error instanceof Unreachable || (error instanceof ApiError && (error.code >= 500 || error.code === 429));

const draw = ({ live, result, report }: Standing): string =>
  report
    ? drawRollout({ ...report, readiness: result })
    : oneLine(`${describe(live)}: ${result.reason}: ${result.message}`);

/** While a wave is under way, the rollout's message only repeats the lines of its clusters. */
function withoutRepeat(standing: Standing): Standing {
  const { result, report } = standing;
  if (!report || result.state !== "progressing" || result.reason !== "Progressing") return standing;
  return { ...standing, result: { ...result, message: `wave ${report.status.wave} is under way` } };
}

/** Polls until every rollout has a result. A result is kept once seen, even if that rollout is edited again later. */
async function follow(hub: Cluster, followed: Followed[]): Promise<Standing[]> {
  const view = liveView();
  const progress = process.stdout.isTTY ? view : changedLines();
  let standings: Standing[] = [];
  for (let answeredAt = Date.now(); ; await sleep(POLL_MS)) {
    try {
      standings = await inParallel(followed, async (item, index) => {
        const last = standings[index];
        return last && last.result.state !== "progressing" ? last : standingOf(hub, item);
      });
      answeredAt = Date.now();
    } catch (error) {
      if (isPassing(error) && Date.now() - answeredAt < OUTAGE_MS) continue;
      throw error;
    }
    const hasEnded = standings.every(({ result }) => result.state !== "progressing");
    (hasEnded ? view : progress)(standings.map(withoutRepeat).map(draw).join("\n"));
    if (hasEnded) return standings;
  }
}

/** A refusal is only a warning here. If the revision was abandoned or replaced, `follow` reports that. */
async function skipWindows(hub: Cluster, name: string, revision: string): Promise<void> {
  const request = { verb: "promote", revision, skipWindows: true } as const;
  await giveOrder(hub, name, (report) => intentOfRequest(report, request)).then(
    ({ said }) => tell(`${name}: ${said}`),
    (error) => (error instanceof InputError ? tell(`warning: ${name}: ${error.message}`) : Promise.reject(error)),
  );
}

function hubName(fleet: string): string {
  const { members } = readFleet(fleet, modules);
  const hub = members.length === 1 ? members[0] : members.find((member) => member.hub);
  if (!hub) throw new InputError("the fleet file marks no cluster as the hub; give --context");
  return hub.name;
}

export async function runDeploy(options: Options): Promise<void> {
  let places: Place[] = [];
  const giveUp = (): never => {
    tell("error: there was no result within --timeout; what was applied goes on");
    for (const place of firstFew(places.map(explainCommand))) tell(`  try: ${place}`);
    process.exit(1);
  };
  if (options.timeout) setTimeout(giveUp, Math.min(options.timeout, 2 ** 31 - 1)).unref();
  const input = await readManifests(options.filename, options.recursive);
  if (input.length === 0) throw new InputError("there is nothing to deploy");
  const { store, context } = openAsKubectl({
    ...options,
    context: options.context ?? (options.fleet && hubName(options.fleet)),
  });
  const hub = createCluster(store, { manager: "wakeline-deploy" });
  const followed = await deploy(hub, input, {
    namespace: options.namespace ?? (isForHub(input) ? SYSTEM_NAMESPACE : (context.namespace ?? "default")),
    versions: options.source,
    onStep: (object, what) => tell(`${object}: ${what}`),
  });
  places = followed.map(({ key }) => ({ ...key, cluster: context.name }));
  if (followed.length === 0) return tell("warning: no FleetRollout or Stack reads these files, so nothing is followed");
  for (const { key, revision } of options.skipWindows ? followed : [])
    if (revision !== undefined) await skipWindows(hub, key.name, revision);
  for (const { live, result } of await follow(hub, followed)) {
    if (result.state === "ready") continue;
    tell(`error: ${drawFailure(result, placeOf(live, context.name))}`);
    process.exitCode = 1;
  }
}
