import { digest, type Json } from "../values/json.ts";
import type { Labels, Live } from "./object.ts";
import {
  APPLIED,
  DEPLOYMENT_REVISION,
  FAILING_SINCE,
  FLEET_REVISION,
  LAST_APPLIED,
  OBSERVED_GENERATION,
  RECORD,
  ROLLED_OUT_REVISION,
  WAKE_AT,
} from "./well-known.ts";

/** Annotations that only record what a tool did. A change to one of them triggers no reconcile. */
const BOOKKEEPING = [
  APPLIED,
  FLEET_REVISION,
  WAKE_AT,
  FAILING_SINCE,
  OBSERVED_GENERATION,
  ROLLED_OUT_REVISION,
  RECORD,
  LAST_APPLIED,
  DEPLOYMENT_REVISION,
];

/** The longest name that an annotation may have after its prefix. */
const ANNOTATION_NAME_LIMIT = 63;

/** An annotation name for one controller or field manager, such as `wakeline.dev/wake-at.<owner>`. */
export function ownAnnotation(annotation: string, owner: string): string {
  const room = ANNOTATION_NAME_LIMIT - (annotation.length - annotation.indexOf("/"));
  return `${annotation}.${owner.length <= room ? owner : `${owner.slice(0, room - 9)}-${digest(owner, 8)}`}`;
}

export const matchesAnnotation = (name: string, annotation: string): boolean =>
  name === annotation || name.startsWith(`${annotation}.`);

export function withoutBookkeeping(annotations: Labels = {}): Labels {
  const isKept = ([name]: [string, string]): boolean =>
    !BOOKKEEPING.some((annotation) => matchesAnnotation(name, annotation));
  return Object.fromEntries(Object.entries(annotations).filter(isKept));
}

/** The object without its status, its bookkeeping annotations and the metadata that the server maintains. */
export function withoutStatus(object: Live): Json {
  const { labels, annotations, finalizers, ownerReferences, deletionTimestamp } = object.metadata;
  const metadata = {
    labels,
    annotations: withoutBookkeeping(annotations),
    finalizers,
    ownerReferences,
    deletionTimestamp,
  };
  return { ...object, metadata, status: undefined };
}
