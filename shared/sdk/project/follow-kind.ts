import * as z from "zod";
import { ownAnnotation, withoutStatus } from "../../core/objects/bookkeeping.ts";
import { annotationOf, dnsLabelSchema, type Live, sameKind } from "../../core/objects/object.ts";
import { kinds, type Resource } from "../../core/objects/resources.ts";
import { type Selector, selectorSchema, selects } from "../../core/objects/selector.ts";
import { RECORD } from "../../core/objects/well-known.ts";
import type { Run } from "../controller.ts";
import { annotate } from "../metadata-writes.ts";
import type { Module } from "../module.ts";
import {
  type Declaration,
  declarationFields,
  inputRefs,
  moduleFor,
  type Observed,
  observed,
  refuseWrong,
  resourceSchema,
  type Wanted,
} from "./declaration.ts";
import { CONTROLLER_LABEL } from "./family.ts";
import { purePass, type Seen } from "./pure-pass.ts";

export type FollowOptions<InputName extends string> = Declaration<{ object: Live }, InputName> & {
  /** The module's name in the fleet file. */
  name: string;
  kind: Resource;
  /** By default, every object of the kind. When an object stops matching, its children are deleted. */
  selector?: Selector;
  reconcile(observed: Observed<InputName>): Wanted;
};

const optionsSchema = z.strictObject({
  ...declarationFields,
  name: dnsLabelSchema,
  kind: resourceSchema,
  selector: selectorSchema.optional(),
});

const NO_STATUS = z.strictObject({});

/**
 * Defines a controller, as a pure function, for a kind that someone else owns. It writes no status, and records its
 * failure in an annotation.
 */
export function followKind<InputName extends string = never>(options: FollowOptions<InputName>): Module {
  const place = `followKind(${options?.name ?? ""})`;
  refuseWrong(optionsSchema, options, place);
  const { name, kind: resource, selector, children = [] } = options;
  // This annotation keeps an object a subject after it stops matching, until its children have been deleted.
  const followed = ownAnnotation(`${RECORD}.followed`, name);
  // Skip the controller's own children. Otherwise a controller that creates the kind it follows would loop for ever.
  const matches = ({ metadata: { labels } }: Live): boolean =>
    selects(selector ?? {}, labels) && labels?.[CONTROLLER_LABEL] !== name;
  const inputsOf = (object: Live): ReturnType<typeof inputRefs> =>
    matches(object) ? inputRefs(options, object, { object }) : {};

  const run: Run = async (live, pass) => {
    if (live.metadata.deletionTimestamp) return {};
    const isFollowed = matches(live);
    const parent = isFollowed && selector ? await annotate(pass.cluster, live, { [followed]: "true" }) : live;
    const decide = (seen: Seen): unknown => (isFollowed ? options.reconcile(observed(parent, seen)) : { children: [] });
    const task = {
      family: { controller: name, parent, kinds: children },
      inputs: inputsOf(live),
      statusSchema: NO_STATUS,
      decide,
    };
    const { parent: latest, failure, wakeAt, unfinished, unsettled } = await purePass(task, pass);
    if (!isFollowed && !failure && !unsettled) await annotate(pass.cluster, latest, { [followed]: null });
    return { failure, wakeAt, unfinished };
  };
  const only = (live: Live): boolean => matches(live) || annotationOf(live, followed) !== undefined;
  const subjects = sameKind(resource, kinds.Secret)
    ? { resource, only, metadataOnly: true }
    : { resource, only, reads: (live: Live) => (only(live) ? [withoutStatus(live), live.status ?? null] : undefined) };
  return moduleFor(options, { name, for: subjects, recordsFailure: true, load: async () => run, inputsOf }, place);
}
