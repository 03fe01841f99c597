import { modules } from "../../shared/controllers/index.ts";
import { cleanPath } from "../../shared/controllers/sources/manifest-files.ts";
import { overlayRecipe } from "../../shared/controllers/stacks/templates/overlay.ts";
import type { KustomizeSpec } from "../../shared/controllers/stacks/templates/schema.ts";
import type { Located } from "../../shared/core/objects/documents.ts";
import { subtree } from "../../shared/core/render/tree.ts";
import { groupBy } from "../../shared/core/values/groups.ts";
import { formatYaml, formatYamlStream } from "../../shared/core/values/yaml.ts";
import type { Remark } from "../../shared/operations/flux/fields.ts";
import { type Imported, importFlux } from "../../shared/operations/flux/import.ts";
import { provenanceOf } from "../push/provenance.ts";
import { manifestsOf } from "../support/files.ts";
import { localMaterial, ownRenderer } from "../support/renderer.ts";
import { oneLine, print, tell } from "../support/terminal.ts";
import { readTree } from "../support/tree.ts";

type Options = { filename: string; path?: string[]; label: string; url?: string };

const STEPS = [
  "Run `wakeline join --all`, and then `wakeline diff -f` with this file. It should show little but wakeline's own labels.",
  "In each cluster, suspend Flux's Kustomizations from the root down, and then its HelmReleases. Wait for what is running.",
  "Set `prune: false` and `deletionPolicy: Orphan` on each Kustomization there.",
  "Run `wakeline deploy -f` with this file. The Stacks adopt the objects.",
  "Remove Flux's objects from Git. Check that they are still suspended, and only then delete them, while Flux runs.\n   Deleting one that is not suspended uninstalls the application.",
  "Delete Helm's Secrets sh.helm.release.v1.*. Never run `helm uninstall`.",
  "Run `flux uninstall --keep-namespace`. Stacks, their account and your SOPS keys are in that namespace.",
];

function listed(heading: string, remarks: Remark[]): string[] {
  const lines = groupBy(remarks, ({ about }) => about).flatMap((some) => [
    `  ${some[0].about}`,
    ...some.map(({ text }) => `    ${text}`),
  ]);
  return lines.length > 0 ? [heading, ...lines, ""] : [];
}

function headerOf({ remarks, fleet, environments }: Imported, label: string): string[] {
  return [
    ...listed(
      "Settle these first:",
      remarks.filter(({ matters }) => matters),
    ),
    ...listed(
      "Not carried over:",
      remarks.filter(({ matters }) => !matters),
    ),
    `Add to the fleet file${environments.length > 0 ? `, and give each cluster the label ${label}: ${environments.join(" or ")}` : ""}:`,
    ...formatYaml(fleet)
      .split("\n")
      .map((line) => `  ${line}`),
    "Then take over, in this order:",
    ...STEPS.flatMap((step, index) => `${index + 1}. ${step}`.split("\n")),
  ];
}

/** Converts Git's `git@host:path` to the `ssh://` URL that a Source needs. */
const asUrl = (remote: string): string => remote.replace(/^([\w.-]+@[\w.-]+):\/?/, "ssh://$1/");

export async function runImportFlux({ filename, path, label, url }: Options): Promise<void> {
  const { files, root } = await readTree(filename);
  const tree = subtree(files, root);
  const { source, revision } = await provenanceOf([filename]);
  const renderer = ownRenderer();
  const build = async (overlay: KustomizeSpec): Promise<Located[]> => {
    // Only names and Flux's own objects are needed, so an encrypted file is read as it is.
    const { make } = await overlayRecipe(
      overlay,
      localMaterial(tree, "", async (file) => file),
    );
    return (await make(renderer, undefined)).files.flatMap(manifestsOf);
  };
  const repository = {
    tree,
    build,
    url: url ?? (source && asUrl(source)),
    branch: /^(.+)@sha1:/.exec(revision ?? "")?.[1],
  };
  const imported = await importFlux(repository, { label, folders: path?.map(cleanPath), modules });
  print(
    headerOf(imported, label)
      .map((line) => `# ${oneLine(line)}`.trimEnd())
      .join("\n"),
  );
  print(`---\n${formatYamlStream(imported.objects)}`.trimEnd());
  const serious = imported.remarks.filter(({ matters }) => matters).length;
  tell(
    `${imported.objects.length} objects; the comments at the top name ${serious} to settle first, and ${imported.remarks.length - serious} not carried over`,
  );
}
