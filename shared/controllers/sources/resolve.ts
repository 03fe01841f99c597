import { keyFor, type Live } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { InputError } from "../../core/values/errors.ts";
import { isAtHost } from "../../core/values/hosts.ts";
import type { Pass } from "../../sdk/contract.ts";
import { OutsideError } from "../../sdk/failures.ts";
import type { OutsideRequest, OutsideResponse } from "../../sdk/outside.ts";
import { isIdentityLent, type Login, loginIn } from "./credentials.ts";
import { resolveCommit } from "./git/repository.ts";
import { resolveArtifact } from "./oci/artifact.ts";
import { parseOciUrl } from "./oci/reference.ts";
import { Registry } from "./oci/registry.ts";
import { publicKeysIn } from "./oci/signatures.ts";
import type { Resolved } from "./remote.ts";
import type { SourceSpec } from "./schema.ts";

/** The user name under which Artifact Registry takes an access token. */
const GOOGLE_USER = "oauth2accesstoken";

/** Asks the registry or the Git server what a Source's reference stands for now. */
export async function resolve(spec: SourceSpec, namespace: string, pass: Pass): Promise<Resolved> {
  const { settings } = pass.fleet;
  const hosts = settings.sourceHosts;
  const request = (call: Omit<OutsideRequest, "hosts">): Promise<OutsideResponse> =>
    pass.outside.request({ ...call, hosts });
  const checkHost = (url: URL): void => {
    const hint = pass.isRehearsal ? "; render fetches nothing, and diff needs that file" : "";
    if (!isAtHost(url, hosts))
      throw new OutsideError("HostNotAllowed", `${url.host} is not in sourceHosts of the fleet file${hint}`);
  };
  const secretAt = async (field: string, name: string): Promise<Live> => {
    const secret = await pass.inputs.get(keyFor(kinds.Secret, namespace, name));
    if (!secret) throw new InputError(`${field}: Secret ${namespace}/${name} does not exist`);
    return secret;
  };
  const secret = spec.secret ? await secretAt("spec.secret", spec.secret) : undefined;
  if (spec.git) {
    const url = new URL(spec.git.url);
    checkHost(url);
    return resolveCommit(spec.git, secret && loginIn(secret, { host: url.host, path: url.pathname.slice(1) }), request);
  }

  const repository = parseOciUrl(spec.oci?.url ?? "");
  if (!spec.oci || !repository) throw new InputError("spec: needs either oci or git");
  const { insecure } = spec.oci;
  checkHost(new URL(`${insecure ? "http" : "https"}://${repository.host}`));
  const keys = spec.verify && publicKeysIn(await secretAt("spec.verify.secret", spec.verify.secret));
  const ownLogin = async (): Promise<Login | undefined> =>
    isIdentityLent(settings, repository, { namespace, insecure })
      ? { username: GOOGLE_USER, password: await pass.outside.googleToken(), staysAtHost: true }
      : undefined;
  const login = secret ? loginIn(secret, repository) : await ownLogin();
  return resolveArtifact(new Registry({ repository, insecure, login, actions: "pull", request }), spec.oci, keys);
}
