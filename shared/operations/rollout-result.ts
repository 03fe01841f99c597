import { carriedKinds } from "../controllers/fleet/carried.ts";
import { readContent } from "../controllers/fleet/content.ts";
import { sourceEntriesOf } from "../controllers/fleet/names.ts";
import { ABORT, HOLD_UNTIL, UNDO } from "../controllers/fleet/schema.ts";
import { modules, readinessOf } from "../controllers/index.ts";
import { SOURCE } from "../controllers/sources/names.ts";
import { isPaused } from "../core/objects/marks.ts";
import { annotationOf, describe, type Key, keyFor, type Live, type Manifest } from "../core/objects/object.ts";
import { failed, PENDING, progressing, type Readiness } from "../core/objects/readiness.ts";
import { InputError } from "../core/values/errors.ts";
import { numberAt, textAt } from "../core/values/json.ts";
import { parseTime } from "../core/values/time.ts";
import type { Reader } from "../sdk/contract.ts";
import { rerunIfStale } from "../sdk/failures.ts";
import { inParallel } from "../sdk/parallel.ts";
import { isRefreshed } from "./refresh.ts";
import { type RolloutReport, revisionInForce, type Undo } from "./rollout.ts";

// A change of a source leaves the rollout's generation alone, so its status may look final and be of the revision before.

const UNHANDLED = progressing(PENDING, "the latest change has not been handled yet");

/** The Sources that a rollout or a Stack reads. */
export function sourcesOf(subject: Manifest): Key[] {
  const names = sourceEntriesOf(subject).flatMap((entry) => textAt(entry, "source", "name") ?? []);
  return [...new Set(names)].map((name) => keyFor(SOURCE, subject.metadata.namespace, name));
}

/** `undefined` if what the Source has stored answers its present spec, even if a later look has failed. */
function lagOf(source: Live): Readiness | undefined {
  const { reason, message } = readinessOf(source);
  const isCurrent = numberAt(source, "status", "fetchedGeneration") === source.metadata.generation;
  const isBusy = !isPaused(source) && (reason === PENDING || !isRefreshed(source));
  if (isBusy) return progressing(PENDING, `waiting for ${describe(source)}`);
  return isCurrent ? undefined : failed(reason, `${describe(source)}: ${message}`);
}

function hasOpenOrder({ live, status }: RolloutReport, now: Date): boolean {
  const { revision, completedRevision, abandoned, history = [] } = status;
  const undone = history.find((entry) => annotationOf(live, UNDO) === `${revision}/${entry.revision}`);
  return (
    (parseTime(annotationOf(live, HOLD_UNTIL)) ?? now) > now ||
    (undone?.outcome === "Completed" && undone.revision !== revisionInForce(status)) ||
    (annotationOf(live, ABORT) === revision && !abandoned && completedRevision !== revision)
  );
}

/** The digest that ends the name of the revision which the hub's present objects make. */
export async function presentDigest(hub: Reader, { spec }: RolloutReport): Promise<string | undefined> {
  return spec && (await rerunIfStale(() => readContent(hub, spec, carriedKinds(modules)))).digest;
}

/** The rollout's readiness, but `progressing` for as long as its status is not of what the hub holds now. */
export async function resultOf(hub: Reader, report: RolloutReport, now: Date): Promise<Readiness> {
  const { live, spec, status, readiness } = report;
  if (readiness.state === "progressing" || !spec || ["NotInHub", "NoClusters"].includes(readiness.reason))
    return readiness;
  if (hasOpenOrder(report, now)) return UNHANDLED;
  const lags = await inParallel(sourcesOf(live), (key) => hub.get(key).then((source) => source && lagOf(source)));
  const lag = lags.find(Boolean);
  if (lag) return lag;
  try {
    const content = await rerunIfStale(() => readContent(hub, spec, carriedKinds(modules)));
    if (readiness.reason === "InvalidInput") content.objects();
    return readiness.reason !== "InvalidInput" && status.revision?.endsWith(`-${content.digest}`)
      ? readiness
      : UNHANDLED;
  } catch (error) {
    if (error instanceof InputError) return failed("InvalidInput", error.message);
    throw error;
  }
}

/** How an undo stands. The rollout itself is not ready after one, since its spec and sources are not what is in force. */
export function undoResult({ live, status, readiness }: RolloutReport, { from, to }: Undo): Readiness {
  const { revision, phase, clusters = [] } = status;
  const isInForce = revisionInForce(status) === to;
  if (revision !== from || (!isInForce && annotationOf(live, UNDO) !== `${from}/${to}`))
    return failed("Superseded", "a later change has taken the place of this undo");
  if (["InvalidInput", "InvalidSpec", "NoClusters"].includes(readiness.reason)) return readiness;
  if (!isInForce) return UNHANDLED;
  if (phase !== "RolledBack") return readiness;
  const { reason, message } = readiness;
  const lagging = clusters.filter(({ state }) => !["Ready", "Pending", "Left"].includes(state));
  if (lagging.length === 0) return { state: "ready", reason, message };
  return lagging.every(({ graceUntil }) => graceUntil) ? progressing(reason, message) : failed(reason, message);
}
