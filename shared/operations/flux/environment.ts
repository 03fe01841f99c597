import type { KustomizeSpec } from "../../controllers/stacks/templates/schema.ts";
import type { Located } from "../../core/objects/documents.ts";
import { describe, keyOf } from "../../core/objects/object.ts";
import { foldersOf, type Tree } from "../../core/render/tree.ts";
import { InputError, messageOf } from "../../core/values/errors.ts";
import { at, equal, type JsonObject } from "../../core/values/json.ts";
import { PassFailure } from "../../sdk/failures.ts";
import { Fields, idOfFields, type Remark } from "./fields.ts";
import { originOf } from "./sources.ts";
import { filledBy } from "./variables.ts";

// Follows one cluster's Kustomizations through the repository, as Flux would, and collects the objects they apply.

export type Repository = {
  tree: Tree;
  /** Builds a folder of the repository. */
  build: (overlay: KustomizeSpec) => Promise<Located[]>;
  url: string | undefined;
  branch: string | undefined;
};

/** A Kustomization or a HelmRelease. `parent` is the Kustomization that applies it. */
export type Release = { fields: Fields; parent?: Built };

/** A built Kustomization. `objects` excludes Flux's own, and is absent if the files are in another repository. */
export type Built = Release & {
  source: Fields;
  path: string;
  overlay: KustomizeSpec;
  objects?: Located[];
  hasFluxObjects: boolean;
};

const MOST_KUSTOMIZATIONS = 1000;

const OVERLAY_FIELDS = ["namePrefix", "nameSuffix", "components", "images", "patches"];

/** What `flux bootstrap` calls the repository itself. */
const OWN_SOURCE = "GitRepository/flux-system/flux-system";

export const isFlux = ({ object }: Located): boolean => keyOf(object).group.endsWith(".fluxcd.io");

const sameRepository = (left = "", right = ""): boolean => {
  const [one, other] = [left, right].map((url) => url.toLowerCase().replace(/^\w+:\/\/([^/]*@)?|(\.git)?\/?$/g, ""));
  return one === other;
};

export class Environment {
  readonly kustomizations: Built[] = [];
  readonly releases: Release[] = [];
  readonly all = new Map<string, Fields>();
  readonly remarks: Remark[] = [];
  private readonly pending: Release[] = [];

  private constructor(
    readonly name: string,
    private readonly folder: string,
    private readonly repository: Repository,
  ) {}

  /** `folder` is the one that Flux was bootstrapped with. */
  static async read(name: string, folder: string, repository: Repository): Promise<Environment> {
    const environment = new Environment(name, folder, repository);
    for (const { object } of environment
      .add(await repository.build({ path: folder }), undefined)
      .filter(({ object }) => !isFluxItself(object.metadata.labels)))
      environment.remarks.push({
        about: describe(object),
        text: `it lies in ${folder || "the top folder"} itself; move it to a folder that a Stack delivers`,
        matters: true,
      });
    // Prefer a Kustomization whose source is known, since a later one may define the source that an earlier one needs.
    for (const { pending } = environment; pending.length > 0; ) {
      const index = pending.findIndex(({ fields }) =>
        environment.filesOf(fields, "sourceRef", fields.text("path") ?? ""),
      );
      await environment.follow(pending.splice(Math.max(index, 0), 1)[0] as Release);
    }
    return environment;
  }

  /** The source that a field refers to, and `path` within it. An ArtifactGenerator is resolved to its own source. */
  filesOf(user: Fields, field: string, path: string): { source: Fields; path: string } | undefined {
    const id = user.reference(field) ?? "";
    const [kind, namespace, name = ""] = id.split("/");
    const generators = [...this.all.values()].filter(
      (one) => one.kind === "ArtifactGenerator" && one.namespace === namespace,
    );
    const origin =
      kind === "ExternalArtifact" ? generators.map((one) => originOf(one, name, path)).find(Boolean) : { id, path };
    const source = origin && (this.all.get(origin.id) ?? (origin.id === OWN_SOURCE ? this.ownSource() : undefined));
    return source && source.kind !== "Bucket" ? { source, path: origin.path } : undefined;
  }

  /** Makes up the repository's own source. It is missing if `gotk-sync.yaml` is empty, as in a template repository. */
  private ownSource(): Fields {
    const { url, branch = "main" } = this.repository;
    if (!url) throw new InputError("the repository does not say its own address; give it with --url");
    const metadata = { name: "flux-system", namespace: "flux-system" };
    const object = {
      apiVersion: "source.toolkit.fluxcd.io/v1",
      kind: "GitRepository",
      metadata,
      spec: { url, ref: { branch } },
    };
    const source = new Fields({ object, locate: () => "--url" });
    this.all.set(OWN_SOURCE, source);
    return source;
  }

  /** Registers the Flux objects, and returns the others. */
  private add(objects: Located[], parent: Built | undefined): Located[] {
    for (const fields of objects.filter(isFlux).map((located) => filledBy(parent?.fields, located))) {
      const earlier = this.all.get(idOfFields(fields));
      if (earlier && !equal(earlier.located.object.spec, fields.located.object.spec))
        earlier.remark(`it is given twice for ${this.folder || "one cluster"}, and only the first is carried`, true);
      if (earlier) continue;
      this.all.set(idOfFields(fields), fields);
      if (fields.kind === "Kustomization") this.pending.push({ fields, parent });
      if (fields.kind === "HelmRelease") this.releases.push({ fields, parent });
    }
    return objects.filter((located) => !isFlux(located));
  }

  private isOwn(source: Fields, path: string): boolean {
    if (source.kind !== "GitRepository") return false;
    if (idOfFields(source) === OWN_SOURCE) return true;
    const { url, tree } = this.repository;
    const known = [url, this.all.get(OWN_SOURCE)?.text("url")].filter(Boolean);
    return known.length > 0
      ? known.some((one) => sameRepository(one, source.text("url")))
      : path !== "" && foldersOf(tree).has(path);
  }

  private leaveOut(root: Fields): void {
    this.all.delete(idOfFields(root));
    for (const name of [...OVERLAY_FIELDS, "targetNamespace", "postBuild"].filter(
      (one) => root.take(one) !== undefined,
    ))
      this.remarks.push({
        about: describe(root.located.object),
        text: `spec.${name}: it is not applied to the objects in ${this.folder || "the top folder"}; write its result there`,
        matters: true,
      });
  }

  private async follow({ fields, parent }: Release): Promise<void> {
    if (this.kustomizations.length >= MOST_KUSTOMIZATIONS)
      throw new InputError(`${this.folder} leads to more than the limit of ${MOST_KUSTOMIZATIONS} Kustomizations`);
    const found = this.filesOf(fields, "sourceRef", fields.text("path") ?? "");
    if (!found)
      return fields.remark("it is left out, since its source is not in this repository or cannot be carried", true);
    const path = found.path.replace(/^[./]+$|^\.?\/|\/$/g, "");
    const isOwn = this.isOwn(found.source, path);
    // Leave out the root Kustomization that `flux bootstrap` created.
    if (isOwn && path === this.folder) return this.leaveOut(fields);
    const taken = OVERLAY_FIELDS.map((name) => [name, fields.take(name)]);
    const overlay = { namespace: fields.text("targetNamespace"), ...Object.fromEntries(taken) };
    const built: Built = { fields, parent, source: found.source, path, overlay, hasFluxObjects: false };
    this.kustomizations.push(built);
    if (!isOwn)
      return fields.remark("its files are in another repository; if they hold Flux's objects, import that too");
    try {
      const objects = await this.repository.build({ ...overlay, path });
      built.hasFluxObjects = objects.some(isFlux);
      built.objects = this.add(objects, built);
    } catch (error) {
      if (!(error instanceof InputError || (error instanceof PassFailure && error.failure.reason === "RenderFailed")))
        throw error;
      fields.remark(`it cannot be built, so what it brings is unknown: ${messageOf(error)}`, true);
    }
  }
}

const isFluxItself = (labels: JsonObject | undefined): boolean => at(labels, "app.kubernetes.io/part-of") === "flux";
