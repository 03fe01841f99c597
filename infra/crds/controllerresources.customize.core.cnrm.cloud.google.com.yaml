# Generated from the modules' declarations by `npm run generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: controllerresources.customize.core.cnrm.cloud.google.com
spec:
  group: customize.core.cnrm.cloud.google.com
  scope: Cluster
  names:
    kind: ControllerResource
    plural: controllerresources
    singular: controllerresource
  conversion:
    strategy: None
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Healthy
          type: boolean
          jsonPath: .status.healthy
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: Changes the resources of the Config Connector workload that has this object's name.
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
              properties:
                containers:
                  type: array
                  description: The containers to change.
                  items:
                    type: object
                    required:
                      - name
                      - resources
                    properties:
                      name:
                        type: string
                        enum:
                          - manager
                          - webhook
                          - deletiondefender
                          - prom-to-sd
                          - recorder
                          - unmanageddetector
                        description: The container.
                      resources:
                        type: object
                        description: The values to change. The package's other values are kept.
                        properties:
                          limits:
                            type: object
                            description: The limits for cpu and memory. Others are ignored.
                            additionalProperties:
                              x-kubernetes-int-or-string: true
                          requests:
                            type: object
                            description: The requests for cpu and memory. Others are ignored.
                            additionalProperties:
                              x-kubernetes-int-or-string: true
                replicas:
                  type: integer
                  description: "For cnrm-webhook-manager only: its autoscaler's minimum."
            status:
              description: What was last observed.
              type: object
              properties:
                healthy:
                  type: boolean
                  description: Whether the last reconcile succeeded.
                errors:
                  type: array
                  description: Why it did not.
                  items:
                    type: string
                phase:
                  type: string
                  description: Set only while something is paused.
