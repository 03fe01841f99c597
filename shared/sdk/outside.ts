import type { Git } from "./git.ts";
import type { Tls } from "./network-settings.ts";

export type OutsideRequest = {
  url: string;
  /**
   * Every `host[:port]` that the request and its redirects may reach. Take them from the fleet file, never from an
   * object.
   */
  hosts: readonly string[];
  method?: "GET" | "HEAD" | "POST" | "PUT";
  /** These are also sent to redirect targets, so they must hold no credential. */
  headers?: Record<string, string>;
  /** Headers, such as `authorization`, that go only to the scheme, host and port of `url`. */
  credentials?: Record<string, string>;
  /** Like the credentials, the body is sent only to the scheme, host and port of `url`. */
  body?: Uint8Array | string;
  /** Strings to keep out of the response's `words`, in addition to the credentials and the URL's query. */
  secrets?: string[];
  tls?: Tls;
  /** The largest allowed response body, measured after decompression. */
  maxBytes: number;
  /** For the whole exchange, with its redirects. Default 15 s. */
  timeoutMs?: number;
  /** Return a redirect as the response instead of following it. */
  followsNoRedirect?: boolean;
  /** The response is a file, and is returned byte for byte. It may be redirected to a `*.suffix` entry of `hosts`. */
  isBlob?: boolean;
  /** The request is a POST that changes nothing, so it is safe to retry. */
  isRead?: boolean;
};

export type OutsideResponse = {
  /** Where the last redirect led. */
  url: string;
  status: number;
  /** Header names are in lower case. */
  headers: Record<string, string>;
  body: Buffer;
  /** The host's own explanation of a refusal, as one short line with credentials removed. */
  words?: string;
  /** For how long the host asks not to be called again. */
  retryAfterMs?: number;
};

/** Sends a request with `hosts` already filled in. */
export type Requester = (request: Omit<OutsideRequest, "hosts">) => Promise<OutsideResponse>;

/** Services outside the clusters: registries, Git servers, metrics. */
export interface Outside {
  /** Returns the response whatever its status. Throws `OutsideError` if there is no response. */
  request(request: OutsideRequest): Promise<OutsideResponse>;
  git: Git;
  /** An OAuth token of the function's own Google account. Send it only where the fleet file says that it may go. */
  googleToken(): Promise<string>;
  /** Reads a token or a PEM key from a file that the fleet file names. */
  fileToken(path: string): Promise<string>;
}
