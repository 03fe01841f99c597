# Generated from the modules' declarations by `npm run generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: configconnectors.core.cnrm.cloud.google.com
spec:
  group: core.cnrm.cloud.google.com
  scope: Cluster
  names:
    kind: ConfigConnector
    plural: configconnectors
    singular: configconnector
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
          description: Installs Config Connector in this cluster.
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
                mode:
                  type: string
                  description: One manager for the cluster, or one for each namespace with a context. Default namespaced.
                  enum:
                    - cluster
                    - namespaced
                googleServiceAccount:
                  type: string
                  description: "Cluster mode: the account to use by Workload Identity."
                credentialSecretName:
                  type: string
                  description: "Cluster mode: a Secret in cnrm-system that holds a key."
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
