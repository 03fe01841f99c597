# Generated from the modules' declarations by `npm run generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: reloads.wakeline.dev
spec:
  group: wakeline.dev
  scope: Namespaced
  names:
    kind: Reload
    plural: reloads
    singular: reload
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
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Restarted
          type: date
          jsonPath: .status.lastRestart.time
        - name: For
          type: string
          jsonPath: .status.lastRestart.causes
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: What one workload's pods have of their configuration. wakeline makes one for each workload that asks for reloads.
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
                - workload
              properties:
                workload:
                  type: object
                  required:
                    - kind
                    - name
                  description: The workload, in this namespace.
                  properties:
                    kind:
                      type: string
                      enum:
                        - Deployment
                        - StatefulSet
                        - DaemonSet
                        - CloneSet
                      description: The workload's kind.
                    name:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      description: The workload's name.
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
                keyId:
                  type: string
                  description: Identifies the key of the fingerprints.
                template:
                  type: string
                  description: A digest of the pod template as it was last seen.
                inputs:
                  type: array
                  description: The ConfigMaps and Secrets that are followed.
                  items:
                    type: object
                    required:
                      - kind
                      - name
                    properties:
                      kind:
                        type: string
                        enum:
                          - ConfigMap
                          - Secret
                        description: The object's kind.
                      name:
                        type: string
                        description: The object's name.
                      fingerprint:
                        type: string
                        description: A keyed hash of its content. Absent if it has never been seen.
                      others:
                        type: string
                        description: The same of the keys for which no other module restarts the workload.
                      keys:
                        type: integer
                        description: How many keys it has.
                      keyNames:
                        type: string
                        description: A keyed hash of their names.
                searched:
                  type: array
                  description: The kinds whose objects are matched against a pattern.
                  items:
                    type: string
                    enum:
                      - ConfigMap
                      - Secret
                heldBy:
                  type: string
                  description: The window that the restart waits for.
                owed:
                  type: object
                  description: The changes that some pods do not have yet.
                  required:
                    - inputs
                    - since
                    - changedAt
                    - firstWrittenAt
                    - writtenAt
                    - template
                  properties:
                    inputs:
                      type: array
                      description: The objects that changed.
                      items:
                        type: object
                        required:
                          - kind
                          - name
                        properties:
                          kind:
                            type: string
                            enum:
                              - ConfigMap
                              - Secret
                            description: The object's kind.
                          name:
                            type: string
                            description: The object's name.
                          was:
                            type: string
                            description: Its fingerprint before the first change.
                    since:
                      type: string
                      description: When the first of these changes was seen.
                    changedAt:
                      type: string
                      description: When the last of them was seen.
                    firstWrittenAt:
                      type: string
                      description: When the first was written, by the API server's clock.
                    writtenAt:
                      type: string
                      description: When the last was written. Pods that are older lack it.
                    version:
                      type: string
                      description: The resourceVersion with which the last was seen.
                    template:
                      type: string
                      description: A digest of the pod template from before the last change.
                lastRestart:
                  type: object
                  description: The latest restart.
                  required:
                    - name
                    - time
                    - causes
                  properties:
                    name:
                      type: string
                      description: The Restart's name.
                    time:
                      type: string
                      description: When it was made.
                    causes:
                      type: string
                      description: The objects that had changed.
