import { describe, isKind } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { withoutUserKeys } from "../../core/values/text.ts";
import type { Change, Refusal, RefusalCause } from "../../sdk/contract.ts";
import type { Reply } from "./store.ts";

type Refused = Extract<Reply, { ok: false }>;

/** Patterns for the API server's error messages. The first match wins. */
const CAUSES: [RefusalCause, RegExp][] = [
  ["webhook-down", /failed calling webhook "([^"]*)"/],
  ["no-dry-run", /admission webhook "([^"]*)" does not support dry run/],
  ["webhook", /admission webhook "([^"]*)" denied the request/],
  ["policy", /ValidatingAdmissionPolicy '([^']*)'/],
  ["rights", /is forbidden: (?:User "[^"]*" cannot \w+ resource |user .* is attempting to grant RBAC permissions)/s],
  ["quota", /(?:exceeded|failed|status unknown for) quota|(?:maximum|minimum) \S+ usage per/],
  ["allocated", /is already allocated/],
  ["invalid", /failed to create (?:typed patch object|manager for existing fields)/],
];

function classify({ code, message }: Refused): Pick<Refusal, "cause" | "by"> {
  for (const [cause, pattern] of CAUSES) {
    const match = pattern.exec(message);
    if (match) return { cause, by: match[1] };
  }
  if (code === 404 || /was found|not found/.test(message)) return { cause: "missing" };
  return { cause: [400, 413, 422].includes(code) ? "invalid" : "other" };
}

export function refusalOf(change: Change, reply: Refused): Refusal {
  const target = "object" in change ? change.object : change.live;
  const { cause, by } = classify(reply);
  const refusal = { result: "refused", code: reply.code, cause, by } as const;
  const step = `cannot ${change.do} ${describe(target)}`;
  // The API server quotes the values that it refuses, so its message is withheld for confidential objects. A message
  // about missing rights is safe, since it names only the user and the kind.
  const lacksRights = reply.code === 403 && /is forbidden: User "[^"]*" cannot \w+ resource /.test(reply.message);
  if (lacksRights || !(change.confidential || isKind(target, kinds.Secret)))
    return { ...refusal, message: `${step}: ${reply.message}` };
  const quota = /exceeded quota: [a-z0-9.-]+(, (requested|used|limited): [\w./=,-]*\w)*/.exec(reply.message);
  if (cause === "quota") return { ...refusal, message: `${step}: ${quota?.[0] ?? "a quota refuses it"}` };
  const fields = [...new Set(reply.fields?.map(withoutUserKeys))];
  const where = fields.length > 0 ? ` at ${fields.join(", ")}` : "";
  const who = by === undefined ? "" : ` (${cause === "policy" ? "policy" : "webhook"} ${by})`;
  const message = `${step}: refused with status ${reply.code}${where}${who}; the server's message is withheld, since it may quote a Secret`;
  return { ...refusal, message };
}
