import { randomBytes } from "node:crypto";
import { userInfo } from "node:os";
import { ORDER_PREFIX } from "../controllers/fleet/names.ts";
import type { ClusterEntry, Order, TakenOrder } from "../controllers/fleet/schema.ts";
import { refusalOfOrder } from "../controllers/fleet/steering.ts";
import { withVersions } from "../controllers/fleet/versions.ts";
import { gateVerdict } from "../core/metrics/measurements.ts";
import { isPaused, PAUSED } from "../core/objects/well-known.ts";
import { InputError } from "../core/values/errors.ts";
import { stringify, textAt } from "../core/values/json.ts";
import { shorten, summarize } from "../core/values/text.ts";
import type { Cluster } from "../sdk/contract.ts";
import { rerunIfStale } from "../sdk/failures.ts";
import { annotate } from "../sdk/metadata-writes.ts";
import { conditionReporting, isObserved } from "../sdk/reporting.ts";
import { entryState } from "./overview/applications.ts";
import { existingRollout, type KeptRevision, keptRevisions, type RolloutReport } from "./rollout.ts";
import { waitFor } from "./wait.ts";

// Gives a rollout an order, such as promote or abort. It works out what the user means from the status that they saw,
// and waits for the hub's answer.

export type OrderRequest = {
  verb: Order["verb"];
  /** The name or number of the revision that the person saw. By default the latest. */
  revision?: string;
  to?: string;
  all?: boolean;
  skipGates?: boolean;
  skipWindows?: boolean;
};

/** `said` is what the order does, and `warning` what the person should know of it. */
export type Intent = { order: Omit<Order, "by" | "at">; said: string; warning?: string };

export const TAKE_UP_TIMEOUT_MS = 60_000;

const isNamed = (revision: string, name: string): boolean => revision === name || revision.startsWith(`${name}-`);

const isHeldByGates = ({ state, gates }: ClusterEntry): boolean =>
  state === "Measuring" || (state === "Failed" && gateVerdict(gates).state === "Failed");

/** An order that only skips windows. It approves no wave and ends no soak, since the user did not ask for that. */
function pastWindows({ status }: RolloutReport, revision: string): Intent {
  return {
    order: { verb: "promote", revision, skipsWindows: true },
    said: `revision ${withVersions(status, revision)} will wait for no window`,
  };
}

function promotion({ live, spec, status }: RolloutReport, revision: string, { all, skipGates }: OrderRequest): Intent {
  const { phase, wave = 1, clusters = [] } = status;
  if (!spec || !isObserved(live, conditionReporting))
    throw new InputError(
      "the latest edit is wrong, or has not been handled yet, so nobody knows what would be promoted",
    );
  const gated = clusters.filter(isHeldByGates);
  const isUnderWay = phase === "AwaitingApproval" || phase === "Soaking" || phase === "Progressing";
  const next = phase === "AwaitingApproval" ? wave : wave + 1;
  const skipsGates = skipGates && gated.length > 0 ? next - 1 : undefined;
  const approves = (isUnderWay || skipsGates) && (all || spec.waves?.[next - 1]?.approval);
  const endsSoak = phase === "Soaking" ? wave : undefined;
  const listed = (entries: ClusterEntry[]): string =>
    summarize(entries.map(({ name, message }) => `${name}: ${message}`));
  const gatesHold =
    gated.length > 0 && !skipsGates ? `gates hold it, and only --skip-gates overrides them (${listed(gated)})` : "";
  const unwell = clusters.filter((entry) => entry.wantedRevision === revision && entryState(entry) === "failed");
  const failing = unwell.length > 0 ? `revision ${revision} is failing in ${listed(unwell)}` : "";
  const warning = [failing, gatesHold].filter(Boolean).join("; ") || undefined;
  if (!approves && !endsSoak && !skipsGates) {
    const held = clusters.filter(({ isHeld }) => isHeld);
    if (held.length > 0)
      throw new InputError(`a window holds it, and only --skip-windows overrides that (${listed(held)})`);
    const state = isUnderWay ? `wave ${wave} is not ready, and the next needs no approval` : `the rollout is ${phase}`;
    throw new InputError(`there is nothing to promote: ${warning ?? state}`);
  }
  const steps = [
    skipsGates && `the gates of wave ${skipsGates} are overridden`,
    endsSoak && `the soak of wave ${wave} is ended`,
    approves && `${all ? "every wave" : `wave ${next}`} is approved`,
  ];
  const ahead = clusters.filter((entry) => (all ? (entry.wave ?? 0) >= next : entry.wave === next));
  const running = [...new Set(ahead.flatMap((entry) => entry.revision ?? []))];
  const from = (running.length > 0 ? running : [status.completedRevision]).map(
    (name) => name && withVersions(status, name),
  );
  return {
    order: {
      verb: "promote",
      revision,
      skipsGates,
      endsSoak,
      ...(approves && (all ? { approvesAll: true } : { approves: next })),
    },
    said: `from ${from.join(", ") || "nothing"} to ${withVersions(status, revision)}: ${steps.filter(Boolean).join(", and ")}`,
    warning,
  };
}

/** By default the last revision that completed before the one in force, and has not been undone. */
function undoTarget(kept: KeptRevision[], to: string | undefined): string {
  const earlier = kept.slice(
    0,
    Math.max(
      kept.findIndex(({ inForce }) => inForce),
      0,
    ),
  );
  const target =
    to === undefined
      ? earlier.findLast(({ outcome, isUndone }) => outcome === "Completed" && !isUndone)
      : kept.find(({ revision }) => isNamed(revision, to));
  const lack = to === undefined ? "no earlier revision that completed is kept" : `revision ${to} is not kept`;
  if (!target) throw new InputError(`${lack}; the kept ones are ${kept.map(({ revision }) => revision).join(", ")}`);
  return target.revision;
}

export const staysOut = (revision: string | undefined, rollout: string): string =>
  `${revision} stays out until its content changes, or \`wakeline rollout retry ${rollout}\` sends it again`;

function undoWords({ live, status }: RolloutReport, to: string | undefined): string {
  const { revision, completedRevision, abandoned } = status;
  const returning = `returning to revision ${withVersions(status, to)}`;
  if (to === revision) return returning;
  const outcome = staysOut(revision, live.metadata.name);
  return abandoned && completedRevision !== to
    ? `${returning} from ${withVersions(status, completedRevision)}, since the latest was already given up; ${outcome}`
    : `${returning}; ${outcome}`;
}

/** Turns a request into an order for the rollout's current state. Throws `InputError` if the hub would refuse it. */
export function intentOfRequest(report: RolloutReport, request: OrderRequest): Intent {
  const { status } = report;
  const { verb, revision: seen } = request;
  const { revision = "", completedRevision, history = [] } = status;
  if (verb === "pause") return { order: { verb, revision }, said: "paused: nothing more is written to any cluster" };
  if (verb === "resume") return { order: { verb, revision }, said: "resumed: it goes on from where it stands" };
  if (!revision) throw new InputError(`there is no revision yet: ${report.readiness.message}`);
  const latest = withVersions(status, revision);
  if (seen !== undefined && !isNamed(revision, seen))
    throw new InputError(`revision ${seen} is not the latest, so nothing was done: ${latest} has taken its place`);
  const order = { verb, revision, to: verb === "undo" ? undoTarget(keptRevisions(status), request.to) : undefined };
  const refusal = refusalOfOrder({ ...status, revision, history }, order);
  if (refusal) throw new InputError(refusal);
  if (isPaused(report.live) && (verb === "promote" || verb === "retry"))
    throw new InputError("the rollout is paused, and would not take the order up; resume it first");
  if (verb === "promote" && request.skipWindows) return pastWindows(report, revision);
  if (verb === "promote") return promotion(report, revision, request);
  if (verb === "retry") return { order, said: `revision ${latest} is sent again, from the first wave` };
  if (verb === "undo") return { order, said: undoWords(report, order.to) };
  if (status.abandoned) return { order, said: `revision ${latest} was already given up: ${status.abandoned}` };
  const then = completedRevision
    ? `returning to ${withVersions(status, completedRevision)}`
    : "there is no completed one to return to";
  return { order, said: `revision ${latest} is aborted; ${then}` };
}

/** The person's name on their machine, and the user as which the hub knows them. */
export async function whoAmI(hub: Cluster): Promise<string> {
  const object = { apiVersion: "authentication.k8s.io/v1", kind: "SelfSubjectReview", metadata: {} };
  const known = textAt(
    (await hub.write({ do: "create", object, dryRun: true })).live,
    "status",
    "userInfo",
    "username",
  );
  // `userInfo` throws if the user has no passwd entry, as in some containers.
  const local = await Promise.resolve()
    .then(() => userInfo().username)
    .catch(() => undefined);
  return shorten([local, known].filter(Boolean).join(" as ") || "unknown", 128);
}

/** Returns once the hub has carried the order out, and throws if it refuses it or does not answer in time. */
export async function giveOrder(
  hub: Cluster,
  name: string,
  intentFor: (report: RolloutReport) => Intent,
  timeoutMs = TAKE_UP_TIMEOUT_MS,
): Promise<Intent> {
  const [id, by] = [randomBytes(8).toString("hex"), await whoAmI(hub)];
  const { wasPaused, ...intent } = await rerunIfStale(async () => {
    const report = await existingRollout(hub, name);
    const { order, ...words } = intentFor(report);
    // An abort and an undo are meant to act now, so they end a pause.
    const pause = order.verb === "pause" ? "true" : null;
    await annotate(hub, report.live, {
      [ORDER_PREFIX + id]: stringify({ ...order, by, at: new Date().toISOString() }),
      [PAUSED]: pause,
    });
    return { order, ...words, wasPaused: isPaused(report.live) };
  }, 20);
  // There is no answer to wait for, since the paused annotation takes effect by itself.
  if (intent.order.verb === "pause" || intent.order.verb === "resume") return intent;
  const answer = async (): Promise<TakenOrder | undefined> =>
    (await existingRollout(hub, name)).status.orders?.find((order) => order.id === id);
  const { refused, shortfall } = await waitFor("the hub", answer, { timeoutMs }).catch(() => {
    throw new InputError(
      `the hub has not taken the order up within ${timeoutMs / 1000} s. It stays on the rollout, for revision ${intent.order.revision} alone; see \`wakeline doctor\``,
    );
  });
  if (refused && wasPaused)
    await rerunIfStale(async () => annotate(hub, (await existingRollout(hub, name)).live, { [PAUSED]: "true" }), 20);
  if (refused) throw new InputError(refused);
  if (shortfall)
    throw new InputError(`revision ${intent.order.revision} goes no further, but stays where it is: ${shortfall}`);
  const { status } = await existingRollout(hub, name);
  if (status.revision === intent.order.revision || !["abort", "undo"].includes(intent.order.verb)) return intent;
  const fate = status.abandoned ? "stays out too, until `wakeline rollout retry`" : "is going out";
  return {
    ...intent,
    warning: `newer content has become revision ${withVersions(status, status.revision)}, which ${fate}`,
  };
}
