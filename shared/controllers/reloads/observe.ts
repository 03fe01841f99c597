import type { Live } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { isPodFinished, isPodOf, podSelector } from "../../core/objects/workload.ts";
import type { Event, Pass } from "../../sdk/contract.ts";
import { obstacleOf } from "../restarts/eligibility.ts";
import { INPUT_KINDS } from "./annotations.ts";
import { readFingerprinter } from "./fingerprints.ts";
import { type Input, readInputs } from "./inputs.ts";
import { FINGERPRINT_KEY } from "./names.ts";
import {
  changesSince,
  doubtfulPods,
  remembered,
  stillFollowed,
  templateDigestOf,
  withChanges,
} from "./pending-changes.ts";
import { readTraces, type Traces } from "./pod-order.ts";
import type { Rules } from "./rules.ts";
import type { ReloadStatus } from "./schema.ts";

export type Observed = { status: ReloadStatus; inputs: Input[]; pods: Live[]; traces?: Traces; events: Event[] };

async function podsOf(workload: Live, { cluster }: Pass): Promise<Live[]> {
  const query = { ...kinds.Pod, namespace: workload.metadata.namespace, selector: podSelector(workload) };
  return (await cluster.list(query)).filter(
    (pod) => isPodOf(workload, pod) && !pod.metadata.deletionTimestamp && !isPodFinished(pod),
  );
}

/** Compares a workload's ConfigMaps and Secrets with the status, and adds any change to `owed`, the pending restart. */
export async function observe(workload: Live, rules: Rules, stored: ReloadStatus, pass: Pass): Promise<Observed> {
  const print = await readFingerprinter(pass);
  const isSameKey = stored.keyId === print.id;
  const known = isSameKey ? (stored.inputs ?? []) : [];
  const inputs = await readInputs(workload, rules, known, print, pass);
  const changes = changesSince(known, inputs);
  // Read the pods after the inputs, so that no pod from before a change is missed.
  const pods = stored.owed || changes.length > 0 ? await podsOf(workload, pass) : [];
  const template = templateDigestOf(workload);
  const templates = { before: stored.template ?? template, now: template };
  const owed = stillFollowed(withChanges(stored.owed, { changes, pods, templates, now: pass.now }), inputs);
  // Skip reading the namespace's events during a rollout, since nothing is decided until it ends.
  const mayBeCurrent = owed && owed.template !== template && obstacleOf(workload)?.state !== "Waiting";
  const doubtful = mayBeCurrent ? doubtfulPods(owed, pods) : [];
  const traces =
    doubtful.length > 0 ? await readTraces(pass.cluster, workload.metadata.namespace, doubtful) : undefined;
  const searched = INPUT_KINDS.filter((kind) => rules[kind].patterns.length > 0);
  const message = `Secret ${FINGERPRINT_KEY.namespace}/${FINGERPRINT_KEY.name} is new, so the present content counts as unchanged`;
  return {
    status: {
      ...stored,
      keyId: print.id,
      template,
      inputs: remembered(known, inputs),
      searched: searched.length > 0 ? searched : undefined,
      owed,
    },
    inputs,
    pods,
    traces,
    events: stored.keyId && !isSameKey ? [{ type: "Warning", reason: "KeyReplaced", message }] : [],
  };
}
