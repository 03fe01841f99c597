import { keyFor, type Live } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { InputError } from "../../core/values/errors.ts";
import { isAtHost } from "../../core/values/hosts.ts";
import type { Pass } from "../../sdk/contract.ts";
import { OutsideError } from "../../sdk/failures.ts";
import { accessFor, gitRemoteFor, type Secrets } from "./access.ts";
import { resolveCommit } from "./git.ts";
import { unpackChart } from "./helm/archive.ts";
import { withDependencies } from "./helm/dependencies.ts";
import { artifactOf, ChartRepositories } from "./helm/repository.ts";
import { resolveArtifact } from "./oci/artifact.ts";
import { parseOciUrl, urlOf } from "./oci/reference.ts";
import { openRegistry } from "./oci/registry.ts";
import { signersOf } from "./oci/signatures.ts";
import type { Known, Resolved } from "./remote.ts";
import { rangeOf, type SourceSpec } from "./schema.ts";

export async function secretsOf(spec: SourceSpec, namespace: string, pass: Pass): Promise<Secrets> {
  const secretAt = async (field: string, name: string | undefined): Promise<Live | undefined> => {
    if (name === undefined) return undefined;
    const secret = await pass.inputs.get(keyFor(kinds.Secret, namespace, name));
    if (!secret) throw new InputError(`${field}: Secret ${namespace}/${name} does not exist`);
    return secret;
  };
  return {
    login: await secretAt("spec.secret", spec.secret),
    certificates: await secretAt("spec.certSecret", spec.certSecret),
    verify: await secretAt("spec.verify.secret", spec.verify?.secret),
  };
}

/** Asks the registry, the Git server or the Helm repository what a Source's reference points to now. */
export async function resolve(
  spec: SourceSpec,
  namespace: string,
  pass: Pass,
  earlier: { secrets?: Secrets; known?: Known } = {},
): Promise<Resolved> {
  const { secrets = await secretsOf(spec, namespace, pass), known } = earlier;
  const helm = spec.helm && { ...spec.helm, semver: rangeOf(spec) };
  const oci = helm?.url.startsWith("oci://") ? artifactOf(helm) : spec.oci;
  const repository = oci && parseOciUrl(oci.url);
  if (oci && !repository) throw new InputError(`spec: ${oci.url} is not oci://host/repository in lower case`);
  const home = repository ? urlOf(repository, oci.insecure) : new URL((spec.git ?? helm)?.url ?? "");
  if (!isAtHost(home, pass.fleet.settings.sourceHosts)) {
    const hint = pass.isRehearsal ? "; render fetches nothing, and diff needs that file" : "";
    throw new OutsideError("HostNotAllowed", `${home.host} is not in sourceHosts of the fleet file${hint}`);
  }
  const reach = { home, secrets, namespace, pass };
  const access = accessFor(reach);

  const find = async (): Promise<Resolved> => {
    if (spec.git) return resolveCommit(spec.git, await gitRemoteFor(spec.git.url, reach), pass.outside.git);
    if (repository) {
      const signers = spec.verify && (await signersOf(spec.verify, secrets.verify));
      const registry = await openRegistry(repository, oci.insecure, access);
      return resolveArtifact(registry, oci, { signers, known, isChart: helm !== undefined });
    }
    if (!helm) throw new InputError("spec: needs one of oci, git and helm");
    const { archive, ...found } = await new ChartRepositories(access).find(helm, known);
    return { ...found, files: async () => unpackChart(await archive(), `${helm.chart} ${found.revision}`) };
  };
  const found = await find();
  return { ...found, files: async () => withDependencies(await found.files(), access) };
}
