import type { Emulator } from "../../infra/local/emulator.ts";
import { applyAll } from "../../infra/local/join.ts";
import { openStore } from "../../infra/local/kubeconfig.ts";
import { packagePath } from "../../infra/local/paths.ts";
import { formatKey, type Key, type Live, type Manifest } from "../../shared/core/objects/object.ts";
import type { JsonObject } from "../../shared/core/values/json.ts";
import { createCluster } from "../../shared/engine/write/executor.ts";
import type { Store } from "../../shared/engine/write/store.ts";
import { waitFor } from "../../shared/operations/wait.ts";
import type { Cluster } from "../../shared/sdk/contract.ts";
import { accepted, rerunIfStale } from "../../shared/sdk/failures.ts";
import { readManifests } from "../support/files.ts";
import { oneLine, paint, print } from "../support/terminal.ts";

/** One cluster, as the person in the demo uses it. */
export class Actor {
  readonly cluster: Cluster;

  constructor(private readonly store: Store) {
    this.cluster = createCluster(store, { manager: "demo" });
  }

  /** `example` is a path under `examples/`. */
  async apply(example: string): Promise<void> {
    const located = await readManifests([packagePath("examples", example)]);
    await this.applyObjects(located.map(({ object }) => object));
  }

  applyObjects(objects: Manifest[]): Promise<void> {
    return applyAll(this.store, objects, "demo");
  }

  until(key: Key, holds: (live: Live) => unknown = () => true): Promise<Live> {
    return waitFor(formatKey(key), async () => {
      const live = await this.cluster.get(key);
      return live && holds(live) ? live : undefined;
    });
  }

  async patch(key: Key, patch: JsonObject, subresource?: "status"): Promise<void> {
    await rerunIfStale(async () =>
      accepted(await this.cluster.write({ do: "patch", live: await this.until(key), patch, subresource })),
    );
  }

  async delete(key: Key): Promise<void> {
    await rerunIfStale(async () => accepted(await this.cluster.write({ do: "delete", live: await this.until(key) })));
  }
}

/** The emulator and its clusters, as each scene (one part of the demo) uses them. */
export class Stage {
  readonly actors: Actor[];

  constructor(readonly emulator: Emulator) {
    this.actors = emulator.names.map((name) => new Actor(openStore(emulator.kubeconfig, name)));
  }

  get hub(): Actor {
    return this.actors[0] as Actor;
  }

  /** Prints what is done, and then the result that `work` read from the clusters. */
  async step(action: string, work: () => Promise<string>): Promise<void> {
    print(paint("bold", action));
    const started = Date.now();
    const result = await work();
    print(
      `  ${paint("green", "→")} ${oneLine(result)} ${paint("dim", `(${((Date.now() - started) / 1000).toFixed(1)} s)`)}`,
    );
  }
}
