import { ADMIT_ACCOUNT, FORWARDER_ACCOUNT, FUNCTIONS_ACCOUNT } from "../../core/objects/marks.ts";
import type { Member } from "../../sdk/member.ts";

export const ACCOUNTS = [FORWARDER_ACCOUNT, FUNCTIONS_ACCOUNT, ADMIT_ACCOUNT];

/** A service account of the system namespace, and the users with the same rights, such as Google service accounts. */
export type Identity = { account: string; users: string[] };

export function identitiesOf({ cloud = {} }: Member): Record<"forwarder" | "functions" | "admit", Identity> {
  return {
    forwarder: { account: FORWARDER_ACCOUNT, users: [] },
    functions: { account: FUNCTIONS_ACCOUNT, users: [...new Set(cloud.functionAccounts)] },
    admit: { account: ADMIT_ACCOUNT, users: cloud.admitAccount ? [cloud.admitAccount] : [] },
  };
}
