import { objectsOfFiles } from "../../core/objects/files.ts";
import { annotationOf, byName, isKind, type Live, type Manifest, refOf } from "../../core/objects/object.ts";
import { filesOfPackage } from "../../core/objects/package.ts";
import { kinds } from "../../core/objects/resources.ts";
import { SYSTEM_NAMESPACE } from "../../core/objects/well-known.ts";
import { InputError } from "../../core/values/errors.ts";
import type { Json } from "../../core/values/json.ts";
import type { Reader } from "../../sdk/contract.ts";
import { StaleRead } from "../../sdk/failures.ts";
import { inParallel } from "../../sdk/parallel.ts";
import { DOMAIN, PACKAGE_LABELS, PART, type Part, WORKLOAD_NAMESPACE } from "./names.ts";
import { notYet } from "./outcome.ts";

const VERSION = `${DOMAIN}/version`;
const SYSTEM_PARTS: Part[] = ["namespaced-shared", "cluster-workload-identity", "cluster-gcp-identity"];

export const isWorkloadNamespace = (object: Manifest): boolean =>
  isKind(object, kinds.Namespace) && object.metadata.name === WORKLOAD_NAMESPACE;

/**
 * The ConfigMaps that hold Config Connector's manifests. They run to megabytes, so each part is read only if needed.
 */
export class Package {
  private constructor(
    private readonly reader: Reader,
    private readonly bundles: Live[],
  ) {}

  static async open(reader: Reader): Promise<Package> {
    const selector = { matchLabels: PACKAGE_LABELS };
    const bundles = await reader.list({
      ...kinds.ConfigMap,
      namespace: SYSTEM_NAMESPACE,
      selector,
      metadataOnly: true,
    });
    bundles.sort(byName);
    return new Package(reader, bundles);
  }

  /** A value that changes whenever the part's content may have changed. */
  state(part: Part): Json {
    return this.required(part).map(({ metadata }) => [metadata.uid, metadata.resourceVersion]);
  }

  async load(part: Part): Promise<Manifest[]> {
    const bundles = await inParallel(this.required(part), async (listed) => {
      const bundle = await this.reader.get(refOf(listed));
      if (bundle?.metadata.resourceVersion === listed.metadata.resourceVersion) return bundle;
      throw new StaleRead(`the package's part ${part} changed during the pass`);
    });
    return bundles.flatMap((bundle) => objectsOfFiles(filesOfPackage(bundle))).map(({ object }) => object);
  }

  /**
   * Refuses to move an installation to another major version. The version is read from `part` if the package has it.
   */
  async checkVersion(namespace: Live | undefined, part: Part): Promise<void> {
    const live = namespace && annotationOf(namespace, VERSION);
    const versioned = [part, ...SYSTEM_PARTS].find((candidate) => this.bundlesOf(candidate).length > 0);
    if (!live || !versioned) return;
    const packaged = (await this.load(versioned)).find(isWorkloadNamespace);
    const wanted = packaged && annotationOf(packaged, VERSION);
    const major = (version: string): string | undefined => version.replace(/^v/, "").split(".")[0];
    if (!wanted || major(wanted) === major(live)) return;
    throw notYet(
      `incompatible version: stop reconciling the existing ConfigConnector of version ${live} to version ${wanted} since it's a major version change. Please kubectl delete the existing ConfigConnector object and recreate it`,
    );
  }

  private bundlesOf(part: Part): Live[] {
    return this.bundles.filter((bundle) => annotationOf(bundle, PART) === part);
  }

  private required(part: Part): Live[] {
    const bundles = this.bundlesOf(part);
    if (bundles.length > 0) return bundles;
    throw new InputError(
      `the package has no part ${part}: apply the output of \`wakeline package configconnector\` to ${SYSTEM_NAMESPACE}`,
    );
  }
}
