import type { Located } from "../../core/objects/documents.ts";
import { describe } from "../../core/objects/object.ts";
import {
  at,
  entries,
  formatPath,
  isObject,
  type Json,
  type JsonObject,
  listAt,
  objectAt,
  textAt,
} from "../../core/values/json.ts";

// Tracks which fields of a Flux object the import has read, so that all the others can be reported.

/** A note on something that is not imported. `matters` means that the clusters would get different objects. */
export type Remark = { about: string; text: string; matters?: boolean };

/** Advice for fields that are not imported, by path prefix. A leading `!` sets `matters`. */
const ADVICE: [string, string][] = [
  ["postRenderers", "!write these as the Stack's overrides"],
  ["commonMetadata", "!write these as the Stack's overrides"],
  ["postBuild.substituteFrom", "!put these values in vars of the fleet file"],
  ["kubeConfig", "!list that cluster in the fleet file, and select it"],
  ["suspend", "!it is suspended in Flux, and would be delivered"],
  ["ignore", "!write these rules in a .sourceignore file"],
  ["include", "!give that repository a Source and an entry of its own"],
  ["recurseSubmodules", "!give each submodule a Source and an entry of its own"],
  ["ref.", "!choose a branch, a tag, a range or a commit"],
  ["verify", "!set spec.verify of the Source, which checks cosign signatures only"],
  ["chart.spec.verify", "!set spec.verify of the Source, which checks cosign signatures only"],
  ["install.disableHooks", "!hooks run"],
  ["upgrade.disableHooks", "!hooks run"],
  ["install.crds", "CRDs are applied and kept up to date like any object"],
  ["upgrade.crds", "CRDs are applied and kept up to date like any object"],
  ["install", "a Stack tries again by itself, and the rollout's onFailure decides the rest"],
  ["upgrade", "a Stack tries again by itself, and the rollout's onFailure decides the rest"],
  ["rollback", "see the rollout's onFailure"],
  ["test", "a chart's tests never run; use gates"],
  ["driftDetection.ignore", "!list these fields in the Stack's ignore"],
  ["driftDetection", "drift is always repaired, but for the fields in the Stack's ignore"],
  ["interval", "a change wakes the Stack at once"],
  ["retryInterval", "a Stack tries again by itself"],
  ["healthChecks", "a Stack waits for all of its own objects"],
  ["force", "annotate the objects with wakeline.dev/replace"],
  ["deletionPolicy", "set the Stack's deletionPolicy once Flux is gone"],
  ["provider", "see sourceIdentity in the fleet file"],
  ["proxySecretRef", "see proxies in the fleet file"],
];

/** One Flux object's spec. */
export class Fields {
  readonly remarks: Remark[] = [];
  private readonly read = new Set<string>();

  constructor(readonly located: Located) {}

  get name(): string {
    return this.located.object.metadata.name ?? "";
  }

  get namespace(): string {
    return this.located.object.metadata.namespace ?? "default";
  }

  get kind(): string {
    return this.located.object.kind;
  }

  take(path: string): Json | undefined {
    this.read.add(path);
    return at(this.located.object.spec, ...path.split(".")) ?? undefined;
  }

  text = (path: string): string | undefined => (this.take(path) === undefined ? undefined : String(this.take(path)));
  list = (path: string): Json[] => listAt(this.take(path));
  object = (path: string): JsonObject => objectAt(this.take(path));

  /** `<kind>/<namespace>/<name>` of the object that a field refers to. */
  reference(path: string): string | undefined {
    const [kind, namespace = this.namespace, name] = ["kind", "namespace", "name"].map((part) =>
      textAt(this.take(path), part),
    );
    return name && `${kind}/${namespace}/${name}`;
  }

  remark(text: string, matters = false): void {
    this.remarks.push({ about: describe(this.located.object), text, matters });
  }

  /** The remarks, plus one for each field that was never read. */
  report(): Remark[] {
    const unread = (value: Json | undefined, path: string[]): string[] => {
      if (value === undefined || value === null || this.read.has(path.join("."))) return [];
      if (!isObject(value)) return [path.join(".")];
      return entries(value).flatMap(([key, inner]) => unread(inner, [...path, key]));
    };
    const about = describe(this.located.object);
    const named = unread(this.located.object.spec, []).map((path) => {
      const [, advice] = ADVICE.find(([start]) => path.startsWith(start)) ?? [];
      const isOff = at(this.located.object.spec, ...path.split(".")) === false;
      const text = `${formatPath(["spec", ...path.split(".")])}${advice && !(isOff && advice.startsWith("!")) ? `: ${advice.replace(/^!/, "")}` : ""}`;
      return { about, text, matters: !isOff && advice?.startsWith("!") };
    });
    return [...this.remarks, ...named];
  }
}

export const idOfFields = ({ kind, namespace, name }: Fields): string => `${kind}/${namespace}/${name}`;
