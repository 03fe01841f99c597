import { OutsideError } from "../../sdk/failures.ts";
import type { Outside } from "../../sdk/outside.ts";

/** For `render`, and wherever else nothing outside may be called. */
export const offline: Outside = {
  request: async ({ url }) => {
    throw new OutsideError("HostUnreachable", `${new URL(url).host} is not called in an offline run`);
  },
  googleToken: async () => {
    throw new OutsideError("NoIdentity", "an offline run has no Google identity");
  },
  fileToken: async () => {
    throw new OutsideError("NoIdentity", "an offline run reads no token");
  },
};
