# Generated from the modules' declarations by `npm run generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: configconnectorcontexts.core.cnrm.cloud.google.com
spec:
  group: core.cnrm.cloud.google.com
  scope: Namespaced
  names:
    kind: ConfigConnectorContext
    plural: configconnectorcontexts
    singular: configconnectorcontext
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
          description: Runs a Config Connector manager for this namespace.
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
                - googleServiceAccount
              properties:
                googleServiceAccount:
                  type: string
                  description: The account that this namespace's manager uses by Workload Identity.
                requestProjectPolicy:
                  type: string
                  description: The project that requests are billed to. Default SERVICE_ACCOUNT_PROJECT.
                  enum:
                    - SERVICE_ACCOUNT_PROJECT
                    - RESOURCE_PROJECT
                    - BILLING_PROJECT
                billingProject:
                  type: string
                  description: The project, if the policy is BILLING_PROJECT.
                actuationMode:
                  type: string
                  description: Whether Config Connector acts on Google Cloud. Default Reconciling.
                  enum:
                    - Reconciling
                    - Paused
                stateIntoSpec:
                  type: string
                  description: Whether Config Connector copies values from Google Cloud into resources' specs.
                  enum:
                    - Absent
                    - Merge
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
