import { packagePath } from "../../infra/local/paths.ts";
import { boundedRequest } from "../../shared/adapters/outside/http.ts";
import { Registry } from "../../shared/controllers/sources/oci/registry.ts";
import { type Located, parseManifests } from "../../shared/core/objects/documents.ts";
import type { Readiness } from "../../shared/core/objects/readiness.ts";
import { SYSTEM_NAMESPACE } from "../../shared/core/objects/well-known.ts";
import { deploy, standingOf } from "../../shared/operations/deploy.ts";
import { type Artifact, pushArtifact } from "../../shared/operations/push.ts";
import { waitFor } from "../../shared/operations/wait.ts";
import { readText } from "../support/files.ts";
import type { Stage } from "./stage.ts";

// The demo's equivalents of `wakeline push` and `wakeline deploy`.

/** Reads a file of the shop example, with `from` replaced by `to`. */
export async function edited(name: string, from = "", to = ""): Promise<Located[]> {
  return parseManifests((await readText(packagePath("examples/shop", name))).replace(from, to), name);
}

export async function pushTo({ emulator }: Stage, path: string, version: string, artifact: Artifact): Promise<void> {
  const host = emulator.services.registryHost ?? "";
  const registry = new Registry({
    repository: { host, path },
    insecure: true,
    actions: "pull,push",
    request: (call) => boundedRequest({ ...call, hosts: [host] }),
  });
  await pushArtifact(registry, version, artifact);
}

export async function settled(what: string, read: () => Promise<Readiness>): Promise<void> {
  const { state, message } =
    (await waitFor(what, () => read().then((result) => result.state !== "progressing" && result))) || {};
  if (state === "failed") throw new Error(`${what} failed: ${message}`);
}

/** `name` is the Source's. */
export async function deployExample(
  stage: Stage,
  { file, name, version }: { file: string; name: string; version: string },
): Promise<void> {
  const { cluster } = stage.hub;
  const files = await edited(file, "127.0.0.1:5000", stage.emulator.services.registryHost);
  const followed = await deploy(cluster, files, {
    namespace: SYSTEM_NAMESPACE,
    versions: new Map([[name, version]]),
    onStep() {},
  });
  for (const one of followed) await settled("the rollout", async () => (await standingOf(cluster, one)).result);
}
