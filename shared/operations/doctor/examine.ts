import type { ApiStore } from "../../adapters/kube/api-store.ts";
import { modules } from "../../controllers/index.ts";
import { SYSTEM_NAMESPACE } from "../../core/objects/well-known.ts";
import { messageOf } from "../../core/values/errors.ts";
import { HEARTBEAT_KEY, readHeartbeat } from "../../engine/watch/heartbeat.ts";
import { createCluster } from "../../engine/write/executor.ts";
import type { Reader } from "../../sdk/contract.ts";
import type { Member } from "../../sdk/member.ts";
import { modulesOf } from "../../sdk/module.ts";
import { STANDALONE_NAME } from "../../standalone/names.ts";
import { CHECKS, type Check, CREDENTIALS, type Finding, type Flags } from "./checks.ts";
import { isStandalone } from "./permissions.ts";

export type CheckResult = Finding & { check: string; remedy?: string };

export const hasFailed = ({ result }: CheckResult): boolean => result === "failed";

/** Runs every check on one cluster. A check that throws has failed. */
export async function examine(
  member: Member,
  connect: (member: Member) => ApiStore,
  flags: Flags = {},
): Promise<CheckResult[]> {
  let standalone = false;
  const perform = async ({ name, run, remedy }: Check): Promise<CheckResult> => {
    let finding: Finding;
    try {
      const store = connect(member);
      // The checks change nothing but the heartbeat's annotations, so they run in a paused cluster too.
      const cluster = createCluster(store, { manager: "wakeline-cli" });
      finding = await run({ member, modules: modulesOf(member, modules), store, cluster });
    } catch (error) {
      finding = { result: "failed", detail: messageOf(error) };
    }
    return {
      check: name,
      ...finding,
      remedy: finding.result === "failed" ? remedy({ ...member, ...flags, standalone }) : undefined,
    };
  };
  const first = await perform(CREDENTIALS);
  if (first.result !== "ok") return [first];
  // Ignore a failure. This only affects the wording of remedies, and the permissions check reports the same error.
  standalone = await isStandalone(connect(member)).catch(() => false);
  return [first, ...(await Promise.all(CHECKS.map(perform)))];
}

/**
 * The only check for a dial-out cluster is its heartbeat on the hub. It sends one only while its forwarder is healthy.
 */
export async function examineMailbox({ name }: Member, open: () => Reader): Promise<CheckResult[]> {
  const check = "mailbox";
  try {
    const { lastBeat } = readHeartbeat(await open().get(HEARTBEAT_KEY), new Date());
    return [
      {
        check,
        result: "ok",
        detail: `it dials out, and last called at ${lastBeat}; the other checks need its own kubeconfig`,
      },
    ];
  } catch (error) {
    const remedy = `there, \`kubectl -n ${SYSTEM_NAMESPACE} logs deployment/${STANDALONE_NAME}\` says why; \`wakeline join --cluster ${name}\` enrols it again`;
    return [{ check, result: "failed", detail: messageOf(error), remedy }];
  }
}
