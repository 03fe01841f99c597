# Generated from the modules' declarations by `npm run generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: restartschedules.wakeline.dev
spec:
  group: wakeline.dev
  scope: Namespaced
  names:
    kind: RestartSchedule
    plural: restartschedules
    singular: restartschedule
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
        - name: Schedule
          type: string
          jsonPath: .spec.schedule
        - name: Next
          type: string
          jsonPath: .status.nextScheduleTime
        - name: Last
          type: date
          jsonPath: .status.lastScheduleTime
        - name: Result
          type: string
          jsonPath: .status.lastResult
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
          description: Makes Restarts on a schedule.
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
                - schedule
                - restart
              properties:
                schedule:
                  type: string
                  description: When to run, as in a CronJob.
                timeZone:
                  type: string
                  description: An IANA time zone. Default UTC.
                startingDeadline:
                  type: string
                  description: A run missed by more than this is skipped. Default 1h.
                suspend:
                  type: boolean
                  description: Starts no runs while true. Runs due meanwhile are not made up for.
                historyLimit:
                  type: integer
                  description: How many finished Restarts to keep. Default 3.
                  minimum: 0
                  maximum: 2147483647
                restart:
                  type: object
                  description: The spec of each run.
                  properties:
                    selector:
                      type: object
                      description: Picks workloads by their own labels or their pod template's.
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
                    workloads:
                      type: array
                      description: Picks workloads by name, in this order.
                      minItems: 1
                      maxItems: 1000
                      items:
                        type: object
                        required:
                          - kind
                          - name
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
                    namespaceSelector:
                      type: object
                      description: The namespaces to act in. Only for objects in wakeline-system.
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
                    maxConcurrent:
                      type: integer
                      description: How many workloads may roll at once. Default 1.
                      minimum: 1
                      maximum: 2147483647
                    timeout:
                      type: string
                      description: How long each workload has to come back. Default 10m.
                    windows:
                      type: array
                      description: A workload begins only while one of these is open.
                      minItems: 1
                      maxItems: 32
                      items:
                        type: object
                        required:
                          - start
                          - duration
                        properties:
                          start:
                            type: string
                            description: When the window opens, as a cron expression.
                          duration:
                            type: string
                            description: How long it stays open.
                          timeZone:
                            type: string
                            description: An IANA time zone. Default UTC.
                    ttlAfterFinished:
                      type: string
                      description: Deletes the Restart this long after it has finished.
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
                nextScheduleTime:
                  type: string
                  description: When the next run is due.
                lastScheduleTime:
                  type: string
                  description: When the last run that was started was due.
                lastMissedTime:
                  type: string
                  description: When the last run that was skipped was due.
                lastRestart:
                  type: string
                  description: The name of the last run.
                lastResult:
                  type: string
                  description: The phase of the last run.
