import { createHash } from "node:crypto";
import { createServer, type Socket } from "node:net";
import ssh2, { type Client, type ClientChannel, type ServerHostKeyAlgorithm } from "ssh2";
import { InputError } from "../../../core/values/errors.ts";
import { hostnameOf, isAtHost, portOf } from "../../../core/values/hosts.ts";
import { remoteFailure } from "../../../sdk/answers.ts";
import { OutsideError } from "../../../sdk/failures.ts";
import type { GitRemote } from "../../../sdk/git.ts";
import type { Network } from "../network.ts";
import { withoutSecrets } from "../refusals.ts";
import { knownKeys } from "./known-hosts.ts";
import { FLUSH, listening, narrowed, type Relay, type RelayOptions, secretPath } from "./relay.ts";
import { readableKey } from "./ssh-key.ts";

// Relays git over SSH with a library, because Cloud Run's runtime has git but no ssh. No key is written to disk.

const CONNECT_TIMEOUT_MS = 15_000;

/** The algorithms for each key type, in order of preference. Only the types in `known_hosts` are offered. */
const HOST_KEY_ALGORITHMS: Record<string, ServerHostKeyAlgorithm[]> = {
  "ssh-ed25519": ["ssh-ed25519"],
  "ecdsa-sha2-nistp256": ["ecdsa-sha2-nistp256"],
  "ecdsa-sha2-nistp384": ["ecdsa-sha2-nistp384"],
  "ecdsa-sha2-nistp521": ["ecdsa-sha2-nistp521"],
  "ssh-rsa": ["rsa-sha2-512", "rsa-sha2-256", "ssh-rsa"],
};

async function signIn(client: Client, remote: GitRemote, network: Network, signal: AbortSignal): Promise<void> {
  const url = new URL(remote.url);
  if (!isAtHost(url, remote.hosts))
    throw new OutsideError("HostNotAllowed", `${url.host} is not among the hosts that the fleet file lists`);
  const { identity, password, knownHosts = "" } = remote.ssh ?? {};
  const known = knownKeys(knownHosts, url);
  const serverHostKey = Object.entries(HOST_KEY_ALGORITHMS).flatMap(([type, algorithms]) =>
    known.some((entry) => entry.type === type) ? algorithms : [],
  );
  if (serverHostKey.length === 0) throw new InputError(`spec.secret: known_hosts has no key of ${url.host}`);
  const privateKey = identity && readableKey(identity, password);
  const proxy = await network.proxyFor(url);
  const sock = proxy && (await network.tunnel(proxy, url, signal));
  let unknownKey: string | undefined;
  const failureOf = ({ level, message }: Error & { level?: string }): Error => {
    if (unknownKey)
      return remoteFailure(
        "Unauthorized",
        `${url.host} has the key SHA256:${unknownKey}, which known_hosts does not list`,
      );
    return level === "client-authentication"
      ? remoteFailure("Unauthorized", `${url.host} refuses the SSH login; check the credentials`)
      : new OutsideError("HostUnreachable", `cannot reach ${url.host}: ${withoutSecrets(message, [password ?? ""])}`);
  };
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    client
      .on("ready", resolve)
      .on("error", (error) => reject(failureOf(error)))
      .on("close", () => reject(failureOf(new Error("it closed the connection"))))
      .connect({
        host: hostnameOf(url),
        port: portOf(url),
        sock,
        username: decodeURIComponent(url.username) || "git",
        ...(privateKey ? { privateKey, passphrase: password } : { password }),
        algorithms: { serverHostKey },
        readyTimeout: CONNECT_TIMEOUT_MS,
        hostVerifier(offered: Buffer) {
          const isKnown = known.some(({ key }) => offered.equals(Buffer.from(key, "base64")));
          unknownKey = isKnown ? undefined : createHash("sha256").update(offered).digest("base64").replace(/=+$/, "");
          return isKnown;
        },
      });
  });
}

/** The remote command, quoted as git quotes it. A path that begins with `~` is relative to a home folder. */
function commandFor({ url }: GitRemote): string {
  const path = decodeURIComponent(new URL(url).pathname).replace(/^\/~/, "~");
  return `git-upload-pack '${path.replace(/['!]/g, "'\\$&'")}'`;
}

function join(git: Socket, server: ClientChannel, remote: GitRemote, options: RelayOptions): void {
  const { host } = new URL(remote.url);
  let [pending, length, said]: [Buffer, number, string] = [Buffer.alloc(0), 0, ""];
  git.on("data", (chunk) => {
    pending = Buffer.concat([pending, chunk]);
    if (options.prefix !== undefined && !pending.toString("latin1").endsWith(FLUSH)) return;
    server.write(narrowed(pending, options.prefix));
    pending = Buffer.alloc(0);
  });
  git.on("end", () => server.end()).resume();
  server.stderr.on("data", (chunk) => {
    said = (said + chunk).slice(0, 4096);
  });
  server.on("error", options.fail).on("data", (chunk: Buffer) => {
    length += chunk.length;
    if (length <= options.mostBytes) git.write(chunk);
    else
      options.fail(
        new OutsideError("TooLarge", `the answer of ${host} is longer than the limit of ${options.mostBytes} bytes`),
      );
  });
  server.on("close", () => {
    if (length > 0) return void git.end();
    const words = withoutSecrets(said, [remote.ssh?.password ?? ""]);
    const isMissing = /not (be )?found|does not (exist|appear)|cannot find/i.test(words);
    options.fail(
      remoteFailure(isMissing ? "NotFound" : "FetchFailed", `${host} does not serve ${remote.url}: ${words}`),
    );
  });
}

/** git talks to the relay with the `git://` protocol, which after its first packet is the same as git over SSH. */
export async function sshRelay(remote: GitRemote, network: Network, options: RelayOptions): Promise<Relay> {
  const clients: Client[] = [];
  const run = async (env?: NodeJS.ProcessEnv): Promise<ClientChannel | undefined> => {
    const client = new ssh2.Client();
    clients.push(client);
    await signIn(client, remote, network, options.signal);
    return new Promise((resolve) =>
      client.exec(commandFor(remote), { env }, (error, channel) => resolve(error ? undefined : channel)),
    );
  };
  // If the server refuses `GIT_PROTOCOL`, retry without it. It then uses the older protocol, which git also speaks.
  const start = async (): Promise<ClientChannel> => {
    const channel = (await run({ GIT_PROTOCOL: "version=2" })) ?? (await run());
    if (!channel) throw remoteFailure("FetchFailed", `${new URL(remote.url).host} does not run git-upload-pack`);
    return channel;
  };
  const path = secretPath();
  const server = createServer({ allowHalfOpen: true }, (git) => {
    let first = "";
    git.on("data", function greet(chunk) {
      first += chunk.toString("latin1");
      if (first.length < 4 || first.length < Number.parseInt(first.slice(0, 4), 16)) return;
      git.pause().off("data", greet);
      if (!first.startsWith(`git-upload-pack ${path}\0`, 4)) return void git.destroy();
      start().then((channel) => join(git, channel, remote, options), options.fail);
    });
  });
  const { origin, close } = await listening(server, "git", path);
  return {
    origin,
    close() {
      close();
      for (const client of clients) client.end().destroy();
    },
  };
}
