import * as z from "zod";
import { parseJson } from "../../../core/values/json.ts";
import { remoteFailure, succeeded } from "../../../sdk/answers.ts";
import type { Requester } from "../../../sdk/outside.ts";
import { authorizationOf, type Login } from "../credentials.ts";

// Answers a registry's authentication challenge, by Docker's token protocol.

/** The protocol's default lifetime, for a token that states none. */
const DEFAULT_SECONDS = 60;

/** What a challenge may add to our scope. Azure's repository tokens need `metadata_read` to list tags. */
const READING_ACTIONS = ["metadata_read", "content_read"];

const grantSchema = z.object({
  token: z.string().optional(),
  access_token: z.string().optional(),
  expires_in: z.number().catch(DEFAULT_SECONDS).default(DEFAULT_SECONDS),
});

export type Challenged = { base: URL; path: string; actions: string; login?: Login; request: Requester };

export type Grant = { authorization: string; forMs: number };

/** The scope to request. It is always for our own repository, whatever the challenge asks for. */
function scopeFor(asked: string | undefined, { path, actions }: Challenged): string {
  const start = `repository:${path}:`;
  const named = (asked ?? "")
    .split(" ")
    .flatMap((scope) => (scope.startsWith(start) ? scope.slice(start.length).split(",") : []));
  return start + [actions, ...READING_ACTIONS.filter((action) => named.includes(action))].join();
}

export async function answerChallenge(challenge: string, challenged: Challenged): Promise<Grant | undefined> {
  const { base, path, login, request } = challenged;
  if (!/\bbearer\s/i.test(challenge) || login?.kind === "bearer")
    return login && { authorization: authorizationOf(login), forMs: 3_600_000 };
  const parameter = (name: string): string | undefined =>
    new RegExp(`\\b${name}=(?:"([^"]*)"|([^,\\s]*))`, "i").exec(challenge)?.slice(1).find(Boolean);
  const realm = parameter("realm") ?? "";
  const url = URL.canParse(realm) ? new URL(realm) : undefined;
  const isSafe = url?.protocol === "https:" || url?.protocol === base.protocol;
  if (!url || !isSafe || (login?.staysAtHost && url.origin !== base.origin))
    throw remoteFailure("Unauthorized", `${base.host} names a token service that may not be given the credentials`);
  const service = parameter("service");
  const asked = { scope: scopeFor(parameter("scope"), challenged), ...(service && { service }) };
  const ask = (): ReturnType<Requester> => {
    if (login?.kind === "refresh") {
      const form = { ...asked, grant_type: "refresh_token", refresh_token: login.password, client_id: "wakeline" };
      const headers = { "content-type": "application/x-www-form-urlencoded" };
      const body = new URLSearchParams(form).toString();
      return request({
        url: url.href,
        method: "POST",
        headers,
        body,
        secrets: [login.password],
        maxBytes: 2 ** 20,
        isRead: true,
      });
    }
    for (const [name, value] of Object.entries(asked)) url.searchParams.set(name, value);
    return request({
      url: url.href,
      credentials: login && { authorization: authorizationOf(login) },
      maxBytes: 2 ** 20,
    });
  };
  const granted = grantSchema.safeParse(parseJson(succeeded(await ask(), path).body.toString())).data;
  const token = granted?.token || granted?.access_token;
  if (!token) throw remoteFailure("FetchFailed", `the answer of ${url.host} is not a token`);
  // Renew the token after 90% of its lifetime.
  return { authorization: `Bearer ${token}`, forMs: granted.expires_in * 900 };
}
