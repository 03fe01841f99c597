import { existsSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { PACKAGE_LABELS, PART, PART_FILES } from "../shared/controllers/config-connector/names.ts";
import { STACK } from "../shared/controllers/stacks/names.ts";
import { PACKAGE_RELEASE } from "../shared/controllers/stacks/one-revision.ts";
import { BUNDLE_LIMIT_BYTES, bundleName, bundleOf, pack } from "../shared/core/objects/bundle.ts";
import { SYSTEM_NAMESPACE } from "../shared/core/objects/marks.ts";
import { apiVersionOf, dnsLabelSchema, isKind, keyOf, type Manifest } from "../shared/core/objects/object.ts";
import { kinds } from "../shared/core/objects/resources.ts";
import { InputError } from "../shared/core/values/errors.ts";
import { digest } from "../shared/core/values/json.ts";
import { parse } from "../shared/core/values/validation.ts";
import { parseYaml } from "../shared/core/values/yaml.ts";
import { readManifests, readText } from "./files.ts";
import { type Format, printObjects, tell } from "./terminal.ts";

/** Plain `kubectl apply` copies an object, in base64, into an annotation of at most 256 KiB. */
const STACK_BUNDLE_BYTES = 180_000;

type StackOptions = {
  filename: string[];
  recursive?: boolean;
  namespace?: string;
  serviceAccount?: string;
  output: Format;
};

export async function packageStack(name: string, options: StackOptions): Promise<void> {
  parse(dnsLabelSchema, name, "the Stack's name");
  const { namespace, serviceAccount } = options;
  const objects = (await readManifests(options.filename, options.recursive)).map(({ object }) => object);
  if (objects.length === 0) throw new InputError(`${options.filename.join(", ")}: there is no object to package`);
  const isSecret = (object: Manifest): boolean => isKind(object, kinds.Secret);
  const parts = (["ConfigMap", "Secret"] as const).flatMap((kind) => {
    const contents = objects.filter((object) => isSecret(object) === (kind === "Secret"));
    return pack(contents, { compress: true, aimBytes: STACK_BUNDLE_BYTES }).map((packed, index) => ({
      kind,
      packed,
      index,
    }));
  });
  // The digest is on ConfigMaps too, so it covers only the names of Secrets.
  const release = digest(
    objects.map((object) => (isSecret(object) ? keyOf(object) : object)),
    10,
  );
  const annotations = { [PACKAGE_RELEASE]: `${name}/${release}/${parts.length}` };
  const bundles = parts.map(({ kind, packed, index }) =>
    bundleOf(kind, { name: bundleName(`${name}-source`, index), namespace, annotations }, packed),
  );
  // By name, so that a bundle left from a larger release is not read, and a missing one is noticed.
  const sources = bundles.map(({ kind, metadata }) => ({
    [kind === "Secret" ? "secret" : "configMap"]: { name: metadata.name },
  }));
  const spec = { sources, serviceAccountName: serviceAccount };
  const stack = { apiVersion: apiVersionOf(STACK), kind: STACK.kind, metadata: { name, namespace }, spec };
  printObjects([...bundles, stack], options.output);
}

const channelSchema = z.object({
  manifests: z.tuple([z.object({ version: z.string().regex(/^\w[\w.+-]*$/) })], z.unknown()),
});

async function releaseFolder(dir: string): Promise<string> {
  const channel = join(dir, "stable");
  if (!existsSync(channel)) return dir;
  const [{ version }] = parse(channelSchema, parseYaml(await readText(channel), channel)[0], channel).manifests;
  return join(dir, "packages", "configconnector", version);
}

export async function packageConfigConnector(dir: string, { output }: { output: Format }): Promise<void> {
  const release = await releaseFolder(dir);
  const bundles: Manifest[] = [];
  for (const [part, file] of Object.entries(PART_FILES)) {
    const path = join(release, file);
    if (part !== "crds" && !existsSync(path)) {
      tell(`warning: ${path} is missing, so the package has no part ${part}`);
      continue;
    }
    const objects = (await readManifests([path])).map(({ object }) => object);
    if (objects.length === 0) throw new InputError(`${path}: there is no object to package`);
    const metadata = { namespace: SYSTEM_NAMESPACE, labels: PACKAGE_LABELS, annotations: { [PART]: part } };
    pack(objects, { compress: false, aimBytes: BUNDLE_LIMIT_BYTES }).forEach((packed, index) => {
      bundles.push(bundleOf("ConfigMap", { name: bundleName(`configconnector-${part}`, index), ...metadata }, packed));
    });
  }
  printObjects(bundles, output);
}
