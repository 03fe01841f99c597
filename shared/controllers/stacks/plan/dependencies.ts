import { formatKey, idOf, type Key, keyOf, type Live } from "../../../core/objects/object.ts";
import { stampOf } from "../../../core/objects/rollout-metadata.ts";
import { InputError } from "../../../core/values/errors.ts";
import { groupBy } from "../../../core/values/groups.ts";
import { textAt } from "../../../core/values/json.ts";
import { summarize } from "../../../core/values/text.ts";
import type { Pass, Reader } from "../../../sdk/contract.ts";
import { digestKeyIn, digestWith } from "../../../sdk/digest-key.ts";
import { PassFailure } from "../../../sdk/failures.ts";
import { inParallel } from "../../../sdk/parallel.ts";
import { dependenciesOf, isPinned, Waiting } from "../names.ts";
import { composeOther } from "../render/compose.ts";
import { secretsAmong } from "./secret-key.ts";

const MOST_STACKS = 200;

const nameOf = ({ namespace, name }: Key): string => `${namespace}/${name}`;

/** The Stacks that this one depends on, however indirectly. Throws if they lead back to it. */
async function readDependencies(stack: Live, reader: Reader): Promise<Map<string, Live | undefined>> {
  const found = new Map<string, Live | undefined>();
  let paths = dependenciesOf(stack).map((key) => ({ key, way: [nameOf(keyOf(stack)), nameOf(key)] }));
  while (paths.length > 0) {
    const cycle = paths.find(({ key }) => formatKey(key) === idOf(stack));
    if (cycle)
      throw new PassFailure({
        reason: "DependencyCycle",
        message: `spec.dependsOn has a cycle: ${cycle.way.join(" -> ")}`,
        terminal: true,
      });
    const unread = groupBy(paths, ({ key }) => formatKey(key))
      .map(([first]) => first)
      .filter(({ key }) => !found.has(formatKey(key)));
    if (found.size + unread.length > MOST_STACKS)
      throw new InputError(`spec.dependsOn leads to more than the limit of ${MOST_STACKS} Stacks`);
    const next = await inParallel(unread, async ({ key, way }) => {
      const live = await reader.get(key);
      found.set(formatKey(key), live);
      return (live ? dependenciesOf(live) : []).map((other) => ({ key: other, way: [...way, nameOf(other)] }));
    });
    paths = next.flat();
  }
  return found;
}

/** Whether a dependency from the same rollout has not yet received the revision that this Stack has. */
function lagsBehind(other: Live, stack: Live): boolean {
  const [ours, its] = [stampOf(stack), stampOf(other)];
  if (!ours || !its || ours.rollout !== its.rollout || ours.leftBehind || its.leftBehind) return false;
  return its.revision !== ours.revision;
}

/** Whether the dependency's sources hold content that it has not applied. Its Ready condition is then out of date. */
async function hasNewContent(other: Live, pass: Pass): Promise<boolean> {
  const [applied, appliedSecrets] = ["applied", "appliedSecrets"].map((field) => textAt(other, "status", field));
  // A Stack with pinned bundles gets new content only with a new generation, which its readiness already covers.
  if (applied === undefined || isPinned(other)) return false;
  const composition = await composeOther(other, pass);
  if (composition?.content !== applied) return true;
  const key = appliedSecrets && (await pass.cluster.get(digestKeyIn(other.metadata.namespace)));
  return !!key && digestWith(key)(secretsAmong(composition.wanted)) !== appliedSecrets;
}

/**
 * The dependencies that are Ready only because they have not seen their own change yet. One command often writes the
 * sources of several Stacks, which then all wake at once. Dependencies are rendered one at a time, to limit memory.
 */
export async function outdatedDependencies(stack: Live, pass: Pass): Promise<string[]> {
  for (const key of dependenciesOf(stack)) {
    const other = await pass.cluster.get(key);
    const isCurrent = other && pass.readinessOf(other).state === "ready" && !(await hasNewContent(other, pass));
    if (!isCurrent) return [`Stack ${nameOf(key)} (it has not rolled out its present sources)`];
  }
  return [];
}

/**
 * The dependencies that a change must wait for. Their own messages are left out, since they may be another tenant's.
 */
export async function unmetDependencies(stack: Live, { cluster, readinessOf }: Pass): Promise<string[]> {
  const found = await readDependencies(stack, cluster);
  return dependenciesOf(stack).flatMap((key) => {
    const other = found.get(formatKey(key));
    if (!other) return [`Stack ${nameOf(key)}, which does not exist`];
    const { state, reason } = readinessOf(other);
    if (state !== "ready") return [`Stack ${nameOf(key)} (${reason})`];
    return lagsBehind(other, stack) ? [`Stack ${nameOf(key)} (it has not rolled out this revision)`] : [];
  });
}

/**
 * Throws `Waiting` until the dependencies are ready, since a chart must see the CRDs and objects that they bring.
 * `unready` are the dependencies that were not ready when the reconcile began.
 */
export async function awaitDependencies(stack: Live, unready: string[], pass: Pass): Promise<void> {
  if (pass.isRehearsal) return;
  const unmet = unready.length > 0 ? unready : await outdatedDependencies(stack, pass);
  if (unmet.length > 0) throw new Waiting("DependencyNotReady", `waiting for ${summarize(unmet)}`);
}
