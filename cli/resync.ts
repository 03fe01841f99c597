import { messageOf } from "../shared/core/values/errors.ts";
import { requestResync } from "../shared/engine/watch/heartbeat.ts";
import { eachCluster } from "./each-cluster.ts";
import { openCluster, type TargetOptions } from "./target.ts";
import { oneLine, print, tell } from "./terminal.ts";

export async function runResync(options: TargetOptions): Promise<void> {
  await eachCluster(options, async (member) => {
    try {
      // In a paused cluster, this is what makes the pause show on each object.
      await requestResync(openCluster({ ...member, paused: false }), new Date());
      print(oneLine(`${member.name}: resync requested`));
    } catch (error) {
      tell(`${member.name}: ${messageOf(error)}`);
      process.exitCode = 1;
    }
  });
}
