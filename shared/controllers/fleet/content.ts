import * as z from "zod";
import { bundleName, bundleOf, pack } from "../../core/objects/bundle.ts";
import { SYSTEM_NAMESPACE } from "../../core/objects/marks.ts";
import {
  apiVersionOf,
  describe,
  dnsLabelSchema,
  formatKey,
  isKind,
  keyOf,
  type Manifest,
  objectNameSchema,
  patched,
} from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { Allowance } from "../../core/values/allowance.ts";
import { InputError } from "../../core/values/errors.ts";
import { digest, type JsonObject, textAt } from "../../core/values/json.ts";
import { summarize } from "../../core/values/text.ts";
import { check, formatFieldErrors } from "../../core/values/validation.ts";
import { intentOf } from "../../sdk/applied.ts";
import type { Reader } from "../../sdk/contract.ts";
import { validate } from "../../sdk/definition.ts";
import { type Fetched, fetchSources, openSources, type Sourced } from "../../sdk/sources.ts";
import { RESTART } from "../restarts/names.ts";
import { STACK } from "../stacks/names.ts";
import type { Carried } from "./carried.ts";
import { PACKAGED_FOR } from "./names.ts";
import type { Origin, RolloutSpec, RolloutStack } from "./schema.ts";

// From a rollout's spec to the objects that it writes to each member. Nothing is written here.

export type Content = {
  /** Identifies the spec and what its sources hold. */
  digest: string;
  origins: Origin[];
  /** Packs the `stacks`, which is slow for large ones. Throws `InputError` if the result is not fit for a rollout. */
  objects: () => Manifest[];
};

/** A revision stores each bundle in base64, within a bundle of its own. */
const STACK_BUNDLE_BYTES = 500_000;

const textMap = z.record(z.string(), z.string()).optional();
const inputSchema = z.object({ metadata: z.object({ name: objectNameSchema }), data: textMap, binaryData: textMap });
const namespaceSchema = z.object({ metadata: z.object({ name: dnsLabelSchema }) });

/** Why the object cannot be part of a rollout, or would be refused by every member. */
async function flawOf({ object, confidential }: Sourced, kind: Carried | undefined): Promise<string | undefined> {
  if (!kind) return "a rollout holds Namespaces, ConfigMaps, Secrets and the modules' kinds; put it in a Stack";
  if (!object.metadata.name) return "metadata.name is required";
  if (kind.resource.namespaced && !object.metadata.namespace) return "metadata.namespace is required";
  if (isKind(object, RESTART) && textAt(object, "spec", "ttlAfterFinished"))
    return "spec.ttlAfterFinished is not allowed in a rollout, which would create the Restart again";
  const { errors } = kind.load
    ? validate(await kind.load(), { object, oldObject: object, settings: kind.settings ?? {} })
    : check(isKind(object, kinds.Namespace) ? namespaceSchema : inputSchema, object);
  if (!errors) return undefined;
  // In a Secret that is malformed, a key may be a piece of a value.
  const mayLeak = confidential || isKind(object, kinds.Secret);
  return mayLeak ? `${errors[0]?.path.slice(0, 1).join()} is not valid` : formatFieldErrors(errors);
}

function asWritten(item: Sourced, carried: Carried[]): Sourced {
  const isGlobal = carried.some(({ resource }) => isKind(item.object, resource) && !resource.namespaced);
  return {
    ...item,
    object: intentOf(isGlobal ? patched(item.object, { metadata: { namespace: null } }) : item.object),
  };
}

/**
 * Manifests often bring their own Namespace, which the hub creates anyway and a Stack with no account may not write. One with
 * labels or annotations stays in: those can lift a policy, so they need an account.
 */
function withoutBareNamespace({ namespace, serviceAccountName }: RolloutStack, items: Sourced[]): Sourced[] {
  const isBare = ({ object }: Sourced): boolean => {
    const { name, labels, annotations } = object.metadata;
    return (
      isKind(object, kinds.Namespace) && name === namespace && Object.keys({ ...labels, ...annotations }).length === 0
    );
  };
  return serviceAccountName || items.every(isBare) ? items : items.filter((item) => !isBare(item));
}

/** A Stack with the bundles that it reads in a member. What is or was in a Secret travels in a Secret. */
function packageStack({ name, namespace, ...spec }: RolloutStack, items: Sourced[]): Manifest[] {
  const isSecret = ({ object, confidential }: Sourced): boolean => confidential || isKind(object, kinds.Secret);
  const bundles = (["ConfigMap", "Secret"] as const).flatMap((kind) => {
    const objects = items.filter((item) => isSecret(item) === (kind === "Secret")).map(({ object }) => object);
    return pack(objects, { compress: true, aimBytes: STACK_BUNDLE_BYTES }).map((packed, index) => {
      const metadata = { name: bundleName(`${name}-source`, index), namespace, annotations: { [PACKAGED_FOR]: name } };
      return bundleOf(kind, metadata, packed);
    });
  });
  const sources = bundles.map(({ kind, metadata }) => ({
    [kind === "Secret" ? "secret" : "configMap"]: { name: metadata.name },
  }));
  const stack = { apiVersion: apiVersionOf(STACK), kind: STACK.kind, metadata: { name, namespace } };
  return [...bundles, { ...stack, spec: { ...(spec as JsonObject), sources } }];
}

function refuseRepeats(items: Pick<Sourced, "object" | "locate">[], fetched: Fetched[]): void {
  const places = new Map(fetched.flatMap(({ bundles }) => bundles).map((live) => [formatKey(keyOf(live)), "a source"]));
  const problems = items.flatMap(({ object, locate }) => {
    const place = places.get(formatKey(keyOf(object)));
    places.set(formatKey(keyOf(object)), "in the rollout");
    return place ? [`${locate()}: ${describe(object)}: it is ${place} already`] : [];
  });
  if (problems.length > 0) throw new InputError(summarize(problems));
}

function missingNamespaces(stacks: RolloutStack[], given: Sourced[]): Manifest[] {
  const named = given.filter(({ object }) => isKind(object, kinds.Namespace)).map(({ object }) => object.metadata.name);
  return [...new Set(stacks.map(({ namespace }) => namespace))]
    .filter((name) => !named.includes(name))
    .map((name) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name } }));
}

function originsOf(fetched: Fetched[]): Origin[] {
  const origins = fetched.flatMap(({ source, origin }) =>
    source.source && origin ? [{ name: source.source.name, revision: origin.revision, commit: origin.commit }] : [],
  );
  return [...new Map(origins.map((origin) => [origin.name, origin])).values()];
}

export async function readContent(reader: Reader, spec: RolloutSpec, carried: Carried[]): Promise<Content> {
  const { sources = [], stacks = [], ...terms } = spec;
  const allowance = new Allowance();
  const fetched = await fetchSources(reader, sources, SYSTEM_NAMESPACE);
  const given = openSources(fetched, allowance).map((item) => asWritten(item, carried));
  const problems: string[] = [];
  for (const item of given) {
    const flaw = await flawOf(
      item,
      carried.find(({ resource }) => isKind(item.object, resource)),
    );
    if (flaw) problems.push(`${item.locate()}: ${describe(item.object)}: ${flaw}`);
  }
  if (problems.length > 0) throw new InputError(summarize(problems));
  refuseRepeats(given, fetched);

  const opened: { stack: RolloutStack; items: Sourced[] }[] = [];
  for (const [index, stack] of stacks.entries()) {
    const own = await fetchSources(reader, stack.sources, SYSTEM_NAMESPACE, ["spec", "stacks", index, "sources"]);
    fetched.push(...own);
    opened.push({ stack, items: openSources(own, allowance) });
  }
  const objects = (): Manifest[] => {
    const packaged = opened.flatMap(({ stack, items }, index) =>
      packageStack(stack, withoutBareNamespace(stack, items)).map((object) => ({
        object,
        locate: () => `spec.stacks[${index}]`,
      })),
    );
    const all = [...given, ...packaged];
    refuseRepeats(all, fetched);
    return [...missingNamespaces(stacks, given), ...all.map(({ object }) => object)];
  };
  // Taken before packing, since another version of zlib gives other bytes. Without `stacks` it is as release 0.1 took it.
  const unpacked = opened.map(({ stack, items }) => [
    { ...stack, sources: undefined },
    items.map(({ object }) => object),
  ]);
  const identity = [terms, given.map(({ object }) => object), ...unpacked] as JsonObject[];
  return { digest: digest(identity, 10), origins: originsOf(fetched), objects };
}

/** `<number>-<digest>`. The number keeps an approval or an abort from acting on the same content a second time. */
export function nameRevision(previous: string | undefined, content: Pick<Content, "digest">): string {
  if (previous?.endsWith(`-${content.digest}`)) return previous;
  return `${(Number(/^\d{1,9}(?=-)/.exec(previous ?? "")?.[0]) || 0) + 1}-${content.digest}`;
}
