import { basename } from "node:path";
import { boundedRequest } from "../../shared/adapters/outside/http.ts";
import { parseOciUrl } from "../../shared/controllers/sources/oci/reference.ts";
import { Registry, type RegistryOptions } from "../../shared/controllers/sources/oci/registry.ts";
import { InputError } from "../../shared/core/values/errors.ts";
import {
  buildArtifact,
  pushArtifact,
  refuseCiphertext,
  refuseFlux,
  refuseSecrets,
} from "../../shared/operations/push.ts";
import { UsageError } from "../support/options.ts";
import { print, tell } from "../support/terminal.ts";
import { storedLogin } from "./docker-login.ts";
import { isDirty, provenanceOf } from "./provenance.ts";
import { type RenderingOptions, rendered } from "./rendering.ts";

type Options = RenderingOptions & { revision?: string; allowSecrets?: boolean; allowFlux?: boolean };

/** Allows any host. The user chose the registry, so it may point to its token service and its upload location. */
const request: RegistryOptions["request"] = (call) => boundedRequest({ ...call, hosts: [new URL(call.url).host] });

export async function runPush(url: string, options: Options): Promise<void> {
  const repository = parseOciUrl(url);
  if (!repository || repository.digest)
    throw new UsageError(`${JSON.stringify(url)} is not oci://host/repository:tag, with the repository in lower case`);
  const { objects: input, files = new Map(), inFiles = [] } = await rendered(options, basename(repository.path));
  if (input.length + files.size === 0) throw new InputError("there is no object to push");
  refuseCiphertext(input);
  if (!options.allowSecrets) refuseSecrets([...input, ...inFiles]);
  if (!options.allowFlux) refuseFlux(input);
  const paths = [
    ...(options.filename ?? [options.kustomize ?? options.files ?? options.chart ?? "."]),
    ...(options.values ?? []),
  ];
  const provenance = await provenanceOf(paths, options.revision);
  if (isDirty(provenance)) tell(`some files are not committed, so the revision is ${provenance.revision}`);
  const artifact = await buildArtifact(input, provenance, files);
  const login = await storedLogin(repository, process.env);
  const registry = new Registry({ repository, insecure: options.insecure, login, actions: "pull,push", request });
  const { host, path, tag = "latest" } = repository;
  await pushArtifact(registry, tag, artifact);
  const counts = Object.entries({ object: input.length, file: files.size }).filter(([, count]) => count > 0);
  const what = counts.map(([noun, count]) => `${count} ${noun}${count === 1 ? "" : "s"}`).join(" and ");
  tell(`pushed ${what} as ${host}/${path}:${tag}`);
  print(`${host}/${path}@${artifact.digest}`);
}
