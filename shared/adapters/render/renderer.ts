import type { Renderer } from "../../sdk/renderer.ts";
import { boundedRequest } from "../outside/http.ts";
import type { FindProgram } from "./local.ts";

/** Loads the renderer on the first job, so that a process that renders nothing does not pay for the import. */
function lazily(make: () => Promise<Renderer>): Renderer {
  let made: Promise<Renderer> | undefined;
  return async (job) => {
    made ??= make();
    return (await made)(job);
  };
}

export const childRenderer = (find: FindProgram, width: number): Renderer =>
  lazily(async () => (await import("./local.ts")).localRenderer(find, width));

/** Cloud Run requires an ID token for the service's URL. The emulator's service uses a secret path instead. */
async function authorizationFor(url: string): Promise<Record<string, string>> {
  const { protocol, origin } = new URL(url);
  if (protocol !== "https:") return {};
  const { GoogleAuth } = (await import("google-auth-library")).default;
  const client = await new GoogleAuth().getIdTokenClient(origin);
  return { authorization: `Bearer ${await client.idTokenProvider.fetchIdToken(origin)}` };
}

/** The service that `WAKELINE_RENDER_URL` names, if it is set. */
export function serviceRenderer({ WAKELINE_RENDER_URL: url }: NodeJS.ProcessEnv): Renderer | undefined {
  if (!url) return undefined;
  return lazily(async () =>
    (await import("./service.ts")).remoteRenderer(url, boundedRequest, () => authorizationFor(url)),
  );
}
