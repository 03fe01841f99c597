import { timingSafeEqual } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";

// The server acts with its user's credentials, so no other page in their browser, and no other user of the machine, may call it.

/**
 * `token` grants full access. `pageKey` is sent in a cookie, and grants access only to the page's static files, because
 * browsers send a cookie to every port on the machine.
 */
export type Keys = { port: number; token: string; pageKey: string };

export const cookieName = (port: number): string => `wakeline-${port}`;

function isSame(given: string | null | undefined, wanted: string): boolean {
  const [left, right] = [Buffer.from(given ?? ""), Buffer.from(wanted)];
  return left.length === right.length && timingSafeEqual(left, right);
}

export type Refusal = { status: 401 | 403; error: string };

export function refusalOf(headers: IncomingHttpHeaders, url: URL, { port, token, pageKey }: Keys): Refusal | undefined {
  // Guard against DNS rebinding: a site whose name resolves to this machine still sends its own name as the host.
  if (![`127.0.0.1:${port}`, `localhost:${port}`].includes(headers.host ?? ""))
    return { status: 403, error: "This server answers only on its own address." };
  const isApi = url.pathname.startsWith("/api/");
  const isFromElsewhere = !["same-origin", "none", undefined].includes(headers["sec-fetch-site"]);
  // A link from another site may open the page, but may not call the API.
  const isFollowedLink = !isApi && headers["sec-fetch-dest"] === "document";
  if ((headers.origin ?? `http://${headers.host}`) !== `http://${headers.host}` || (isFromElsewhere && !isFollowedLink))
    return { status: 403, error: "Other pages may not call this server." };
  const cookie = new RegExp(`(?:^|; )${cookieName(port)}=([\\w-]+)`).exec(headers.cookie ?? "")?.[1];
  const isKnown = isApi
    ? isSame(headers.authorization, `Bearer ${token}`)
    : isSame(url.searchParams.get("token"), token) || isSame(cookie, pageKey);
  return isKnown
    ? undefined
    : {
        status: 401,
        error: "Open the address that wakeline ui printed, with its token. Other addresses work after that.",
      };
}
