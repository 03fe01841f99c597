import { ROLLED_OUT_REVISION } from "../../controllers/fleet/names.ts";
import { type Json, without } from "../values/json.ts";
import {
  APPLIED,
  DEPLOYMENT_REVISION,
  FAILING_SINCE,
  FLEET_REVISION,
  LAST_APPLIED,
  OBSERVED_GENERATION,
  WAKE_AT,
} from "./marks.ts";
import type { Live } from "./object.ts";

/** Annotations that only record what a tool did. No controller's decisions depend on them. */
export const BOOKKEEPING = [
  APPLIED,
  FLEET_REVISION,
  WAKE_AT,
  FAILING_SINCE,
  OBSERVED_GENERATION,
  ROLLED_OUT_REVISION,
  LAST_APPLIED,
  DEPLOYMENT_REVISION,
];

/** Everything but the status and what tools keep for themselves. */
export function withoutStatus(object: Live): Json {
  const { labels, annotations, finalizers, ownerReferences, deletionTimestamp } = object.metadata;
  const metadata = {
    labels,
    annotations: without(annotations, ...BOOKKEEPING),
    finalizers,
    ownerReferences,
    deletionTimestamp,
  };
  return { ...object, metadata, status: undefined };
}
