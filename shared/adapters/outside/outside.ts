import { messageOf } from "../../core/values/errors.ts";
import { Expiring } from "../../core/values/expiring.ts";
import { digest } from "../../core/values/json.ts";
import { OutsideError } from "../../sdk/failures.ts";
import type { Git } from "../../sdk/git.ts";
import type { NetworkSettings } from "../../sdk/network-settings.ts";
import type { Outside, OutsideResponse } from "../../sdk/outside.ts";
import { boundedRequest } from "./http.ts";
import { Network } from "./network.ts";

const SCOPES = ["https://www.googleapis.com/auth/cloud-platform"];

/**
 * Enforces `Retry-After`. Until that time has passed, the same request gets the cached refusal and is not sent. This
 * also covers callers that follow their own schedule, such as gates.
 */
function patient(send: Outside["request"]): Outside["request"] {
  const refusals = new Expiring<{ answer: OutsideResponse; endsAtMs: number }>();
  return async (request) => {
    // Headers are part of the key, since one may name a tenant. AWS's signature, after the first comma, is left out
    // because it differs for each request.
    const caller = { headers: request.headers, login: request.credentials?.authorization?.split(", ")[0] };
    const key = digest({ url: request.url, hosts: [...request.hosts], ...caller }, 64);
    const kept = refusals.get(key);
    if (kept) return { ...kept.answer, retryAfterMs: kept.endsAtMs - Date.now() };
    const answer = await send(request);
    const { retryAfterMs } = answer;
    if (retryAfterMs !== undefined)
      refusals.set(
        key,
        { answer: { ...answer, body: Buffer.alloc(0) }, endsAtMs: Date.now() + retryAfterMs },
        retryAfterMs,
      );
    return answer;
  };
}

/** The real `Outside`, with this process's Google account. `settings` is read again on each call. */
export function createOutside(env: NodeJS.ProcessEnv, settings?: () => NetworkSettings | undefined): Outside {
  const network = new Network(env, settings);
  const request = patient((call) => boundedRequest(call, network));
  const git = async (): Promise<Git> => (await import("./git/git.ts")).createGit(request, network);
  let auth: { getAccessToken(): Promise<string | null | undefined> } | undefined;
  const readToken = async (): Promise<string> => {
    const { GoogleAuth } = (await import("google-auth-library")).default;
    auth ??= new GoogleAuth({ scopes: SCOPES, projectId: env.GOOGLE_CLOUD_PROJECT });
    const token = await auth.getAccessToken();
    if (!token) throw new Error("Google gave no token");
    return token;
  };
  return {
    request,
    git: {
      references: async (...given) => (await git()).references(...given),
      withCommit: async (...given) => (await git()).withCommit(...given),
    },
    fileToken: network.readToken,
    googleToken: () =>
      readToken().catch((error) => {
        // Start over next time, because the library caches a failed search for credentials.
        auth = undefined;
        throw new OutsideError("NoIdentity", `this process has no Google identity: ${messageOf(error)}`);
      }),
  };
}
