# Generated from the modules' declarations by `npm run generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: verticalpodautoscalers.autoscaling.k8s.io
  annotations:
    api-approved.kubernetes.io: unapproved, mirrors the API of kubernetes/autoscaler
spec:
  group: autoscaling.k8s.io
  scope: Namespaced
  names:
    kind: VerticalPodAutoscaler
    plural: verticalpodautoscalers
    singular: verticalpodautoscaler
    shortNames:
      - vpa
  conversion:
    strategy: None
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Mode
          type: string
          jsonPath: .spec.updatePolicy.updateMode
        - name: CPU
          type: string
          jsonPath: .status.recommendation.containerRecommendations[0].target.cpu
        - name: Mem
          type: string
          jsonPath: .status.recommendation.containerRecommendations[0].target.memory
        - name: Provided
          type: string
          jsonPath: .status.conditions[?(@.type=="RecommendationProvided")].status
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: Sets the requests and limits of a workload's pods from a recommendation.
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              description: What is wanted.
              type: object
              required:
                - targetRef
              properties:
                targetRef:
                  type: object
                  required:
                    - kind
                    - name
                  description: The topmost controller of the pods, in this namespace.
                  properties:
                    apiVersion:
                      type: string
                      description: The workload's API version.
                    kind:
                      type: string
                      description: The workload's kind.
                    name:
                      type: string
                      description: The workload's name.
                updatePolicy:
                  type: object
                  description: When pods are updated.
                  properties:
                    updateMode:
                      type: string
                      description: What happens to running pods. Default Recreate.
                      enum:
                        - InPlace
                        - InPlaceOrRecreate
                        - Initial
                        - "Off"
                        - Recreate
                        - Auto
                    minReplicas:
                      type: integer
                      description: Running pods are left alone if there are fewer. Default 2.
                      minimum: -2147483648
                      maximum: 2147483647
                    evictAfterOOMSeconds:
                      type: integer
                      description: An OOM kill this soon after a start is a reason to update. Default 600; needs the PerVPAConfig gate.
                      minimum: -2147483648
                      maximum: 2147483647
                    evictionRequirements:
                      type: array
                      description: A running pod is updated only if one of its containers meets all of these.
                      items:
                        type: object
                        required:
                          - resources
                          - changeRequirement
                        properties:
                          resources:
                            type: array
                            description: One of these must meet the requirement.
                            items:
                              type: string
                          changeRequirement:
                            type: string
                            enum:
                              - TargetHigherThanRequests
                              - TargetLowerThanRequests
                            description: The direction that the change must have.
                resourcePolicy:
                  type: object
                  description: What may be set.
                  properties:
                    containerPolicies:
                      type: array
                      description: Rules for single containers.
                      items:
                        type: object
                        properties:
                          containerName:
                            type: string
                            description: A container's name, or * for those with no policy of their own.
                          mode:
                            type: string
                            description: Off leaves the container alone. Default Auto.
                            enum:
                              - Auto
                              - "Off"
                          minAllowed:
                            type: object
                            description: The lowest requests to set.
                            additionalProperties:
                              x-kubernetes-int-or-string: true
                          maxAllowed:
                            type: object
                            description: The highest requests to set. Limits may be higher.
                            additionalProperties:
                              x-kubernetes-int-or-string: true
                          controlledResources:
                            type: array
                            description: Which of cpu and memory to size. Default all.
                            items:
                              type: string
                          controlledValues:
                            type: string
                            description: Whether limits keep their ratio to requests, which is the default, or stay.
                            enum:
                              - RequestsAndLimits
                              - RequestsOnly
                          oomBumpUpRatio:
                            description: Memory's growth after an OOM kill. For the recommender; needs the PerVPAConfig gate.
                            x-kubernetes-int-or-string: true
                          oomMinBumpUp:
                            description: Memory's least growth after an OOM kill. For the recommender; needs the PerVPAConfig gate.
                            x-kubernetes-int-or-string: true
                          memoryAggregationIntervalSeconds:
                            type: integer
                            description: The length of a sample. For the recommender; needs the PerVPAConfig gate.
                            minimum: -2147483648
                            maximum: 2147483647
                          memoryAggregationIntervalCount:
                            type: integer
                            description: The number of samples. For the recommender; needs the PerVPAConfig gate.
                          startupBoost:
                            type: object
                            description: Stored if the CPUStartupBoost gate is on. wakeline does not act on it.
                            properties:
                              cpu:
                                type: object
                                description: Extra CPU while a container starts.
                                properties:
                                  type:
                                    type: string
                                    description: Which of factor and quantity applies.
                                    enum:
                                      - Factor
                                      - Quantity
                                  factor:
                                    type: integer
                                    description: Multiplies the request.
                                    minimum: -2147483648
                                    maximum: 2147483647
                                  quantity:
                                    description: Is added to the request.
                                    x-kubernetes-int-or-string: true
                                  durationSeconds:
                                    type: integer
                                    description: How long the boost lasts once the pod is ready.
                                    minimum: -2147483648
                                    maximum: 2147483647
                recommenders:
                  type: array
                  description: The recommender that fills the status; one at most.
                  items:
                    type: object
                    required:
                      - name
                    properties:
                      name:
                        type: string
                        description: The recommender's name.
                startupBoost:
                  type: object
                  description: Stored if the CPUStartupBoost gate is on. wakeline does not act on it.
                  properties:
                    cpu:
                      type: object
                      description: Extra CPU while a container starts.
                      properties:
                        type:
                          type: string
                          description: Which of factor and quantity applies.
                          enum:
                            - Factor
                            - Quantity
                        factor:
                          type: integer
                          description: Multiplies the request.
                          minimum: -2147483648
                          maximum: 2147483647
                        quantity:
                          description: Is added to the request.
                          x-kubernetes-int-or-string: true
                        durationSeconds:
                          type: integer
                          description: How long the boost lasts once the pod is ready.
                          minimum: -2147483648
                          maximum: 2147483647
            status:
              description: What was last observed.
              type: object
              properties:
                observedGeneration:
                  type: integer
                  description: The generation that the recommender has seen.
                recommendation:
                  type: object
                  description: The resources that the recommender advises.
                  properties:
                    containerRecommendations:
                      type: array
                      description: One for each container.
                      items:
                        type: object
                        required:
                          - target
                        properties:
                          containerName:
                            type: string
                            description: The container's name.
                          target:
                            type: object
                            description: The requests to set.
                            additionalProperties:
                              x-kubernetes-int-or-string: true
                          lowerBound:
                            type: object
                            description: A running pod with lower requests is updated.
                            additionalProperties:
                              x-kubernetes-int-or-string: true
                          upperBound:
                            type: object
                            description: A running pod with higher requests is updated.
                            additionalProperties:
                              x-kubernetes-int-or-string: true
                          uncappedTarget:
                            type: object
                            description: The target before the policy's bounds. For information only.
                            additionalProperties:
                              x-kubernetes-int-or-string: true
                conditions:
                  type: array
                  description: The recommender's state.
                  items:
                    type: object
                    required:
                      - type
                      - status
                    properties:
                      type:
                        type: string
                        description: The aspect that this condition reports.
                      status:
                        type: string
                        description: True, False or Unknown.
                      reason:
                        type: string
                        description: Why, in one word for programs.
                      message:
                        type: string
                        description: Why, for people.
                      lastTransitionTime:
                        type: string
                        description: When the status last changed.
                      observedGeneration:
                        type: integer
                        description: The generation that this condition describes.
