// The public SDK's contract and helpers, which `wakeline/sdk` exports. Every name here is kept for good, so add few.
// The modules `brokercells` and `gates` are written with these alone, and the linter holds them to it.

export { mergePatch } from "../core/merge/merge-patch.ts";
export { withoutStatus } from "../core/objects/bookkeeping.ts";
export {
  type Condition,
  conditionFields,
  conditionSchema,
  conditionsOf,
  findCondition,
  isTrue,
  withCondition,
} from "../core/objects/conditions.ts";
export {
  annotationOf,
  blockingReference,
  controllerReference,
  isControlledBy,
  type Key,
  keyFor,
  type Labels,
  type Live,
  type Manifest,
  type Metadata,
  refOf,
} from "../core/objects/object.ts";
export { clusterResource, kinds, namespacedResource, type Resource } from "../core/objects/resources.ts";
export { hasLabel } from "../core/objects/selector.ts";
export { SYSTEM_NAMESPACE } from "../core/objects/well-known.ts";
export { podsReadiness } from "../core/objects/workload.ts";
export { InputError, messageOf } from "../core/values/errors.ts";
export {
  at,
  compareText,
  type Json,
  type JsonObject,
  listAt,
  numberAt,
  objectAt,
  textAt,
} from "../core/values/json.ts";
export {
  compareQuantities,
  formatQuantity,
  fromUnits,
  parseQuantity,
  toUnits,
  tryQuantity,
} from "../core/values/quantity.ts";
export type { FieldError } from "../core/values/validation.ts";
export { applyChild } from "./children.ts";
export type { Cluster, Event, Failure, Outcome, Pass, Subject } from "./contract.ts";
export { defineController } from "./controller.ts";
export { type Definition, READY_COLUMNS } from "./definition.ts";
export { accepted, failureOf, PassFailure } from "./failures.ts";
export { annotate } from "./metadata-writes.ts";
export type { Module, Watch } from "./module.ts";
export { inParallel } from "./parallel.ts";
export { conditionReporting, type Reporting } from "./reporting.ts";
