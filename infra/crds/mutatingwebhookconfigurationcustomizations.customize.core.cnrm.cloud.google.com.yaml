# Generated from the modules' declarations by `npm run generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: mutatingwebhookconfigurationcustomizations.customize.core.cnrm.cloud.google.com
spec:
  group: customize.core.cnrm.cloud.google.com
  scope: Cluster
  names:
    kind: MutatingWebhookConfigurationCustomization
    plural: mutatingwebhookconfigurationcustomizations
    singular: mutatingwebhookconfigurationcustomization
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
          description: Sets timeouts in the Config Connector webhook configuration that has this object's name.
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
                - webhooks
              properties:
                webhooks:
                  type: array
                  description: The webhooks to change.
                  items:
                    type: object
                    required:
                      - name
                    properties:
                      name:
                        type: string
                        enum:
                          - abandon-on-uninstall
                          - deny-immutable-field-updates
                          - deny-unknown-fields
                          - iam-validation
                          - resource-validation
                          - container-annotation-handler
                          - generic-defaulter
                          - iam-defaulter
                          - management-conflict-annotation-defaulter
                        description: The webhook's name, without its domain.
                      timeoutSeconds:
                        type: integer
                        description: Its timeout. Default 10.
                        minimum: 1
                        maximum: 30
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
