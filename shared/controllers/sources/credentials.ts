import * as z from "zod";
import { describe, type Live } from "../../core/objects/object.ts";
import { basicAuthorization } from "../../core/values/authorization.ts";
import { InputError } from "../../core/values/errors.ts";
import { isLoopback } from "../../core/values/hosts.ts";
import { at, type Json, parseJson, textAt } from "../../core/values/json.ts";
import type { FleetSettings } from "../../sdk/fleet-settings.ts";
import { areCertificates, type Tls } from "../../sdk/network-settings.ts";
import { apiHostOf, formatRepository, type Repository } from "./oci/reference.ts";

export type Login = {
  username: string;
  password: string;
  /**
   * Set if the password is a token. `bearer` is sent as it is, and a registry exchanges `refresh` for a bearer token.
   */
  kind?: "bearer" | "refresh";
  /**
   * The password opens more than this registry, so it is not sent even to the registry's token service on another host.
   */
  staysAtHost?: boolean;
};

export const authorizationOf = (login: Login): string =>
  login.kind === "bearer" ? `Bearer ${login.password}` : basicAuthorization(login);

/** Docker and its credential helpers use the user name `<token>` to say that the password is a refresh token. */
export const dockerLoginOf = (username: string, password: string): Login =>
  username === "<token>" ? { username, password, kind: "refresh" } : { username, password };

const DOCKER_KEYS = [".dockerconfigjson", ".dockercfg"];

const text = z.string().optional();
const authsSchema = z.record(
  z.string(),
  z.object({ auth: text, username: text, password: text, identitytoken: text, registrytoken: text }),
);

/** Whether a key of Docker's configuration, which may have a scheme and a path, matches the repository. */
export function coversRepository(key: string, repository: Repository): boolean {
  const [host = "", ...path] = key
    .replace(/^https?:\/\//, "")
    .replace(/(\/v[12])?\/?$/, "")
    .split("/");
  return `${formatRepository(repository)}/`.startsWith(`${[apiHostOf(host.toLowerCase()), ...path].join("/")}/`);
}

/** The login from the `auths` of Docker's configuration. The longest matching key wins. */
export function dockerLogin(auths: Json | undefined, repository: Repository): Login | undefined {
  const [found] = Object.entries(authsSchema.safeParse(auths).data ?? {})
    .filter(([key]) => coversRepository(key, repository))
    .sort(([left], [right]) => right.length - left.length);
  const { auth = "", identitytoken, registrytoken, ...given } = found?.[1] ?? {};
  const [username = "", ...rest] = Buffer.from(auth, "base64").toString().split(":");
  if (registrytoken) return { username, password: registrytoken, kind: "bearer" };
  if (identitytoken) return { username, password: identitytoken, kind: "refresh" };
  const password = rest.join(":") || given.password;
  return password ? dockerLoginOf(username || (given.username ?? ""), password) : undefined;
}

export function valueIn(secret: Live | undefined, key: string): string | undefined {
  const encoded = textAt(secret, "data", key);
  // Strip a byte order mark, and the trailing line break that a file or `echo` leaves.
  return encoded
    ? Buffer.from(encoded, "base64")
        .toString()
        .replace(/^\uFEFF|[\r\n]+$/g, "")
    : undefined;
}

/**
 * The login from a Docker-style Secret. Such a Secret names its own hosts, so it may serve others than the Source's.
 */
export function dockerLoginIn(secret: Live, repository: Repository): Login | undefined {
  const [modern, legacy] = DOCKER_KEYS.map((key) => valueIn(secret, key));
  return dockerLogin(modern ? at(parseJson(modern), "auths") : parseJson(legacy ?? ""), repository);
}

/** Reads TLS settings from a Secret, under Flux's current and former key names. */
export function tlsIn(secret: Live | undefined): Tls {
  const read = (name: string, formerName: string): string | undefined =>
    valueIn(secret, name) ?? valueIn(secret, formerName);
  const tls = { ca: read("ca.crt", "caFile"), cert: read("tls.crt", "certFile"), key: read("tls.key", "keyFile") };
  const wrong = [tls.ca, tls.cert].some((text) => text !== undefined && !areCertificates(text));
  if (secret && wrong) throw new InputError(`${describe(secret)}: ca.crt and tls.crt must be certificates in PEM`);
  // Ignore a certificate without its key. People copy cert-manager's Secret of a server for its CA, and drop the key.
  return tls.cert && tls.key ? tls : { ca: tls.ca };
}

/** The login for the Source's own repository. `undefined` if the Secret holds only certificates. */
export function loginIn(secret: Live, repository: Repository): Login | undefined {
  const token = valueIn(secret, "bearerToken");
  const password = valueIn(secret, "password");
  if (password) return { username: valueIn(secret, "username") ?? "", password };
  if (token) return { username: "", password: token, kind: "bearer" };
  const login = dockerLoginIn(secret, repository);
  if (login || Object.values(tlsIn(secret)).some(Boolean)) return login;
  const lack = DOCKER_KEYS.some((key) => valueIn(secret, key))
    ? `has no credentials for ${repository.host}`
    : "needs username and password, bearerToken, a GitHub App's key, or .dockerconfigjson";
  throw new InputError(`spec.secret: ${describe(secret)} ${lack}`);
}

/**
 * Whether the fleet file lets this namespace use wakeline's own cloud identity for this repository, or a parent of it.
 */
export function isIdentityLent(
  { sourceIdentity }: FleetSettings,
  repository: Repository,
  { namespace, insecure }: { namespace: string; insecure?: boolean },
): boolean {
  // Refuse plain HTTP, so that a Source's author cannot make us send the token over the network unencrypted.
  if (insecure && !isLoopback(new URL(`http://${repository.host}`))) return false;
  return sourceIdentity.some(
    (grant) =>
      grant.namespaces.includes(namespace) &&
      `${formatRepository(repository)}/`.startsWith(`${grant.repository.toLowerCase()}/`),
  );
}
