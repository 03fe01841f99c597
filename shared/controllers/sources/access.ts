import { describe, type Live } from "../../core/objects/object.ts";
import { InputError } from "../../core/values/errors.ts";
import { isLoopback, repositoryId } from "../../core/values/hosts.ts";
import type { Pass } from "../../sdk/contract.ts";
import type { GitRemote } from "../../sdk/git.ts";
import { gitHubApiOf, installationToken } from "../../sdk/github-app.ts";
import type { Requester } from "../../sdk/outside.ts";
import { authorizationOf, dockerLoginIn, isIdentityLent, type Login, loginIn, tlsIn, valueIn } from "./credentials.ts";
import { ecrPassword, isEcr } from "./ecr.ts";
import { FETCH_LIMITS } from "./names.ts";
import type { Repository } from "./oci/reference.ts";
import type { Access } from "./remote.ts";

// Which of a Source's credentials go to which host.

/** The user name under which Artifact Registry takes an access token. */
const GOOGLE_USER = "oauth2accesstoken";

/** The Secrets that a Source names. */
export type Secrets = { login?: Live; certificates?: Live; verify?: Live };

/** What is needed to call a Source's hosts. `home` is the URL of the Source's own repository. */
export type Reach = { home: URL; secrets: Secrets; namespace: string; pass: Pass };

const repositoryAt = (url: URL): Repository => ({ host: url.host, path: url.pathname.replace(/^\/|\/$/g, "") });

function requesterFor({ home, secrets, pass }: Reach): Requester {
  const tls = tlsIn(secrets.certificates ?? secrets.login);
  return (call) =>
    pass.outside.request({
      ...call,
      hosts: pass.fleet.settings.sourceHosts,
      tls: new URL(call.url).origin === home.origin ? tls : { ca: tls.ca },
    });
}

/** The login for the Source's own repository. A GitHub App's or AWS key is exchanged for a short-lived password. */
async function homeLogin(reach: Reach): Promise<Login | undefined> {
  const { home, secrets } = reach;
  if (!secrets.login) return undefined;
  const read = (key: string): string | undefined =>
    valueIn(secrets.login, key) ?? valueIn(secrets.login, key.toUpperCase());
  const [id, privateKey] = [read("githubAppID") ?? read("githubAppClientID"), read("githubAppPrivateKey")];
  if (id && privateKey) {
    const app = {
      api: read("githubAppBaseURL") ?? gitHubApiOf(home),
      id,
      privateKey,
      installation: read("githubAppInstallationID"),
      repository: repositoryId(home.href).replace(/^[^/]*\//, ""),
    };
    if (!URL.canParse(app.api)) throw new InputError(`spec.secret: githubAppBaseURL is not a URL`);
    return { username: "x-access-token", password: await installationToken(app, requesterFor(reach)) };
  }
  const [accessKeyId, secretAccessKey] = [read("aws_access_key_id"), read("aws_secret_access_key")];
  if (!accessKeyId || !secretAccessKey || !isEcr(home.host)) return loginIn(secrets.login, repositoryAt(home));
  const key = { accessKeyId, secretAccessKey, sessionToken: read("aws_session_token") };
  return { username: "AWS", password: await ecrPassword(home.host, key, requesterFor(reach)) };
}

/**
 * Chooses the login for each host. A password goes only to the Source's own host: a chart's dependencies may be
 * anywhere.
 */
export function accessFor(reach: Reach): Access {
  const { home, secrets, namespace, pass } = reach;
  return {
    request: requesterFor(reach),
    isInsecure: (host) => home.protocol === "http:" && (host === home.host || isLoopback(new URL(`http://${host}`))),
    async loginFor(url, isRegistry) {
      const [repository, insecure] = [repositoryAt(url), url.protocol === "http:"];
      const listed = secrets.login && isRegistry && url.href !== home.href && dockerLoginIn(secrets.login, repository);
      const given = listed || (url.origin === home.origin ? await homeLogin(reach) : undefined);
      if (given || !isRegistry || !isIdentityLent(pass.fleet.settings, repository, { namespace, insecure }))
        return given;
      return { username: GOOGLE_USER, password: await pass.outside.googleToken(), staysAtHost: true };
    },
  };
}

export async function gitRemoteFor(url: string, reach: Reach): Promise<GitRemote> {
  const { secrets, pass } = reach;
  const remote = { url, hosts: pass.fleet.settings.sourceHosts, limits: FETCH_LIMITS };
  if (reach.home.protocol !== "ssh:") {
    const login = await homeLogin(reach);
    return {
      ...remote,
      authorization: login && authorizationOf(login),
      tls: tlsIn(secrets.certificates ?? secrets.login),
    };
  }
  const [identity, password, knownHosts] = ["identity", "password", "known_hosts"].map((key) =>
    valueIn(secrets.login, key),
  );
  if (knownHosts && (identity || password)) return { ...remote, ssh: { identity, password, knownHosts } };
  throw new InputError(
    `spec.secret: SSH needs identity and known_hosts in ${secrets.login ? describe(secrets.login) : "a Secret"}`,
  );
}
