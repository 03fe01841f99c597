import { sign } from "node:crypto";
import * as z from "zod";
import { InputError } from "../core/values/errors.ts";
import { Expiring } from "../core/values/expiring.ts";
import { digest, parseJson } from "../core/values/json.ts";
import { remoteFailure, succeeded } from "./answers.ts";
import type { OutsideResponse, Requester } from "./outside.ts";

/**
 * `api` is a base URL such as `https://api.github.com`, and `repository` is `owner/name`. If `installation` is absent,
 * the installation that covers `repository` is looked up.
 */
export type GitHubApp = { api: string; id: string; privateKey: string; installation?: string; repository: string };

/** How long a token is cached. It is valid for an hour, but may be revoked earlier. */
const KEPT_MS = 10 * 60_000;
const tokens = new Expiring<string>();

export const gitHubApiOf = ({ host, origin }: URL): string =>
  host === "github.com" || host.endsWith(".ghe.com") ? `https://api.${host}` : `${origin}/api/v3`;

/** The App's JWT. GitHub accepts a lifetime of up to ten minutes, and advises backdating it a minute for clock skew. */
function appToken({ id, privateKey }: GitHubApp): string {
  const now = Math.floor(Date.now() / 1000);
  const signed = [
    { alg: "RS256", typ: "JWT" },
    { iat: now - 60, exp: now + 480, iss: id },
  ]
    .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
    .join(".");
  try {
    return `${signed}.${sign("sha256", Buffer.from(signed), privateKey).toString("base64url")}`;
  } catch {
    throw new InputError("the GitHub App's key is not a private key in PEM");
  }
}

/** An access token for the App's installation. It is cached, and renewed long before it expires. */
export async function installationToken(app: GitHubApp, request: Requester): Promise<string> {
  const key = digest(app, 64);
  const kept = tokens.get(key);
  if (kept) return kept;
  const credentials = { authorization: `Bearer ${appToken(app)}` };
  const ask = async <T>(method: "GET" | "POST", path: string, schema: z.ZodType<T>): Promise<T> => {
    const url = `${app.api.replace(/\/$/, "")}/${path}`;
    const headers = { accept: "application/vnd.github+json" };
    const answer: OutsideResponse = await request({
      url,
      method,
      headers,
      credentials,
      maxBytes: 2 ** 20,
      isRead: true,
    });
    const { data } = schema.safeParse(parseJson(succeeded(answer, `the GitHub App ${app.id}`).body.toString()));
    if (data === undefined) throw remoteFailure("FetchFailed", `the answer of ${new URL(url).host} is not GitHub's`);
    return data;
  };
  const installation =
    app.installation ?? (await ask("GET", `repos/${app.repository}/installation`, z.object({ id: z.int() }))).id;
  const path = `app/installations/${encodeURIComponent(installation)}/access_tokens`;
  return tokens.set(key, (await ask("POST", path, z.object({ token: z.string().min(1) }))).token, KEPT_MS);
}
