# Generated from the modules' declarations by `npm run generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: controllerreconcilers.customize.core.cnrm.cloud.google.com
spec:
  group: customize.core.cnrm.cloud.google.com
  scope: Cluster
  names:
    kind: ControllerReconciler
    plural: controllerreconcilers
    singular: controllerreconciler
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
          description: Tunes the Config Connector manager of cluster mode.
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
                rateLimit:
                  type: object
                  description: The limit on the manager's requests to the API server.
                  properties:
                    qps:
                      type: integer
                      description: Requests per second. The manager's own default is 20.
                    burst:
                      type: integer
                      description: Requests at once. The manager's own default is 30.
                pprof:
                  type: object
                  description: Go's profiling endpoint in the manager.
                  properties:
                    support:
                      type: string
                      description: Whether the manager serves profiles. Default none.
                      enum:
                        - none
                        - all
                    port:
                      type: integer
                      description: The port to serve them on. The manager's own default is 6060.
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
