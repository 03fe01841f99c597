import { at, type Json, listAt, parseJson, textAt } from "../../core/values/json.ts";
import { shorten } from "../../core/values/text.ts";
import type { OutsideRequest, OutsideResponse } from "../../sdk/outside.ts";

// Extracts from an error response the host's explanation, and how long it asks us to wait.

const WORDS_LIMIT = 300;
const READ_LIMIT_BYTES = 16 * 1024;
const LONGEST_WAIT_MS = 6 * 3_600_000;

/** Finds the message in a JSON error. Registries use a list of `errors`, and other services a single field. */
function wordsInJson(body: Json): string {
  const listed = listAt(body, "errors").flatMap((error) => textAt(error, "message") ?? textAt(error, "code") ?? []);
  const fields = ["message", "error_description", "error", "details", "errorMessage", "Message"];
  const single = fields.map((field) => textAt(body, field) ?? textAt(at(body, field), "message")).find(Boolean);
  return [single ?? [], listed].flat().join("; ");
}

/** The parts of a credential header to mask: the whole value, the token, and for Basic the decoded login. */
function formsOf(value: string): string[] {
  const token = value.slice(value.indexOf(" ") + 1);
  const login = /^basic /i.test(value) ? Buffer.from(token, "base64").toString() : "";
  // Some hosts take a token as the user's name, with no password or a well-known one.
  const [user = "", ...password] = login.split(":");
  return [value, token, login, password.join(":"), user.length >= 20 ? user : ""];
}

/** Masks the secrets, also in their base64 and URL-encoded forms, and shortens the text to one line. */
export function withoutSecrets(text: string, secrets: readonly string[]): string {
  const forms = secrets
    .filter(Boolean)
    .flatMap((secret) => [
      secret,
      encodeURIComponent(secret),
      Buffer.from(secret).toString("base64").replace(/=+$/, ""),
    ])
    .sort((left, right) => right.length - left.length);
  const masked = forms.reduce((rest, form) => rest.replaceAll(form, "***"), text);
  return shorten(masked.replace(/[\s\p{Cc}\p{Cf}]+/gu, " ").trim(), WORDS_LIMIT);
}

export function wordsOf({ url, headers, body }: OutsideResponse, request: OutsideRequest): string | undefined {
  // Skip a long body. Truncating it could cut a secret in half, and that half would not be masked.
  if (body.length > READ_LIMIT_BYTES) return undefined;
  const text = body.toString();
  const json = /^\s*[{[]/.test(text) ? parseJson(text) : undefined;
  const isMarkup = /^\s*</.test(text) || /html|xml/.test(headers["content-type"] ?? "");
  const said = json ? wordsInJson(json) : isMarkup ? (/<(?:title|Message)>([^<&]*)</.exec(text)?.[1] ?? "") : text;
  // A redirect to a storage service has its credential in the query.
  const queries = [url, request.url].flatMap((address) => [...new URL(address).searchParams.values()]);
  const secrets = [
    ...Object.values(request.credentials ?? {}).flatMap(formsOf),
    ...(request.secrets ?? []),
    ...queries.filter((value) => value.length >= 16),
  ];
  return withoutSecrets(said, secrets) || undefined;
}

/** `Retry-After` is seconds or a date. GitHub says when its hourly limit ends in headers of its own. */
export function retryAfterOf({ status, headers }: OutsideResponse, nowMs: number): number | undefined {
  const given = headers["retry-after"]?.trim();
  const reset = headers["x-ratelimit-remaining"] === "0" ? Number(headers["x-ratelimit-reset"]) * 1000 : Number.NaN;
  const waitMs = given && /^\d+$/.test(given) ? Number(given) * 1000 : (given ? Date.parse(given) : reset) - nowMs;
  const isBusy = status === 403 || status === 408 || status === 429 || status >= 500;
  return isBusy && waitMs > 0 ? Math.min(waitMs, LONGEST_WAIT_MS) : undefined;
}
