import * as z from "zod";
import { explainCommand } from "../../core/objects/diagnosis.ts";
import { isKind, keyOf, type Live } from "../../core/objects/object.ts";
import { kindsOf } from "../../sdk/module.ts";
import type { Environment, Task } from "../pass/environment.ts";
import { receiversFor } from "./audience.ts";
import { newsRecordOf } from "./record.ts";

export const envelopeSchema = z.object({
  subject: z.object({ group: z.string(), kind: z.string(), namespace: z.string().optional(), name: z.string() }),
  uid: z.string(),
  /** The receivers that may be notified about the subject. */
  audience: z.array(z.string()),
  /** For each message id, the command that a person would run next. */
  commands: z.record(z.string(), z.string()),
});

/** An envelope is what the sender needs to know about a subject, in addition to its queued messages. */
export type Envelope = z.infer<typeof envelopeSchema>;

/**
 * Computes the audience and the commands afresh. They are not stored with the queued messages, because anyone who can
 * edit the subject could change them there.
 */
export function envelopeOf(subject: Live, { member }: Task, { fleet, modules }: Environment): Envelope {
  const kind = kindsOf(modules).find(({ resource }) => isKind(subject, resource));
  const announcer = kind?.announcer ?? {};
  const { namespace, name, uid } = subject.metadata;
  const explain = kind && explainCommand({ kind: subject.kind, namespace, name, cluster: member.name });
  const status = `wakeline status --cluster ${member.name}${namespace ? ` -n ${namespace}` : ""}`;
  const commands = (newsRecordOf(subject).outbox ?? []).map(({ id, event, revision }) => [
    id,
    announcer.command?.(subject, event, member.name, revision) ?? ((event === "Failed" && explain) || status),
  ]);
  const place = { subject, announcer, member, members: fleet.members };
  const audience = receiversFor(fleet.settings?.notifications ?? [], place).map(({ name }) => name);
  return { subject: keyOf(subject), uid, audience, commands: Object.fromEntries(commands) };
}
