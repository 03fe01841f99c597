import { messageOf } from "../../core/values/errors.ts";
import { OutsideError } from "../../sdk/failures.ts";
import type { Outside } from "../../sdk/outside.ts";
import { boundedRequest } from "./http.ts";
import { tokenReader } from "./token-files.ts";

const SCOPES = ["https://www.googleapis.com/auth/cloud-platform"];

/** The real network, and the Google account that this process runs as. */
export function createOutside(env: NodeJS.ProcessEnv): Outside {
  let auth: { getAccessToken(): Promise<string | null | undefined> } | undefined;
  const readToken = async (): Promise<string> => {
    const { GoogleAuth } = (await import("google-auth-library")).default;
    auth ??= new GoogleAuth({ scopes: SCOPES, projectId: env.GOOGLE_CLOUD_PROJECT });
    const token = await auth.getAccessToken();
    if (!token) throw new Error("Google gave no token");
    return token;
  };
  return {
    request: boundedRequest,
    fileToken: tokenReader(),
    googleToken: () =>
      readToken().catch((error) => {
        // The library remembers a failed search for credentials.
        auth = undefined;
        throw new OutsideError("NoIdentity", `this process has no Google identity: ${messageOf(error)}`);
      }),
  };
}
