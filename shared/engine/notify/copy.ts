// A subject's unsent messages are copied to a Lease in the system namespace, so that they survive its deletion. The
// copy is sent only after the subject is gone.

import { ownAnnotation } from "../../core/objects/bookkeeping.ts";
import { apiVersionOf, idOf, type Key, keyFor, type Live, type Manifest, patched } from "../../core/objects/object.ts";
import { jsonAnnotation } from "../../core/objects/records.ts";
import { kinds } from "../../core/objects/resources.ts";
import { RECORD, SYSTEM_NAMESPACE } from "../../core/objects/well-known.ts";
import { messageOf } from "../../core/values/errors.ts";
import { digest, stringify } from "../../core/values/json.ts";
import type { Cluster } from "../../sdk/contract.ts";
import { ApiError, accepted, PassFailure, rerunIfStale } from "../../sdk/failures.ts";
import { annotate } from "../../sdk/metadata-writes.ts";
import type { Environment, Task } from "../pass/environment.ts";
import { type Envelope, envelopeOf, envelopeSchema } from "./envelope.ts";
import { newsAnnotation, newsRecordOf } from "./record.ts";

const COPY_LABEL = "wakeline.dev/unsent";
const ENVELOPE = ownAnnotation(RECORD, "envelope");

/** Keyed by uid, so that a new object with the same name does not overwrite its predecessor's messages. */
export const copyKeyOf = (uid: string): Key => keyFor(kinds.Lease, SYSTEM_NAMESPACE, `wakeline-unsent-${digest(uid)}`);

export const envelopeIn = (copy: Live): Envelope | undefined => jsonAnnotation(envelopeSchema, copy, ENVELOPE);

/** Creates, updates or deletes the copy, to match the subject's unsent messages. */
async function writeCopy(cluster: Cluster, copy: Live | undefined, subject: Live, envelope: Envelope): Promise<void> {
  const { outbox, claimedUntil } = newsRecordOf(subject);
  const annotations = { ...newsAnnotation({ outbox, claimedUntil }), [ENVELOPE]: stringify(envelope) };
  if (copy && outbox) await annotate(cluster, copy, annotations);
  else if (copy) accepted(await cluster.write({ do: "delete", live: copy }));
  else if (outbox) {
    const { name, namespace } = copyKeyOf(envelope.uid);
    const metadata = { name, namespace, labels: { [COPY_LABEL]: "true" } };
    const lease: Manifest = { apiVersion: apiVersionOf(kinds.Lease), kind: "Lease", metadata };
    accepted(await cluster.write({ do: "create", object: patched(lease, { metadata: { annotations } }) }));
  }
}

/**
 * Updates the copy. A refusal, for example before `join` has granted the right, is only logged, so that it blocks
 * neither the status nor the messages.
 */
export async function keepCopy(cluster: Cluster, subject: Live, task: Task, environment: Environment): Promise<void> {
  const envelope = envelopeOf(subject, task, environment);
  try {
    await rerunIfStale(async () => writeCopy(cluster, await cluster.get(copyKeyOf(envelope.uid)), subject, envelope));
  } catch (error) {
    if (!(error instanceof ApiError || error instanceof PassFailure)) throw error;
    const fields = { cluster: task.member.name, key: idOf(subject), error: messageOf(error) };
    environment.log?.("WARNING", "notification not copied", fields);
  }
}
