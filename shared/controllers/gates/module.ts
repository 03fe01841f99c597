import { conditionReporting, type Module } from "../../sdk/public.ts";
import { FLEET_MODULE } from "../fleet/names.ts";
import { RELEASES_MODULE } from "../releases/names.ts";
import { GATE } from "./names.ts";

export const gates: Module = {
  name: "gates",
  comesWith: [RELEASES_MODULE, FLEET_MODULE],
  kinds: [
    {
      resource: GATE,
      roles: { read: "view", write: "edit" },
      reporting: conditionReporting,
      load: async () => (await import("./schema.ts")).gate,
    },
  ],
  controllers: [
    { name: "gate", for: { resource: GATE }, load: async () => (await import("./controller.ts")).gateController },
  ],
  permissions: () => [],
};
