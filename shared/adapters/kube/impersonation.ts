import { parseJson, stringify, textAt } from "../../core/values/json.ts";
import { PassFailure } from "../../sdk/failures.ts";
import type { KubeHttp } from "./http.ts";
import { readError } from "./wire.ts";

/** How long a successful impersonation check is trusted. A gateway can be reconfigured at any time. */
const TRUSTED_MS = 60_000;

/** Asks the API server which user it sees for a request with these headers. */
export async function whoAmI(
  http: KubeHttp,
  headers?: Record<string, string>,
): Promise<{ seenAs?: string; status: number; text: string }> {
  const { status, text } = await http.request({
    method: "POST",
    path: "/apis/authentication.k8s.io/v1/selfsubjectreviews",
    headers,
    body: stringify({ apiVersion: "authentication.k8s.io/v1", kind: "SelfSubjectReview" }),
  });
  const seenAs = status < 300 ? textAt(parseJson(text), "status", "userInfo", "username") : undefined;
  return { seenAs, status, text };
}

async function confirm(http: KubeHttp, user: string): Promise<void> {
  const { seenAs, status, text } = await whoAmI(http, { "impersonate-user": user });
  if (seenAs === user) return;
  const cause = seenAs
    ? `the API server takes us for ${seenAs}, so a gateway or proxy on the way drops the Impersonate-User header`
    : `the API server does not say who we are: ${readError(status, text).message}`;
  // Do not throw an ApiError. A caller could take its 403 or 404 to be about the object that it requested.
  const reason = status === 403 ? "Forbidden" : "ImpersonationFailed";
  throw new PassFailure({ reason, message: `cannot act as ${user}: ${cause}` });
}

/**
 * Gives the headers for acting as a user, once the API server has confirmed that they reach it. If a gateway dropped
 * them, the request would succeed with our own rights.
 */
export function impersonator(http: KubeHttp): (user: string) => Promise<Record<string, string>> {
  const checks = new Map<string, { at: number; passed: Promise<void> }>();
  return async (user) => {
    let check = checks.get(user);
    if (!check || Math.abs(Date.now() - check.at) > TRUSTED_MS) {
      check = { at: Date.now(), passed: confirm(http, user) };
      checks.set(user, check);
      check.passed.catch(() => checks.delete(user));
    }
    await check.passed;
    return { "impersonate-user": user };
  };
}
