# Generated from the modules' declarations by `npm run generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fleetrestarts.wakeline.dev
spec:
  group: wakeline.dev
  scope: Namespaced
  names:
    kind: FleetRestart
    plural: fleetrestarts
    singular: fleetrestart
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
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: One Restart in each of several clusters, in waves.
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
                - clusterSelector
                - restart
              properties:
                namespace:
                  type: string
                  description: The namespace of each cluster's Restart, unless that spans namespaces.
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                waves:
                  type: array
                  description: "The waves, in order. Default: one cluster first, and then the rest."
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
                        description: "How many of the clusters that it selects are done after this wave, such as 3 or \"50%\". Default: all."
                        x-kubernetes-int-or-string: true
                      maxConcurrent:
                        type: integer
                        description: How many of its clusters may be updating at once.
                        minimum: 1
                        maximum: 2147483647
                      soak:
                        type: string
                        description: How long to wait once its clusters are ready, before checking them again.
                      gates:
                        type: array
                        description: Gates that must pass in each of its clusters, once that is ready.
                        maxItems: 10
                        items:
                          type: string
                          pattern: ^([a-z0-9-]{1,63}\/)?[a-z0-9][a-z0-9.-]{0,252}$
                clusterSelector:
                  type: object
                  description: The clusters, by their labels in the fleet file.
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
                restart:
                  type: object
                  description: The Restart that each cluster gets.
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
                    allNamespaces:
                      type: boolean
                      description: Act in every namespace. Only for objects in wakeline-system.
                    failureThreshold:
                      type: integer
                      description: "How many workloads the restart may break before the whole run ends. Default: no limit."
                      minimum: 1
                      maximum: 2147483647
                    maxConcurrent:
                      type: integer
                      description: How many workloads may roll at once. Default 1.
                      minimum: 1
                      maximum: 2147483647
                    timeout:
                      type: string
                      description: How long each workload is waited for, and how long it has to come back. Default 10m.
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
                            description: An IANA time zone, or Local for the cluster's own. Default UTC.
                    ttlAfterFinished:
                      type: string
                      description: Deletes the Restart this long after it has finished.
                startTimes:
                  type: object
                  description: By cluster, the time before which it does not begin.
                  additionalProperties:
                    type: string
                startingDeadline:
                  type: string
                  description: How long a cluster that is paused, frozen or out of reach is waited for. Default 1h.
                waitsOutFreezes:
                  type: boolean
                  description: A cluster in a Deny window is restarted after it, and not skipped.
                ttlAfterFinished:
                  type: string
                  description: Deletes the FleetRestart this long after its end.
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
                  description: The state of the whole run.
                  enum:
                    - Running
                    - Succeeded
                    - Failed
                soakUntil:
                  type: string
                  description: When the present wave's soak ends.
                completionTime:
                  type: string
                  description: When the run ended.
                clusters:
                  type: array
                  description: Each cluster that takes part, in order of name.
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
                          - Refused
                          - Paused
                          - Left
                          - Drifted
                          - Degraded
                          - Measuring
                        description: "How it stands with the revision that is being rolled out. Left: it is no longer part of the rollout."
                      revision:
                        type: string
                        description: The revision that it was last seen to run.
                      wantedRevision:
                        type: string
                        description: The revision that it should run.
                      isReturning:
                        type: boolean
                        description: It is on its way back from a revision that was given up.
                      hasTimedOut:
                        type: boolean
                        description: It has failed by not being ready in time.
                      readySince:
                        type: string
                        description: "In the present wave: since when it has been ready without a break."
                      confirmedRevision:
                        type: string
                        description: The last revision with which it was ready.
                      since:
                        type: string
                        description: When it entered this state.
                      graceUntil:
                        type: string
                        description: It is Degraded by work under way, which is no failure before this time.
                      isHeld:
                        type: boolean
                        description: Its turn has come, and a window holds it, as the message says.
                      retryAt:
                        type: string
                        description: When it is checked again, even if it reports no change.
                      message:
                        type: string
                        description: What it waits for, or why it failed.
                      driftedStacks:
                        type: array
                        description: "While it is Drifted: the Stacks that are, as namespace/name."
                        items:
                          type: string
                      gates:
                        type: array
                        description: The measurements of each Gate.
                        items:
                          type: object
                          required:
                            - name
                            - of
                            - state
                            - passed
                            - failed
                            - count
                            - failureLimit
                          properties:
                            name:
                              type: string
                              description: The Gate.
                            of:
                              type: string
                              description: A digest of the revision and the Gate's spec. The measurements count for no other.
                            state:
                              type: string
                              enum:
                                - Measuring
                                - Passed
                                - Failed
                              description: Passed and Failed are final.
                            passed:
                              type: integer
                              description: The measurements that passed.
                            failed:
                              type: integer
                              description: The measurements that failed.
                            count:
                              type: integer
                              description: How many must pass.
                            failureLimit:
                              type: integer
                              description: How many may fail.
                            measuredAt:
                              type: string
                              description: The time slot of the last measurement.
                            nextAt:
                              type: string
                              description: The next time slot. There is none while the pods are not ready.
                            heldSince:
                              type: string
                              description: Since when every measurement has had no data or an error.
                            checks:
                              type: array
                              description: The last measurement.
                              items:
                                type: object
                                required:
                                  - name
                                  - result
                                properties:
                                  name:
                                    type: string
                                    description: The check.
                                  result:
                                    type: string
                                    enum:
                                      - Passed
                                      - Failed
                                      - NoData
                                      - Error
                                    description: What it found. NoData and Error never pass.
                                  value:
                                    type: string
                                    description: Of the series that is furthest out of bounds, or nearest to one.
                                  min:
                                    type: number
                                    description: The lowest value that passes.
                                  max:
                                    type: number
                                    description: The highest value that passes.
                                  message:
                                    type: string
                                    description: That series' labels, or what went wrong.
                            message:
                              type: string
                              description: Why the Gate cannot be read.
                      leftBehind:
                        type: array
                        description: Objects of earlier revisions that are still there.
                        items:
                          type: string
                outcomes:
                  type: array
                  description: The clusters in which not everything was restarted.
                  items:
                    type: object
                    required:
                      - name
                      - result
                      - message
                    properties:
                      name:
                        type: string
                        description: The cluster.
                      result:
                        type: string
                        enum:
                          - Skipped
                          - Missed
                          - Incomplete
                          - Failed
                          - Cancelled
                        description: "Skipped: a window forbade it. Incomplete: some workloads were left out, or were broken before."
                      message:
                        type: string
                        description: Why.
