import { posix } from "node:path";
import { describe, type Manifest } from "../../core/objects/object.ts";
import { folderOf, foldersOf, isWithin, type Tree } from "../../core/render/tree.ts";
import { InputError } from "../../core/values/errors.ts";
import { groupBy } from "../../core/values/groups.ts";
import { compareText, type JsonObject, parseJson, stringify, textAt } from "../../core/values/json.ts";
import { formatFieldError } from "../../core/values/validation.ts";
import { decodeText } from "../../core/values/yaml.ts";
import { errorsOfOwnKind, type Module } from "../../sdk/module.ts";
import { Environment, type Repository } from "./environment.ts";
import type { Remark } from "./fields.ts";
import { rolloutsOf } from "./rollouts.ts";
import { ADMIN_ACCOUNT, type Unit, unitsOf } from "./units.ts";

/** `fleet` is what the fleet file must have. `environments` is empty if the repository does not tell clusters apart. */
export type Imported = { objects: Manifest[]; remarks: Remark[]; fleet: JsonObject; environments: string[] };

const CARRIED_KINDS = [
  "Kustomization",
  "HelmRelease",
  "GitRepository",
  "OCIRepository",
  "HelmRepository",
  "ArtifactGenerator",
];

/** Orders environments into waves by name, earliest first. An unrecognised name goes just before production. */
const STAGES = [/dev|sandbox/, /test|qa|int/, /stag|uat|pre|canary/, /^(?!.*(prod|prd|live))/, /./];

/** The clusters' folders: those that Flux was bootstrapped with, else those under `clusters`, else the root. */
function clusterFolders(tree: Tree): string[] {
  const bootstrapped = [...tree.keys()]
    .filter((path) => /(^|\/)flux-system\/gotk-sync\.yaml$/.test(path))
    .map((path) => folderOf(folderOf(path)));
  const mentionsFlux = (folder: string): boolean =>
    [...tree].some(
      ([path, bytes]) =>
        isWithin(path, folder) && /\.ya?ml$/.test(path) && decodeText(bytes, path).includes(".toolkit.fluxcd.io/"),
    );
  const listed = [...foldersOf(tree)].filter(
    (folder) => /^([^/]+\/)?clusters\/[^/]+$/.test(folder) && mentionsFlux(folder),
  );
  const folders = bootstrapped.length > 0 ? bootstrapped : listed.length > 0 ? listed : [""];
  const stageOf = (folder: string): number => STAGES.findIndex((stage) => stage.test(posix.basename(folder)));
  return folders.sort((left, right) => stageOf(left) - stageOf(right) || compareText(left, right));
}

function fleetFor(units: Unit[]): JsonObject {
  const urls = units.flatMap(({ source: { spec } }) =>
    ["git", "oci", "helm"].flatMap((form) => textAt(spec, form, "url") ?? []),
  );
  const accounts = units.flatMap(({ stack }) =>
    stack.serviceAccountName ? `${stack.namespace}/${stack.serviceAccountName}` : [],
  );
  const stackAccounts = [...new Set(accounts)].sort();
  const administrators = stackAccounts.filter((account) => account.endsWith(`/${ADMIN_ACCOUNT}`));
  return {
    sourceHosts: [...new Set(urls.filter((url) => URL.canParse(url)).map((url) => new URL(url).host))].sort(),
    clusters: [
      {
        stackAccounts,
        stackAccountRoles: Object.fromEntries(administrators.map((account) => [account, "cluster-admin"])),
      },
    ],
  };
}

function remarksOn({ all, remarks }: Environment): Remark[] {
  const ofObjects = [...all.values()].flatMap((fields) =>
    CARRIED_KINDS.includes(fields.kind)
      ? fields.report()
      : [{ about: describe(fields.located.object), text: "wakeline has no such kind" }],
  );
  return [...remarks, ...ofObjects];
}

/** `folders` are the clusters' folders, in wave order. By default they are detected. */
export async function importFlux(
  repository: Repository,
  {
    label,
    folders = clusterFolders(repository.tree),
    modules,
  }: { label: string; folders?: string[]; modules: readonly Module[] },
): Promise<Imported> {
  const environments: Environment[] = [];
  const isDistinct = new Set(folders.map((folder) => posix.basename(folder))).size === folders.length;
  for (const folder of folders)
    environments.push(
      await Environment.read(isDistinct ? posix.basename(folder) : folder.replaceAll("/", "-"), folder, repository),
    );
  const units = environments.flatMap(unitsOf);
  if (units.length === 0) {
    const causes = environments.flatMap(remarksOn).filter(({ matters }) => matters);
    throw new InputError(
      [
        "no HelmRelease or Kustomization of Flux could be carried",
        ...causes.map(({ about, text }) => `${about}: ${text}`),
      ].join("\n"),
    );
  }
  const isLabelled = folders.some(Boolean);
  const joined = rolloutsOf(units, { label: isLabelled ? label : undefined });
  const objects = joined.objects.map((object) => parseJson(stringify(object)) as Manifest);
  const remarks = [...environments.flatMap(remarksOn), ...joined.remarks];
  for (const object of objects) {
    const errors = (await errorsOfOwnKind(object, modules)) ?? [];
    remarks.push(...errors.map((error) => ({ about: describe(object), text: formatFieldError(error), matters: true })));
  }
  return {
    objects,
    remarks: groupBy(remarks, ({ about, text }) => `${about} ${text}`).map(([first]) => first),
    fleet: fleetFor(units),
    environments: isLabelled ? environments.map(({ name }) => name) : [],
  };
}
