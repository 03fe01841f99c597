import { ADMIT_ACCOUNT, FORWARDER_ACCOUNT, FUNCTIONS_ACCOUNT } from "../../core/objects/well-known.ts";
import type { Member } from "../../sdk/member.ts";
import { STANDALONE_NAME } from "../../standalone/names.ts";

export const ACCOUNTS = [FORWARDER_ACCOUNT, FUNCTIONS_ACCOUNT, ADMIT_ACCOUNT];

/** A service account of the system namespace, and the users with the same rights, such as Google service accounts. */
export type Identity = { account: string; users: string[] };

export type Identities = Record<"forwarder" | "functions" | "admit", Identity>;

export const STANDALONE_IDENTITY: Identity = { account: STANDALONE_NAME, users: [] };

/** A standalone installation has the same roles as one with functions, all bound to its single account. */
export function identitiesOf({ cloud = {} }: Member, standalone = false): Identities {
  if (standalone) return { forwarder: STANDALONE_IDENTITY, functions: STANDALONE_IDENTITY, admit: STANDALONE_IDENTITY };
  return {
    forwarder: { account: FORWARDER_ACCOUNT, users: [] },
    functions: { account: FUNCTIONS_ACCOUNT, users: [...new Set(cloud.functionAccounts)] },
    admit: { account: ADMIT_ACCOUNT, users: [cloud.admitAccount ?? [], cloud.receiveAccount ?? []].flat() },
  };
}
