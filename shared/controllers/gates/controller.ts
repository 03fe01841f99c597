import { withCondition } from "../../core/objects/conditions.ts";
import { SYSTEM_NAMESPACE } from "../../core/objects/well-known.ts";
import { defineController } from "../../sdk/controller.ts";
import { noPrometheus } from "../../sdk/prometheus.ts";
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
