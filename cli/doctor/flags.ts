import { defaultKubeconfig, readContext } from "../../shared/adapters/kube/kubeconfig.ts";
import type { Flags } from "../../shared/operations/doctor/checks.ts";
import type { Member } from "../../shared/sdk/member.ts";

function hasContext(name: string): boolean {
  try {
    return Boolean(readContext(defaultKubeconfig(process.env), name));
  } catch {
    return false;
  }
}

/** The flags for a suggested command. It names a context, since kubectl's current one may be any cluster's. */
export function remedyFlags({ name, connection }: Member, fleet: string | undefined): Flags {
  const listed = connection && "context" in connection ? connection.context : undefined;
  return { fleet, context: (fleet ? [name, listed] : [listed]).find((context) => context && hasContext(context)) };
}
