import { sign, verify } from "node:crypto";
import * as z from "zod";
import { type Json, textAt } from "../../../core/values/json.ts";
import { after, latest } from "../../../core/values/time.ts";
import type { Run } from "../../../sdk/controller.ts";
import { accepted } from "../../../sdk/failures.ts";
import { ROOT_CA_KEY, SIGNER_KEY } from "./names.ts";

// The hub signs its certificate authority with a key that each member has known since it enrolled. A member that meets
// a certificate which it cannot verify can then learn the new authority, however long it was away.

export const statementSchema = z.object({ authority: z.string(), signedAt: z.iso.datetime(), signature: z.base64() });
export type Statement = z.infer<typeof statementSchema>;

const signedBytes = ({ authority, signedAt }: Omit<Statement, "signature">): Buffer =>
  Buffer.from(`${signedAt}\n${authority}`);

export function statementOf(authority: string, privateKey: string, now: Date): Statement {
  const text = { authority, signedAt: now.toISOString() };
  return { ...text, signature: sign(null, signedBytes(text), privateKey).toString("base64") };
}

/** `undefined` unless `data` is a statement that the key's owner has signed. */
export function verified(data: Json | undefined, key: string): Statement | undefined {
  const statement = statementSchema.safeParse(data).data;
  return statement && verify(null, signedBytes(statement), key, Buffer.from(statement.signature, "base64"))
    ? statement
    : undefined;
}

export const signerIn = (secret: Json | undefined): string =>
  Buffer.from(textAt(secret, "data", "key") ?? "", "base64").toString();

export const trustController: Run = async (live, { cluster, inputs, now }) => {
  const authority = textAt(await inputs.get(ROOT_CA_KEY), "data", "ca.crt");
  const key = signerIn(await inputs.get(SIGNER_KEY));
  if (!authority || !key) return {};
  const before = verified(live.data, key);
  if (before?.authority === authority) return {};
  // Members accept only a later statement, so sign with a later time even if this instance's clock is behind.
  const time = latest(now, before && after(new Date(before.signedAt), 1)) ?? now;
  accepted(await cluster.write({ do: "patch", live, patch: { data: statementOf(authority, key, time) } }));
  return {};
};
