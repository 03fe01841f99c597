import { createServer, type IncomingMessage } from "node:http";
import { buffer } from "node:stream/consumers";
import { gunzipSync } from "node:zlib";
import { Expiring } from "../../../core/values/expiring.ts";
import { digest } from "../../../core/values/json.ts";
import { remoteFailure, succeeded } from "../../../sdk/answers.ts";
import type { GitRemote } from "../../../sdk/git.ts";
import type { Outside, OutsideRequest, OutsideResponse } from "../../../sdk/outside.ts";
import { listening, narrowed, type Relay, type RelayOptions, secretPath } from "./relay.ts";

const SERVICE = "git-upload-pack";
const GREETING = `/info/refs?service=${SERVICE}`;
const TIMEOUT_MS = 30_000;

type Greeting = Pick<OutsideResponse, "url" | "body">;

/**
 * A greeting is the server's first response. In protocol 2 it lists only capabilities, so it is cached, and a poll then
 * takes one request.
 */
const greetings = new Expiring<Greeting>();
const GREETING_LIMITS = { keptMs: 3_600_000, bytes: 4096 };

export function httpRelay(remote: GitRemote, request: Outside["request"], options: RelayOptions): Promise<Relay> {
  const { hosts, authorization, tls } = remote;
  const key = digest({ url: remote.url, hosts: [...hosts], authorization }, 64);
  const ask = async (url: string, { headers }: IncomingMessage, more?: Partial<OutsideRequest>): Promise<Greeting> => {
    const isHome = new URL(url).origin === new URL(remote.url).origin;
    const passed = ["user-agent", "git-protocol", "content-type", "accept"].filter((name) => headers[name]);
    const answer = await request({
      url,
      hosts,
      headers: Object.fromEntries(passed.map((name) => [name, String(headers[name])])),
      credentials: authorization && isHome ? { authorization } : undefined,
      tls: isHome ? tls : { ca: tls?.ca },
      maxBytes: options.mostBytes,
      timeoutMs: TIMEOUT_MS,
      ...more,
    });
    return succeeded(answer, remote.url);
  };

  let greeting: Greeting | undefined;
  const greet = async (incoming: IncomingMessage): Promise<Buffer> => {
    greeting = greetings.get(key);
    if (greeting) return greeting.body;
    greeting = await ask(remote.url.replace(/\/+$/, "") + GREETING, incoming);
    const { url, body } = greeting;
    const start = body.toString("latin1", 0, 64);
    if (!/^[0-9a-f]{4}(# service=git-upload-pack|version 2|ERR )/.test(start))
      throw remoteFailure("FetchFailed", `${remote.url} is not a Git repository that is served over smart HTTP`);
    if (/[0-9a-f]{4}version 2/.test(start) && body.length <= GREETING_LIMITS.bytes)
      greetings.set(key, { url, body }, GREETING_LIMITS.keptMs);
    return body;
  };
  const exchange = async (incoming: IncomingMessage, { url }: Greeting): Promise<Buffer> => {
    const sent = await buffer(incoming);
    const body = narrowed(incoming.headers["content-encoding"] === "gzip" ? gunzipSync(sent) : sent, options.prefix);
    // Like Git, continue at the URL that the first request was redirected to.
    const target = url.replace(/\/info\/refs(\?.*)?$/, `/${SERVICE}`);
    return (await ask(target, incoming, { method: "POST", body, isRead: true })).body;
  };

  const path = secretPath();
  const server = createServer((incoming, response) => {
    const reply = (kind: string, answer: Promise<Buffer>): unknown =>
      answer.then(
        (body) => response.writeHead(200, { "content-type": `application/x-${SERVICE}-${kind}` }).end(body),
        (error) => {
          greetings.forget(key);
          options.fail(error);
        },
      );
    if (incoming.url === path + GREETING) reply("advertisement", greet(incoming));
    else if (incoming.url === `${path}/${SERVICE}` && greeting) reply("result", exchange(incoming, greeting));
    else response.writeHead(404).end();
  });
  return listening(server, "http", path);
}
