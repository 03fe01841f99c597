import * as z from "zod";
import type { Tree } from "../core/render/tree.ts";
import { openObjectSchema } from "./source-schema.ts";

// Helm and Kustomize as a pure function: the job holds everything that they can read.

export const RENDER_LIMITS = { cpuSeconds: 20, memoryBytes: 512 * 2 ** 20, outputBytes: 32 * 2 ** 20 };

const resourceSchema = z.object({
  group: z.string(),
  version: z.string(),
  kind: z.string(),
  plural: z.string(),
  namespaced: z.boolean(),
});

export const orderSchema = z.discriminatedUnion("program", [
  z.object({ program: z.literal("kustomize"), path: z.string() }),
  z.object({
    program: z.literal("helm"),
    release: z.string(),
    namespace: z.string(),
    isUpgrade: z.boolean(),
    /** The chart's values, as JSON. */
    values: z.string(),
    /** Arguments for `--set`. They must hold no secret. */
    set: z.array(z.string()).optional(),
    skipSchemaValidation: z.boolean().optional(),
    capabilities: z.object({ version: z.string(), resources: z.array(resourceSchema) }),
    /** The objects and lists that `lookup` can find, keyed by API path. Anything else appears not to exist. */
    objects: z.record(z.string(), openObjectSchema),
  }),
]);
export type RenderOrder = z.infer<typeof orderSchema>;
export type HelmOrder = Extract<RenderOrder, { program: "helm" }>;

/**
 * For Helm, `files` is the chart. Equal jobs with the same `owner` share one result, so a job that generates a password
 * must have its own `owner`.
 */
export type RenderJob = { order: RenderOrder; files: Tree; owner: string };

export const resultSchema = z.object({
  output: z.string().optional(),
  /** The program's error output, or the limit that it reached. */
  error: z.string().optional(),
  /** What the chart looked up. */
  asked: z.array(
    z.object({
      path: z.string(),
      resource: resourceSchema,
      namespace: z.string().optional(),
      name: z.string().optional(),
    }),
  ),
});
export type RenderResult = z.infer<typeof resultSchema>;

export const stoppedAt = (limit: string): string => `it was stopped at the limit of ${limit}`;

export const isLimitReached = (error: string): boolean => error.startsWith(stoppedAt(""));

/** Throws `PassFailure` if the program could not be run at all. */
export type Renderer = (job: RenderJob) => Promise<RenderResult>;
