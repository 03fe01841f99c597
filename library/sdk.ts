// The public API for writing controllers. Every export must be supported for good, so keep it small.

export * as z from "zod";
export { conditionFields, withCondition } from "../shared/core/objects/conditions.ts";
export {
  controllerReference,
  isControlledBy,
  type Key,
  type Live,
  type Manifest,
  refOf,
} from "../shared/core/objects/object.ts";
export { clusterResource, kinds, namespacedResource, type Resource } from "../shared/core/objects/resources.ts";
export { InputError } from "../shared/core/values/errors.ts";
export { type Json, type JsonObject, numberAt, objectAt, textAt } from "../shared/core/values/json.ts";
export { applyChild } from "../shared/sdk/children.ts";
export type { Outcome, Pass, Subject } from "../shared/sdk/contract.ts";
export { defineController } from "../shared/sdk/controller.ts";
export type { Definition } from "../shared/sdk/definition.ts";
export { PassFailure } from "../shared/sdk/failures.ts";
export type { Module } from "../shared/sdk/module.ts";
export type { Observed, Wanted } from "../shared/sdk/project/declaration.ts";
export { defineKind } from "../shared/sdk/project/define-kind.ts";
export { type Config, defineConfig, defineModule } from "../shared/sdk/project/define-module.ts";
export { followKind } from "../shared/sdk/project/follow-kind.ts";
export { conditionReporting } from "../shared/sdk/reporting.ts";
