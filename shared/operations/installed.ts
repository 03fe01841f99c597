import { FUNCTIONS_ACCOUNT } from "../core/objects/marks.ts";
import { keyFor } from "../core/objects/object.ts";
import { kinds } from "../core/objects/resources.ts";
import { at, listAt } from "../core/values/json.ts";
import type { Reader } from "../sdk/contract.ts";
import { ApiError } from "../sdk/failures.ts";
import { STANDALONE_NAME } from "../standalone/names.ts";

/**
 * Whether the installation that was applied last is the standalone one. Both have this binding, while the Deployment of
 * either may have been left behind. Credentials that may not read it get false.
 */
export async function runsStandalone(cluster: Reader): Promise<boolean> {
  try {
    const binding = await cluster.get(keyFor(kinds.ClusterRoleBinding, undefined, FUNCTIONS_ACCOUNT));
    return listAt(binding, "subjects").some((subject) => at(subject, "name") === STANDALONE_NAME);
  } catch (error) {
    if (error instanceof ApiError && error.code === 403) return false;
    throw error;
  }
}
