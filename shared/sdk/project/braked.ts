import { describe, type Live } from "../../core/objects/object.ts";
import { digest } from "../../core/values/json.ts";
import { earliest } from "../../core/values/time.ts";
import type { Cluster, Reader } from "../contract.ts";
import type { Run } from "../controller.ts";
import { Churn } from "./churn.ts";

/** Reconciles that are further apart than this were not triggered by the controller's own writes. */
const LONGEST_SELF_WAKE_MS = 20_000;

/**
 * Slows down a controller that makes its own writes, if it keeps triggering itself. Its desired state is not visible
 * here. So this counts consecutive reconciles that change an object although the subject and everything read through
 * `pass.inputs` are unchanged.
 */
export function braked(name: string, run: Run): Run {
  return async (live, pass) => {
    const churn = new Churn(live, name, null, pass.now);
    const wasBraked = churn.brake() !== undefined;
    if (churn.isHolding()) return { ...churn.brake() };

    let subject: Live | undefined = live;
    let changed: string | undefined;
    const versions: string[] = [];
    const noted = <T extends Live | Live[] | undefined>(found: T): T => {
      for (const input of [found].flat()) if (input) versions.push(input.metadata.resourceVersion);
      return found;
    };
    const inputs: Reader = {
      get: (ref, options) => pass.inputs.get(ref, options).then(noted),
      list: (query) => pass.inputs.list(query).then(noted),
    };
    const write: Cluster["write"] = async (change) => {
      const written = await pass.cluster.write(change);
      if (change.dryRun || written.result === "refused" || written.result === "paused") return written;
      if (written.live.metadata.uid === live.metadata.uid) subject = change.do === "delete" ? undefined : written.live;
      else if (written.result !== "unchanged") changed ??= describe(written.live);
      return written;
    };
    const outcome = await run(live, { ...pass, inputs, cluster: { ...pass.cluster, write } });
    if (!subject || live.metadata.deletionTimestamp) return outcome;

    const read = digest(versions.sort());
    const isSelfWoken = wasBraked || pass.now.getTime() - Date.parse(churn.last?.at ?? "") < LONGEST_SELF_WAKE_MS;
    if (!changed || outcome.unfinished || !isSelfWoken || churn.last?.output !== read) churn.end();
    if (changed && !outcome.unfinished) churn.noteChange(read, changed);
    await churn.save(pass.cluster, subject);
    const brake = churn.brake();
    // Requeue soon, so that a quiet reconcile clears the churn annotation. Otherwise it would stay until the next
    // event.
    const recheck = churn.last && new Date(pass.now.getTime() + 1000);
    return brake ? { ...outcome, ...brake } : { ...outcome, wakeAt: earliest(outcome.wakeAt, recheck) };
  };
}
