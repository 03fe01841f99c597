import { filesOfBundle } from "../../../core/objects/bundle.ts";
import { objectsOfFiles, type Sourced, type SourceFile } from "../../../core/objects/files.ts";
import { annotationOf, idOf, type Live } from "../../../core/objects/object.ts";
import { withKindsOf } from "../../../core/render/capabilities.ts";
import { treeOfFiles } from "../../../core/render/tree.ts";
import { InputError } from "../../../core/values/errors.ts";
import { digest, formatPath } from "../../../core/values/json.ts";
import { ApiError, failureOf, PassFailure } from "../../../sdk/failures.ts";
import { parsedFiles } from "../../../sdk/parsed-files.ts";
import { isRefreshed } from "../../../sdk/refresh.ts";
import type { Fetched, Opened } from "../../../sdk/sources.ts";
import { belongsTo } from "../ownership.ts";
import { type Authority, clusterFor } from "../privilege.ts";
import { isHook } from "../render/hooks.ts";
import { ofOneRevision } from "../render/one-revision.ts";
import type { Surroundings } from "../render/surroundings.ts";
import type { StackSpec } from "../schema.ts";
import { apisOf, type ChartContext, chartRecipe, type Release } from "./chart.ts";
import type { Viewpoint } from "./choices.ts";
import { Inputs } from "./inputs.ts";
import { KeptOutputs } from "./kept-outputs.ts";
import { hasHelmRelease, liveAmong, lookUp } from "./lookups.ts";
import { overlayRecipe } from "./overlay.ts";
import type { Material, Output } from "./recipe.ts";
import type { HelmSpec, KustomizeSpec, StackEntry } from "./schema.ts";

// Turns a Stack's source entries into objects, when some are encrypted or need Helm or Kustomize.

/** `opened` is absent for a chart or an overlay. */
export type Entry = Fetched<StackEntry> & { opened?: Opened };

export type Opening = {
  stack: Live;
  spec: StackSpec;
  authority: Authority;
  viewpoint: Viewpoint;
  surroundings: Surroundings;
};

/** A digest of which objects the output has, ignoring their content. Hooks are left out: they may have random names. */
const shapeOf = (files: SourceFile[]): string =>
  digest(
    objectsOfFiles(files)
      .filter(({ object }) => !isHook(object))
      .map(({ object }) => `${object.apiVersion} ${idOf(object)}`)
      .sort(),
  );

class Opener {
  readonly objects: Sourced[] = [];
  readonly inputs: Inputs;
  private kept?: KeptOutputs;

  constructor(private readonly opening: Opening) {
    this.inputs = new Inputs(opening.authority.namespace, opening.spec.decryption, opening.surroundings);
  }

  async add({ source: { helm, kustomize }, bundle, root = "", opened }: Entry): Promise<void> {
    const { stack, viewpoint, surroundings } = this.opening;
    if (opened) {
      for (const item of opened.objects) this.objects.push(item);
      for (const file of opened.encrypted) this.addFiles([await this.inputs.decrypted(file)]);
      return;
    }
    this.kept ??= await KeptOutputs.open(surroundings.cluster, stack, surroundings.ownPass !== undefined);
    const tree = treeOfFiles(bundle ? filesOfBundle(bundle) : []);
    const material = { tree, root, viewpoint, inputs: this.inputs, earlier: this.objects };
    const count = this.objects.length;
    if (helm) this.addFiles(await this.chart(helm, material, this.kept), true);
    if (kustomize) this.addFiles(await this.overlay(kustomize, material, this.kept));
    // Refuse an empty output, as with any source. It would mean "remove everything".
    if (this.objects.length === count) throw new InputError("renders nothing");
  }

  async save(): Promise<void> {
    if (this.opening.surroundings.ownPass) await this.kept?.save();
  }

  private addFiles(files: SourceFile[], isLiteral?: boolean): void {
    for (const item of parsedFiles(files, this.opening.viewpoint.allowance)) this.objects.push({ ...item, isLiteral });
  }

  /**
   * Call it before rendering. It waits for the dependencies, and for the values to be of the same revision as the spec.
   */
  private async awaitTurn(): Promise<void> {
    const { stack, surroundings } = this.opening;
    ofOneRevision(stack, [], this.inputs.holders);
    await surroundings.ownPass?.awaitDependencies();
  }

  private async overlay(spec: KustomizeSpec, material: Material, outputs: KeptOutputs): Promise<SourceFile[]> {
    const { renderer, random } = this.opening.surroundings;
    const { identity, make } = await overlayRecipe(spec, material);
    const found = await outputs.find(identity);
    if (found) {
      outputs.use(found.kept);
      return found.files;
    }
    const output = await make(renderer, undefined);
    outputs.add(identity, output, random);
    return output.files;
  }

  private async chart(spec: HelmSpec, material: Material, outputs: KeptOutputs): Promise<SourceFile[]> {
    const { stack, surroundings, viewpoint } = this.opening;
    const release = {
      release: spec.releaseName ?? stack.metadata.name,
      namespace: viewpoint.variables.get("NAMESPACE") ?? "",
    };
    const { identity, make, doubts } = await chartRecipe(spec, release, material);
    surroundings.ownPass?.doubts?.push(...(await doubts()));
    const found = await outputs.find(identity);
    const keep = (output: Output): SourceFile[] => {
      outputs.add(identity, { ...output, release: release.release }, surroundings.random);
      return output.files;
    };
    if (!found) {
      await this.awaitTurn();
      const context = await this.contextFor(release, outputs);
      const output = await make(surroundings.renderer, context);
      if (context.isUpgrade || !(await this.isInPlace(release, output, outputs))) return keep(output);
      return keep(await make(surroundings.renderer, { ...context, isUpgrade: true }));
    }
    // On a refresh, render again if the cluster's APIs have changed, as after an add-on was installed. Keep the new
    // output only if it has other objects, so that a chart's random values do not change needlessly.
    const context = surroundings.ownPass && !isRefreshed(stack) ? await this.contextFor(release, outputs) : undefined;
    const apis = context ? apisOf(context.capabilities) : found.kept.apis;
    const asBefore = context && { ...context, isUpgrade: found.kept.isUpgrade ?? context.isUpgrade };
    const again = asBefore && apis !== found.kept.apis ? await make(surroundings.renderer, asBefore) : undefined;
    if (again && shapeOf(again.files) !== shapeOf(found.files)) return keep(again);
    outputs.use({ ...found.kept, apis });
    return found.files;
  }

  /**
   * Whether live objects show an earlier install for which no record was found. Flux keeps Helm's record in another
   * namespace, and ours may be lost. A chart that was rendered as a first install would generate new passwords.
   */
  private async isInPlace(release: Release, { files }: Output, outputs: KeptOutputs): Promise<boolean> {
    const { stack, authority, surroundings } = this.opening;
    const objects = objectsOfFiles(files).map(({ object }) => object);
    const hasNoRecord = outputs.isEmpty || stack.status === undefined;
    return (await liveAmong(objects, release, clusterFor(authority, surroundings), authority)).some(
      (live) =>
        annotationOf(live, "meta.helm.sh/release-name") === release.release || (hasNoRecord && belongsTo(live, stack)),
    );
  }

  private async contextFor(release: Release, outputs: KeptOutputs): Promise<ChartContext> {
    const { stack, authority, surroundings } = this.opening;
    const cluster = clusterFor(authority, surroundings);
    return {
      capabilities: withKindsOf(
        this.objects.map(({ object }) => object),
        await surroundings.cluster.capabilities(),
      ),
      isUpgrade: outputs.hasInstalled(release.release) || (await hasHelmRelease(release, cluster)),
      lookUp: (lookup) => lookUp(lookup, cluster, authority),
      owner: `${surroundings.member.name} ${idOf(stack)} ${stack.metadata.uid}`,
    };
  }
}

/** Adds the entry and the cluster to an error. The same files may render in one cluster and fail in another. */
function placed(error: unknown, { path, source }: Entry, { surroundings }: Opening): unknown {
  const field = source.helm ? ["helm"] : source.kustomize ? ["kustomize"] : [];
  const place = `${formatPath([...path, ...field])} in cluster ${surroundings.member.name}`;
  if (error instanceof InputError) return new InputError(`${place}: ${error.message}`);
  if (!(error instanceof PassFailure || error instanceof ApiError)) return error;
  const failure = failureOf(error);
  return new PassFailure({ ...failure, message: `${place}: ${failure.message}` });
}

/** `holders` are the ConfigMaps and Secrets that were read for keys and values. */
export async function openEntries(
  entries: readonly Entry[],
  opening: Opening,
): Promise<{ objects: Sourced[]; holders: Live[] }> {
  const opener = new Opener(opening);
  for (const entry of entries) {
    await opener.add(entry).catch(async (error) => {
      // Wait for the dependencies before reporting the error, since one of them may be about to bring what is missing.
      if (error instanceof InputError) await opening.surroundings.ownPass?.awaitDependencies();
      throw placed(error, entry, opening);
    });
  }
  ofOneRevision(opening.stack, [], opener.inputs.holders);
  await opener.save();
  return { objects: opener.objects, holders: opener.inputs.holders };
}
