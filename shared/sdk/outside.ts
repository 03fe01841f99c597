export type OutsideRequest = {
  url: string;
  /** Every `host[:port]` that the request and its redirects may reach. They come from the fleet file, never from an object. */
  hosts: readonly string[];
  method?: "GET" | "HEAD" | "POST" | "PUT";
  /** They follow redirects, so they must hold no credential. */
  headers?: Record<string, string>;
  /** Headers, such as `authorization`, that go only to the scheme, host and port of `url`. */
  credentials?: Record<string, string>;
  /** It goes only where the credentials go. */
  body?: Uint8Array | string;
  /** The longest answer, after any content encoding is undone. */
  maxBytes: number;
  /** For the whole exchange, with its redirects. Default 15 s. */
  timeoutMs?: number;
};

/** `url` is where the last redirect led. The names of the headers are in lower case. */
export type OutsideResponse = { url: string; status: number; headers: Record<string, string>; body: Buffer };

/** Services outside the clusters: registries, Git servers, metrics. */
export interface Outside {
  /** Any status is an answer. Throws `OutsideError` if there is none. */
  request(request: OutsideRequest): Promise<OutsideResponse>;
  /** An OAuth token of the function's own Google account. Send it only where the fleet file says that it may go. */
  googleToken(): Promise<string>;
  /** The token in a file that the fleet file names. */
  fileToken(path: string): Promise<string>;
}
