import type { Revision } from "../../controllers/fleet/revision.ts";
import { RevisionStore } from "../../controllers/fleet/revisions.ts";
import { type BundleRef, filesOfBundle } from "../../core/objects/bundle.ts";
import { objectsOfFiles } from "../../core/objects/files.ts";
import { describe } from "../../core/objects/object.ts";
import { sopsFormatOf } from "../../core/sops/detect.ts";
import { InputError } from "../../core/values/errors.ts";
import { changedFields } from "../../core/values/field-changes.ts";
import { compareText, equal, formatPath, type Json, stringify } from "../../core/values/json.ts";
import { firstFew, shorten } from "../../core/values/text.ts";
import type { Cluster } from "../../sdk/contract.ts";
import { rolloutStatus } from "../rollout.ts";

// What differs between two revisions of a rollout, as the hub has them: before overrides, and before any chart is rendered.

export type RevisionChange = { what: string; action: "added" | "removed" | "changed"; fields: string[] };

/** For a `hidden` item, only the names of the changed fields are shown. A file has no fields. */
type Item = { value: Json; hidden: boolean };

const MOST_CHANGES = 500;
const MOST_FIELDS = 20;

/** Their values may be passwords. */
const HIDDEN_KINDS = ["Secret", "ConfigMap", "Stack", "LayeredConfig"];

async function itemsOf(store: RevisionStore, { stacks, given }: Revision): Promise<Map<string, Item>> {
  const items = new Map<string, Item>();
  const addBundle = async (ref: BundleRef, owner: string): Promise<void> => {
    const bundle = await store.bundle(ref);
    for (const file of bundle ? filesOfBundle(bundle) : []) {
      if (file.isAside || sopsFormatOf(file)) {
        items.set(`${owner}file ${file.path}`, { value: Buffer.from(file.bytes).toString("base64"), hidden: true });
        continue;
      }
      for (const { object, confidential } of objectsOfFiles([file]))
        items.set(`${owner}${describe(object)}`, {
          value: object,
          hidden: confidential || HIDDEN_KINDS.includes(object.kind),
        });
    }
  };
  if (given) await addBundle(given, "");
  for (const { namespace, name, spec, sources } of stacks) {
    const stack = `Stack ${namespace}/${name}`;
    items.set(stack, {
      value: { spec: { ...spec, sources: sources.map(({ fields }) => fields ?? {}) } },
      hidden: true,
    });
    for (const { bundle } of sources) await addBundle(bundle, `${stack}: `);
  }
  return items;
}

function fieldsBetween(before: Item, after: Item): string[] {
  if (typeof after.value === "string") return [];
  const shown = (value: Json | undefined): string => (value === undefined ? "nothing" : shorten(stringify(value), 80));
  const lines = changedFields(before.value, after.value).map(
    (change) =>
      `${formatPath(change.path)}${before.hidden || after.hidden ? "" : `: ${shown(change.before)} → ${shown(change.after)}`}`,
  );
  return firstFew(lines, MOST_FIELDS);
}

/** `undefined` if there is no such rollout. */
export async function changesBetween(
  hub: Cluster,
  name: string,
  from: string,
  to: string,
): Promise<{ changes: RevisionChange[]; more: number } | undefined> {
  const report = await rolloutStatus(hub, name);
  if (!report) return undefined;
  // Discard writes, since opening the store would otherwise repair its Secrets' owner references.
  const store = await RevisionStore.open(
    { ...hub, write: async () => ({ result: "unchanged", live: report.live }) },
    report.live,
  );
  const read = async (revision: string): Promise<Map<string, Item>> => {
    const stored = await store.revision(report.status.history?.find((entry) => entry.revision === revision));
    if (!stored) throw new InputError(`the revision ${revision} is no longer kept`);
    return itemsOf(store, stored);
  };
  const [before, after] = [await read(from), await read(to)];
  const changes = [...new Set([...before.keys(), ...after.keys()])]
    .sort(compareText)
    .flatMap((what): RevisionChange[] => {
      const [old, fresh] = [before.get(what), after.get(what)];
      if (!old || !fresh) return [{ what, action: old ? "removed" : "added", fields: [] }];
      return equal(old.value, fresh.value) ? [] : [{ what, action: "changed", fields: fieldsBetween(old, fresh) }];
    });
  return { changes: changes.slice(0, MOST_CHANGES), more: Math.max(changes.length - MOST_CHANGES, 0) };
}
