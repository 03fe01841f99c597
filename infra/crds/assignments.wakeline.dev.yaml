# Generated from the modules' declarations by `npm run generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: assignments.wakeline.dev
spec:
  group: wakeline.dev
  scope: Namespaced
  names:
    kind: Assignment
    plural: assignments
    singular: assignment
  conversion:
    strategy: None
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Kind
          type: string
          jsonPath: .spec.for.kind
        - name: For
          type: string
          jsonPath: .spec.for.name
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: What the hub asks of a cluster that dials out. Only wakeline writes it.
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
                - id
                - attempt
                - for
                - task
                - bundles
              properties:
                id:
                  type: string
                  description: A digest of the rest of the spec.
                attempt:
                  type: string
                  description: Stays the same for as long as an answer says something about this work.
                refresh:
                  type: string
                  description: A new value has the Stacks that failed try again.
                recheck:
                  type: string
                  description: A new value asks for a fresh answer, as at the end of a soak.
                for:
                  type: object
                  required:
                    - kind
                    - name
                  description: The object on the hub that asks.
                  properties:
                    kind:
                      type: string
                      enum:
                        - FleetRollout
                        - FleetRestart
                      description: Its kind.
                    name:
                      type: string
                      description: Its name.
                task:
                  type: string
                  description: What the cluster is to do, as JSON.
                bundles:
                  type: array
                  description: The bundles that the task needs.
                  items:
                    type: object
                    required:
                      - digest
                      - parts
                    properties:
                      digest:
                        type: string
                        pattern: ^[0-9a-f]{20}$
                        description: Identifies the bundle.
                      parts:
                        type: integer
                        description: How many Secrets hold it.
                        minimum: 1
                        maximum: 64
                      bases:
                        type: array
                        description: The earlier bundles that hold its unchanged files, oldest first.
                        maxItems: 4
                        items:
                          type: object
                          required:
                            - digest
                            - parts
                          properties:
                            digest:
                              type: string
                              pattern: ^[0-9a-f]{20}$
                              description: Identifies the bundle.
                            parts:
                              type: integer
                              description: How many Secrets hold it.
                              minimum: 1
                              maximum: 64
                latest:
                  type: object
                  description: The rollout's latest revision. It shows whether the hub has gone back in time.
                  required:
                    - revision
                    - time
                    - turn
                  properties:
                    revision:
                      type: string
                      description: Its name.
                    time:
                      type: string
                      description: When it was made.
                    turn:
                      type: integer
                      description: It rises when the revision is given up, and with each undo.
                isWithdrawn:
                  type: boolean
                  description: "In the member: the mailbox no longer has it."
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
                answer:
                  type: string
                  description: How the cluster stands with the task, as JSON.
                  maxLength: 65536
                holds:
                  type: array
                  description: "On the hub: the bundles that the member has."
                  maxItems: 10000
                  items:
                    type: string
                    maxLength: 20
                memory:
                  type: object
                  description: "In the member: the revision that it has begun, and the recheck at which it was last found ready."
                  required:
                    - revision
                  properties:
                    revision:
                      type: string
                      description: The revision.
                    arrivedAt:
                      type: string
                      description: The recheck.
