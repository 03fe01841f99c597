import { configUses } from "../../core/objects/config-uses.ts";
import { fieldRecordsOf, fieldSteps, unionOf } from "../../core/objects/field-sets.ts";
import { keyFor, type Live, sameKind } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { InputError } from "../../core/values/errors.ts";
import { at, entries, equal, type Json, objectAt, textAt } from "../../core/values/json.ts";
import { parseTime } from "../../core/values/time.ts";
import type { Pass } from "../../sdk/contract.ts";
import { inParallel } from "../../sdk/parallel.ts";
import { CONFIGS_MANAGER, LAYERED_CONFIG } from "../configs/names.ts";
import { namespacesOf, picks, restartSpecSchema } from "../restarts/schema.ts";
import { CONFIG_DIGEST, isCopyName, owningStack, STACKS_MANAGER } from "../stacks/names.ts";
import { INPUT_KINDS, type InputKind } from "./annotations.ts";
import type { Fingerprinter } from "./fingerprints.ts";
import { MOST_INPUTS } from "./names.ts";
import { counts, isListed, type Rule, type Rules } from "./rules.ts";
import type { Seen } from "./schema.ts";

const CONTENT_FIELDS = ["data", "binaryData"];

/**
 * An input is a ConfigMap or Secret that a workload follows, as one reconcile finds it. This holds none of its content.
 */
export type Input = Seen & {
  exists: boolean;
  /** Pods cannot start without it. */
  isRequired: boolean;
  /** Pods use it if it exists, so its arrival is a change. */
  isOptional: boolean;
  counts: boolean;
  /** A time no earlier than the last write that set or added a key. Absent if `managedFields` does not say. */
  writtenAt?: string;
  resourceVersion?: string;
};

export const describeInput = ({ kind, name }: Pick<Seen, "kind" | "name">): string => `${kind} ${name}`;

/** The field manager of another module that already restarts the workload when it changes `input`, if there is one. */
async function restartingManager(
  input: Live,
  workload: Live,
  isUsed: boolean,
  { cluster, ownerOf }: Pass,
): Promise<string | undefined> {
  const stack = owningStack(input);
  const hasDigest = at(workload, "spec", "template", "metadata", "annotations", CONFIG_DIGEST) !== undefined;
  const usesCopy = configUses(workload).some(
    ({ kind, name }) => kind === input.kind && isCopyName(name, input.metadata.name),
  );
  if (stack && (isUsed || usesCopy) && hasDigest && equal(stack, owningStack(workload))) return STACKS_MANAGER;
  const owner = ownerOf(input);
  if (!owner || !sameKind(owner, LAYERED_CONFIG)) return undefined;
  const config = await cluster.get(owner);
  const restart = restartSpecSchema.safeParse(at(config, "spec", "restart")).data;
  const isOutput = textAt(config, "spec", "output", "name") === input.metadata.name;
  return isOutput && restart && !namespacesOf(restart) && picks(restart, workload) ? CONFIGS_MANAGER : undefined;
}

/** The content, less the keys that `manager` has set. */
function othersContent(input: Live, manager: string): Json {
  const records = fieldRecordsOf(input);
  if (records.length === 0) return [];
  const set = unionOf(records.filter((record) => record.manager.startsWith(manager)).map(({ fields }) => fields));
  return CONTENT_FIELDS.map((field) =>
    Object.fromEntries(
      entries(objectAt(input, field)).filter(([key]) => at(set, ...fieldSteps(field, key)) === undefined),
    ),
  );
}

function writtenAtOf(input: Live): string | undefined {
  const steps = fieldSteps(...CONTENT_FIELDS, "stringData");
  const writers = fieldRecordsOf(input).filter(({ fields }) => steps.some((step) => step in fields));
  return writers
    .map(({ time }) => time)
    .filter(parseTime)
    .sort()
    .at(-1);
}

async function followedNames(
  workload: Live,
  kind: InputKind,
  rule: Rule,
  known: Seen[],
  { cluster }: Pass,
): Promise<string[]> {
  const used = rule.used === "none" ? [] : configUses(workload).filter((use) => use.kind === kind);
  const query = { ...kinds[kind], namespace: workload.metadata.namespace, metadataOnly: true };
  const present = rule.patterns.length > 0 ? (await cluster.list(query)).map(({ metadata }) => metadata.name) : [];
  // Keep following a deleted object that a pattern matched, since it may come back with other content.
  const gone = known.filter((seen) => seen.kind === kind && !present.includes(seen.name)).slice(-MOST_INPUTS / 10);
  const matched = [...present, ...gone.map(({ name }) => name)].filter((name) => isListed(rule, name));
  const names = new Set([...used.map(({ name }) => name), ...rule.names, ...matched]);
  return [...names].filter((name) => !rule.excluded.includes(name)).sort();
}

export async function readInputs(
  workload: Live,
  rules: Rules,
  known: Seen[],
  print: Fingerprinter,
  pass: Pass,
): Promise<Input[]> {
  const lists = await inParallel(INPUT_KINDS, async (kind) =>
    (await followedNames(workload, kind, rules[kind], known, pass)).map((name) => ({ kind, name })),
  );
  if (lists.flat().length > MOST_INPUTS)
    throw new InputError(`it follows ${lists.flat().length} ConfigMaps and Secrets, over the limit of ${MOST_INPUTS}`);
  const allUses = configUses(workload);
  return inParallel(lists.flat(), async ({ kind, name }): Promise<Input> => {
    const uses = allUses.filter((use) => use.kind === kind && use.name === name);
    const isRequired = uses.some(({ isOptional }) => !isOptional);
    const base = { kind, name, isRequired, isOptional: uses.length > 0 && !isRequired };
    const live = await pass.cluster.get(keyFor(kinds[kind], workload.metadata.namespace, name));
    if (!live) return { ...base, exists: false, counts: false };
    const content = CONTENT_FIELDS.map((field) => objectAt(live, field));
    const manager = await restartingManager(live, workload, uses.length > 0, pass);
    return {
      ...base,
      exists: true,
      counts: counts(rules[kind], live),
      fingerprint: print.of(live, content),
      others: manager && print.of(live, othersContent(live, manager)),
      keys: content.flatMap(Object.keys).length,
      keyNames: print.of(live, content.flatMap(Object.keys).sort()),
      writtenAt: writtenAtOf(live),
      resourceVersion: live.metadata.resourceVersion,
    };
  });
}
