import * as z from "zod";
import { quantitySchema } from "../../core/values/quantity.ts";
import type { Definition } from "../../sdk/definition.ts";
import { readSettings } from "./settings.ts";
import { CONTAINER_MODES, UPDATE_MODES, vpaErrors } from "./validation.ts";

const amounts = z.record(z.string(), quantitySchema);

const startupBoost = z
  .object({
    cpu: z
      .object({
        type: z.enum(["Factor", "Quantity"]).optional().describe("Which of factor and quantity applies."),
        factor: z.int32().optional().describe("Multiplies the request."),
        quantity: quantitySchema.optional().describe("Is added to the request."),
        durationSeconds: z.int32().optional().describe("How long the boost lasts once the pod is ready."),
      })
      .optional()
      .describe("Extra CPU while a container starts."),
  })
  .optional()
  .describe("Stored if the CPUStartupBoost gate is on. wakeline does not act on it.");

const forRecommender = "For the recommender; needs the PerVPAConfig gate.";

const containerPolicySchema = z.object({
  containerName: z.string().optional().describe("A container's name, or * for those with no policy of their own."),
  mode: z.enum(CONTAINER_MODES).optional().describe("Off leaves the container alone. Default Auto."),
  minAllowed: amounts.optional().describe("The lowest requests to set."),
  maxAllowed: amounts.optional().describe("The highest requests to set. Limits may be higher."),
  controlledResources: z.array(z.string()).optional().describe("Which of cpu and memory to size. Default all."),
  controlledValues: z
    .enum(["RequestsAndLimits", "RequestsOnly"])
    .optional()
    .describe("Whether limits keep their ratio to requests, which is the default, or stay."),
  oomBumpUpRatio: quantitySchema.optional().describe(`Memory's growth after an OOM kill. ${forRecommender}`),
  oomMinBumpUp: quantitySchema.optional().describe(`Memory's least growth after an OOM kill. ${forRecommender}`),
  memoryAggregationIntervalSeconds: z.int32().optional().describe(`The length of a sample. ${forRecommender}`),
  memoryAggregationIntervalCount: z.int().optional().describe(`The number of samples. ${forRecommender}`),
  startupBoost,
});

export type ContainerPolicy = z.infer<typeof containerPolicySchema>;

const evictionRequirementSchema = z.object({
  resources: z.array(z.string()).describe("One of these must meet the requirement."),
  changeRequirement: z
    .enum(["TargetHigherThanRequests", "TargetLowerThanRequests"])
    .describe("The direction that the change must have."),
});

export const specSchema = z.object({
  targetRef: z
    .object({
      apiVersion: z.string().optional().describe("The workload's API version."),
      kind: z.string().describe("The workload's kind."),
      name: z.string().describe("The workload's name."),
    })
    .describe("The topmost controller of the pods, in this namespace."),
  updatePolicy: z
    .object({
      updateMode: z.enum(UPDATE_MODES).optional().describe("What happens to running pods. Default Recreate."),
      minReplicas: z.int32().optional().describe("Running pods are left alone if there are fewer. Default 2."),
      evictAfterOOMSeconds: z
        .int32()
        .optional()
        .describe(
          "An OOM kill this soon after a start is a reason to update. Default 600; needs the PerVPAConfig gate.",
        ),
      evictionRequirements: z
        .array(evictionRequirementSchema)
        .optional()
        .describe("A running pod is updated only if one of its containers meets all of these."),
    })
    .optional()
    .describe("When pods are updated."),
  resourcePolicy: z
    .object({ containerPolicies: z.array(containerPolicySchema).optional().describe("Rules for single containers.") })
    .optional()
    .describe("What may be set."),
  recommenders: z
    .array(z.object({ name: z.string().describe("The recommender's name.") }))
    .optional()
    .describe("The recommender that fills the status; one at most."),
  startupBoost,
});
export type VpaSpec = z.infer<typeof specSchema>;

const recommendationSchema = z.object({
  containerName: z.string().optional().describe("The container's name."),
  target: amounts.describe("The requests to set."),
  lowerBound: amounts.optional().describe("A running pod with lower requests is updated."),
  upperBound: amounts.optional().describe("A running pod with higher requests is updated."),
  uncappedTarget: amounts.optional().describe("The target before the policy's bounds. For information only."),
});

/** The status belongs to the recommender, which may be another program. */
export const statusSchema = z.object({
  observedGeneration: z.int().optional().describe("The generation that the recommender has seen."),
  recommendation: z
    .object({ containerRecommendations: z.array(recommendationSchema).optional().describe("One for each container.") })
    .optional()
    .describe("The resources that the recommender advises."),
  conditions: z
    .array(
      z.object({
        type: z.string().describe("The aspect that this condition reports."),
        status: z.string().describe("True, False or Unknown."),
        reason: z.string().optional().describe("Why, in one word for programs."),
        message: z.string().optional().describe("Why, for people."),
        lastTransitionTime: z.string().optional().describe("When the status last changed."),
        observedGeneration: z.int().optional().describe("The generation that this condition describes."),
      }),
    )
    .optional()
    .describe("The recommender's state."),
});
export type VpaStatus = z.infer<typeof statusSchema>;

const FIRST_TARGET = ".status.recommendation.containerRecommendations[0].target";

export const verticalPodAutoscaler: Definition<VpaSpec, VpaStatus> = {
  description: "Sets the requests and limits of a workload's pods from a recommendation.",
  shortNames: ["vpa"],
  // The API server refuses a CRD in a k8s.io group without this annotation.
  annotations: { "api-approved.kubernetes.io": "unapproved, mirrors the API of kubernetes/autoscaler" },
  columns: [
    { name: "Mode", type: "string", jsonPath: ".spec.updatePolicy.updateMode" },
    { name: "CPU", type: "string", jsonPath: `${FIRST_TARGET}.cpu` },
    { name: "Mem", type: "string", jsonPath: `${FIRST_TARGET}.memory` },
    { name: "Provided", type: "string", jsonPath: '.status.conditions[?(@.type=="RecommendationProvided")].status' },
  ],
  spec: specSchema,
  status: statusSchema,
  rules: (_, { object, oldObject, settings }) => vpaErrors(object, oldObject, readSettings(settings).featureGates),
};
