# Generated from the modules' declarations by `npm run generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: brokercells.internal.events.cloud.google.com
spec:
  group: internal.events.cloud.google.com
  scope: Namespaced
  names:
    kind: BrokerCell
    plural: brokercells
    singular: brokercell
    categories:
      - knative-internal
  conversion:
    strategy: None
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: "The data plane that Knative Brokers share: ingress, fanout and retry."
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
              properties:
                components:
                  type: object
                  description: Resources and scaling of the three Deployments.
                  properties:
                    ingress:
                      type: object
                      description: Receives events.
                      properties:
                        resources:
                          type: object
                          description: The container's resources.
                          properties:
                            requests:
                              type: object
                              description: The container's requests.
                              properties:
                                cpu:
                                  type: string
                                  description: The CPU request. An empty string means none.
                                memory:
                                  type: string
                                  description: The memory request. An empty string means none.
                            limits:
                              type: object
                              description: The container's limits.
                              properties:
                                cpu:
                                  type: string
                                  description: The CPU limit. An empty string means none.
                                memory:
                                  type: string
                                  description: The memory limit. An empty string means none.
                        avgMemoryUsage:
                          type: string
                          description: The autoscaler's target for memory per pod. An empty string means none.
                        avgCPUUtilization:
                          type: integer
                          description: The autoscaler's target for CPU, in percent of the request. Default 95.
                          minimum: -2147483648
                          maximum: 2147483647
                        minReplicas:
                          type: integer
                          description: The autoscaler's lower bound. Default 1.
                          minimum: -2147483648
                          maximum: 2147483647
                        maxReplicas:
                          type: integer
                          description: The autoscaler's upper bound. Default 10.
                          minimum: -2147483648
                          maximum: 2147483647
                    fanout:
                      type: object
                      description: Delivers events to Triggers.
                      properties:
                        resources:
                          type: object
                          description: The container's resources.
                          properties:
                            requests:
                              type: object
                              description: The container's requests.
                              properties:
                                cpu:
                                  type: string
                                  description: The CPU request. An empty string means none.
                                memory:
                                  type: string
                                  description: The memory request. An empty string means none.
                            limits:
                              type: object
                              description: The container's limits.
                              properties:
                                cpu:
                                  type: string
                                  description: The CPU limit. An empty string means none.
                                memory:
                                  type: string
                                  description: The memory limit. An empty string means none.
                        avgMemoryUsage:
                          type: string
                          description: The autoscaler's target for memory per pod. An empty string means none.
                        avgCPUUtilization:
                          type: integer
                          description: The autoscaler's target for CPU, in percent of the request. Default 95.
                          minimum: -2147483648
                          maximum: 2147483647
                        minReplicas:
                          type: integer
                          description: The autoscaler's lower bound. Default 1.
                          minimum: -2147483648
                          maximum: 2147483647
                        maxReplicas:
                          type: integer
                          description: The autoscaler's upper bound. Default 10.
                          minimum: -2147483648
                          maximum: 2147483647
                    retry:
                      type: object
                      description: Redelivers events whose delivery failed.
                      properties:
                        resources:
                          type: object
                          description: The container's resources.
                          properties:
                            requests:
                              type: object
                              description: The container's requests.
                              properties:
                                cpu:
                                  type: string
                                  description: The CPU request. An empty string means none.
                                memory:
                                  type: string
                                  description: The memory request. An empty string means none.
                            limits:
                              type: object
                              description: The container's limits.
                              properties:
                                cpu:
                                  type: string
                                  description: The CPU limit. An empty string means none.
                                memory:
                                  type: string
                                  description: The memory limit. An empty string means none.
                        avgMemoryUsage:
                          type: string
                          description: The autoscaler's target for memory per pod. An empty string means none.
                        avgCPUUtilization:
                          type: integer
                          description: The autoscaler's target for CPU, in percent of the request. Default 95.
                          minimum: -2147483648
                          maximum: 2147483647
                        minReplicas:
                          type: integer
                          description: The autoscaler's lower bound. Default 1.
                          minimum: -2147483648
                          maximum: 2147483647
                        maxReplicas:
                          type: integer
                          description: The autoscaler's upper bound. Default 10.
                          minimum: -2147483648
                          maximum: 2147483647
            status:
              description: What was last observed.
              type: object
              properties:
                observedGeneration:
                  type: integer
                  description: The generation that this status describes.
                conditions:
                  type: array
                  description: Ready, and one condition for each part.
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
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        description: Whether it holds.
                      reason:
                        type: string
                        description: Why, in one word for programs.
                      message:
                        type: string
                        description: Why, for people.
                      lastTransitionTime:
                        type: string
                        description: When the status last changed.
                      severity:
                        type: string
                        description: How much the condition matters.
                ingressTemplate:
                  type: string
                  description: The URI template of the Brokers' addresses.
