import { noPrometheus } from "../../core/metrics/gate.ts";
import { defineController, SYSTEM_NAMESPACE, withCondition } from "../../sdk/public.ts";
import { gate } from "./schema.ts";

/** Says whether a Gate can be used. Its measurements belong to the releases and rollouts that name it. */
export const gateController = defineController(gate, {
  async reconcile({ live, status }, { member, now, isRehearsal }) {
    const isForWaves = member.hub && live.metadata.namespace === SYSTEM_NAMESPACE;
    if (!member.prometheus && !isForWaves && !isRehearsal)
      return { failure: { reason: "NoPrometheus", message: noPrometheus(member), terminal: true } };
    const message = "it is measured for the releases and waves that name it";
    const ready = { type: "Ready", status: "True", reason: "Valid", message } as const;
    return { status: { conditions: withCondition(status?.conditions, ready, now) } };
  },
});
