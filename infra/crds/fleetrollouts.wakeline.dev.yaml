# Generated from the modules' declarations by `npm run generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fleetrollouts.wakeline.dev
spec:
  group: wakeline.dev
  scope: Namespaced
  names:
    kind: FleetRollout
    plural: fleetrollouts
    singular: fleetrollout
    categories:
      - wakeline
  conversion:
    strategy: None
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Revision
          type: string
          jsonPath: .status.revision
        - name: Wave
          type: integer
          jsonPath: .status.wave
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
          description: Rolls objects across the fleet's clusters in waves.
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
                - sources
              properties:
                clusterSelector:
                  type: object
                  description: "The clusters, by their labels in the fleet file. Default: all."
                  properties:
                    matchLabels:
                      type: object
                      description: Labels that must all be present with these values.
                      additionalProperties:
                        type: string
                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                    matchExpressions:
                      type: array
                      description: Requirements that must all hold.
                      maxItems: 256
                      items:
                        type: object
                        required:
                          - key
                          - operator
                        properties:
                          key:
                            type: string
                            maxLength: 317
                            pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                            description: The label's key.
                          operator:
                            type: string
                            enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                            description: How the label relates to the values.
                          values:
                            type: array
                            description: The values, for In and NotIn.
                            maxItems: 256
                            items:
                              type: string
                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                sources:
                  type: array
                  minItems: 1
                  maxItems: 256
                  description: Where the objects come from, in order.
                  items:
                    type: object
                    properties:
                      configMap:
                        type: object
                        description: ConfigMaps of this namespace. Every key is multi-document YAML, perhaps gzipped.
                        properties:
                          name:
                            type: string
                            description: The name of one ConfigMap.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          selector:
                            type: object
                            description: Every ConfigMap with these labels, in order of name.
                            properties:
                              matchLabels:
                                type: object
                                description: Labels that must all be present with these values.
                                additionalProperties:
                                  type: string
                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                              matchExpressions:
                                type: array
                                description: Requirements that must all hold.
                                maxItems: 256
                                items:
                                  type: object
                                  required:
                                    - key
                                    - operator
                                  properties:
                                    key:
                                      type: string
                                      maxLength: 317
                                      pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                      description: The label's key.
                                    operator:
                                      type: string
                                      enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                      description: How the label relates to the values.
                                    values:
                                      type: array
                                      description: The values, for In and NotIn.
                                      maxItems: 256
                                      items:
                                        type: string
                                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      secret:
                        type: object
                        description: Secrets of this namespace. Every key is multi-document YAML, perhaps gzipped.
                        properties:
                          name:
                            type: string
                            description: The name of one Secret.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          selector:
                            type: object
                            description: Every Secret with these labels, in order of name.
                            properties:
                              matchLabels:
                                type: object
                                description: Labels that must all be present with these values.
                                additionalProperties:
                                  type: string
                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                              matchExpressions:
                                type: array
                                description: Requirements that must all hold.
                                maxItems: 256
                                items:
                                  type: object
                                  required:
                                    - key
                                    - operator
                                  properties:
                                    key:
                                      type: string
                                      maxLength: 317
                                      pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                      description: The label's key.
                                    operator:
                                      type: string
                                      enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                      description: How the label relates to the values.
                                    values:
                                      type: array
                                      description: The values, for In and NotIn.
                                      maxItems: 256
                                      items:
                                        type: string
                                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      objects:
                        type: array
                        description: Objects written in place.
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                waves:
                  type: array
                  description: "The waves, in order. Default: one, of every cluster."
                  minItems: 1
                  maxItems: 100
                  items:
                    type: object
                    properties:
                      clusterSelector:
                        type: object
                        description: Limits the wave to clusters with these labels.
                        properties:
                          matchLabels:
                            type: object
                            description: Labels that must all be present with these values.
                            additionalProperties:
                              type: string
                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          matchExpressions:
                            type: array
                            description: Requirements that must all hold.
                            maxItems: 256
                            items:
                              type: object
                              required:
                                - key
                                - operator
                              properties:
                                key:
                                  type: string
                                  maxLength: 317
                                  pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                  description: The label's key.
                                operator:
                                  type: string
                                  enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                  description: How the label relates to the values.
                                values:
                                  type: array
                                  description: The values, for In and NotIn.
                                  maxItems: 256
                                  items:
                                    type: string
                                    pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      count:
                        description: "How many clusters are done after this wave, such as 3 or \"50%\". Default: all that it selects."
                        x-kubernetes-int-or-string: true
                      maxConcurrent:
                        type: integer
                        description: How many of its clusters may be updating at once.
                        minimum: 1
                        maximum: 2147483647
                      soak:
                        type: string
                        description: How long to wait once its clusters are ready, before checking them again.
                      approval:
                        type: boolean
                        description: The wave begins only when it is approved.
                timeout:
                  type: string
                  description: How long a cluster has to become ready. Default 15m.
                failureThreshold:
                  type: integer
                  description: Failed or unreachable clusters tolerated. Default 0.
                  minimum: 0
                  maximum: 2147483647
                onFailure:
                  type: string
                  description: Whether to stop, or to return to the last revision that completed. Default Halt.
                  enum:
                    - Halt
                    - Rollback
            status:
              description: What was last observed.
              type: object
              properties:
                observedGeneration:
                  type: integer
                  description: The generation that this status describes.
                conditions:
                  type: array
                  description: Ready, and the other aspects of the object's state.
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
                phase:
                  type: string
                  description: The state of the whole rollout.
                  enum:
                    - Progressing
                    - Soaking
                    - AwaitingApproval
                    - Complete
                    - Halted
                    - RollingBack
                    - RolledBack
                revision:
                  type: string
                  description: Names the present spec and sources.
                completedRevision:
                  type: string
                  description: The last revision that passed every wave.
                wave:
                  type: integer
                  description: The present wave, counted from 1.
                soakUntil:
                  type: string
                  description: When the present wave's soak ends.
                abandoned:
                  type: string
                  description: Why the revision was given up, if it was.
                clusters:
                  type: array
                  description: Each cluster, in order of name.
                  items:
                    type: object
                    required:
                      - name
                      - state
                    properties:
                      name:
                        type: string
                        description: The cluster.
                      wave:
                        type: integer
                        description: Its wave, counted from 1.
                      state:
                        type: string
                        enum:
                          - Pending
                          - Updating
                          - Ready
                          - Failed
                          - Unreachable
                          - Paused
                          - Left
                        description: "How it stands with the revision that is being rolled out. Left: it is no longer part of the rollout."
                      revision:
                        type: string
                        description: The last revision that was begun there.
                      confirmedRevision:
                        type: string
                        description: The last revision with which it was ready.
                      since:
                        type: string
                        description: When it entered this state.
                      retryAt:
                        type: string
                        description: "While it is unreachable: when it is tried again."
                      message:
                        type: string
                        description: What it waits for, or why it failed.
                      leftBehind:
                        type: array
                        description: Objects of earlier revisions that are still there.
                        items:
                          type: string
                kinds:
                  type: array
                  description: The kinds that any revision has held, to find what is left behind.
                  items:
                    type: string
                warnings:
                  type: array
                  description: Selected clusters that are left out, and waves that are empty.
                  items:
                    type: string
