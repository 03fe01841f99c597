# Generated from the modules' declarations by `npm run generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: stacks.wakeline.dev
spec:
  group: wakeline.dev
  scope: Namespaced
  names:
    kind: Stack
    plural: stacks
    singular: stack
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
          description: Manifests with variables and overrides, kept in force.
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
                      source:
                        type: object
                        description: What a source of this namespace has fetched from a registry or from Git.
                        required:
                          - name
                        properties:
                          name:
                            type: string
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            description: Its name.
                      objects:
                        type: array
                        description: Objects written in place.
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      bundle:
                        type: object
                        description: "Set by a rollout: the files that it has stored here."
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
                      root:
                        type: string
                        description: "Set by a rollout: the folder of the bundle where paths begin."
                        maxLength: 1024
                      helm:
                        type: object
                        description: The source holds a chart, which is rendered for each cluster.
                        properties:
                          path:
                            type: string
                            description: The chart's folder, from the Source's path.
                            maxLength: 1024
                          releaseName:
                            type: string
                            description: "The release's name. Default: the Stack's."
                            maxLength: 53
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          valuesFiles:
                            type: array
                            description: Files of the Source, in order, over the chart's own values.
                            maxItems: 32
                            items:
                              type: string
                              maxLength: 1024
                          valuesFrom:
                            type: array
                            description: ConfigMaps and Secrets, in order, over the files.
                            maxItems: 32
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
                                  description: Its kind.
                                name:
                                  type: string
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  description: Its name, in the Stack's namespace or among the objects of the entries before.
                                valuesKey:
                                  type: string
                                  description: The key to read. Default values.yaml.
                                  minLength: 1
                                  maxLength: 253
                                targetPath:
                                  type: string
                                  description: Set this one value, such as db.password, to the key's text.
                                  minLength: 1
                                  maxLength: 250
                                literal:
                                  type: boolean
                                  description: "With targetPath: the text stays text, even if it reads as a number or a list."
                                optional:
                                  type: boolean
                                  description: It is no error if the object or its key does not exist.
                          values:
                            type: object
                            description: Values, over all but those with a targetPath. A null removes a default.
                            x-kubernetes-preserve-unknown-fields: true
                          overrides:
                            type: array
                            description: More of the same for some clusters, in order. The last wins.
                            maxItems: 256
                            items:
                              type: object
                              properties:
                                clusterSelector:
                                  type: object
                                  description: The clusters where it holds, by their labels in the fleet file.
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
                                valuesFiles:
                                  type: array
                                  description: Files of the Source, in order, over the chart's own values.
                                  maxItems: 32
                                  items:
                                    type: string
                                    maxLength: 1024
                                valuesFrom:
                                  type: array
                                  description: ConfigMaps and Secrets, in order, over the files.
                                  maxItems: 32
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
                                        description: Its kind.
                                      name:
                                        type: string
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                        description: Its name, in the Stack's namespace or among the objects of the entries before.
                                      valuesKey:
                                        type: string
                                        description: The key to read. Default values.yaml.
                                        minLength: 1
                                        maxLength: 253
                                      targetPath:
                                        type: string
                                        description: Set this one value, such as db.password, to the key's text.
                                        minLength: 1
                                        maxLength: 250
                                      literal:
                                        type: boolean
                                        description: "With targetPath: the text stays text, even if it reads as a number or a list."
                                      optional:
                                        type: boolean
                                        description: It is no error if the object or its key does not exist.
                                values:
                                  type: object
                                  description: Values, over all but those with a targetPath. A null removes a default.
                                  x-kubernetes-preserve-unknown-fields: true
                          skipSchemaValidation:
                            type: boolean
                            description: Do not check the values against the chart's values.schema.json.
                      kustomize:
                        type: object
                        description: The source holds an overlay, which is built for each cluster.
                        properties:
                          path:
                            type: string
                            description: The overlay's folder, from the Source's path. Without a kustomization, all manifests in it.
                            maxLength: 1024
                          namespace:
                            type: string
                            description: Moves every object to this namespace.
                            maxLength: 253
                          namePrefix:
                            type: string
                            description: Goes before every name.
                            maxLength: 200
                          nameSuffix:
                            type: string
                            description: Goes after every name.
                            maxLength: 200
                          components:
                            type: array
                            description: Folders of components, from the overlay's.
                            maxItems: 64
                            items:
                              type: string
                              maxLength: 1024
                          images:
                            type: array
                            description: Images to replace.
                            maxItems: 256
                            items:
                              type: object
                              required:
                                - name
                              properties:
                                name:
                                  type: string
                                  minLength: 1
                                  description: The image, without its tag.
                                newName:
                                  type: string
                                  description: Its new name.
                                newTag:
                                  description: Its new tag.
                                  x-kubernetes-preserve-unknown-fields: true
                                digest:
                                  type: string
                                  description: Its new digest.
                          patches:
                            type: array
                            description: Patches, after the overlay's own.
                            maxItems: 256
                            items:
                              type: object
                              required:
                                - patch
                              properties:
                                patch:
                                  type: string
                                  minLength: 1
                                  description: A strategic merge patch or a JSON patch, as YAML.
                                target:
                                  type: object
                                  description: "The objects. Default: the one that the patch names."
                                  properties:
                                    group:
                                      type: string
                                      description: As Kustomize matches the API group.
                                      maxLength: 1024
                                    version:
                                      type: string
                                      description: As Kustomize matches the version.
                                      maxLength: 1024
                                    kind:
                                      type: string
                                      description: As Kustomize matches the kind.
                                      maxLength: 1024
                                    namespace:
                                      type: string
                                      description: As Kustomize matches the namespace.
                                      maxLength: 1024
                                    name:
                                      type: string
                                      description: As Kustomize matches the name.
                                      maxLength: 1024
                                    labelSelector:
                                      type: string
                                      description: As Kustomize matches labels.
                                      maxLength: 1024
                                    annotationSelector:
                                      type: string
                                      description: As Kustomize matches annotations.
                                      maxLength: 1024
                          overrides:
                            type: array
                            description: More of the same for some clusters, in order. The last wins.
                            maxItems: 256
                            items:
                              type: object
                              properties:
                                clusterSelector:
                                  type: object
                                  description: The clusters where it holds, by their labels in the fleet file.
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
                                path:
                                  type: string
                                  description: The overlay's folder, from the Source's path. Without a kustomization, all manifests in it.
                                  maxLength: 1024
                                namespace:
                                  type: string
                                  description: Moves every object to this namespace.
                                  maxLength: 253
                                namePrefix:
                                  type: string
                                  description: Goes before every name.
                                  maxLength: 200
                                nameSuffix:
                                  type: string
                                  description: Goes after every name.
                                  maxLength: 200
                                components:
                                  type: array
                                  description: Folders of components, from the overlay's.
                                  maxItems: 64
                                  items:
                                    type: string
                                    maxLength: 1024
                                images:
                                  type: array
                                  description: Images to replace.
                                  maxItems: 256
                                  items:
                                    type: object
                                    required:
                                      - name
                                    properties:
                                      name:
                                        type: string
                                        minLength: 1
                                        description: The image, without its tag.
                                      newName:
                                        type: string
                                        description: Its new name.
                                      newTag:
                                        description: Its new tag.
                                        x-kubernetes-preserve-unknown-fields: true
                                      digest:
                                        type: string
                                        description: Its new digest.
                                patches:
                                  type: array
                                  description: Patches, after the overlay's own.
                                  maxItems: 256
                                  items:
                                    type: object
                                    required:
                                      - patch
                                    properties:
                                      patch:
                                        type: string
                                        minLength: 1
                                        description: A strategic merge patch or a JSON patch, as YAML.
                                      target:
                                        type: object
                                        description: "The objects. Default: the one that the patch names."
                                        properties:
                                          group:
                                            type: string
                                            description: As Kustomize matches the API group.
                                            maxLength: 1024
                                          version:
                                            type: string
                                            description: As Kustomize matches the version.
                                            maxLength: 1024
                                          kind:
                                            type: string
                                            description: As Kustomize matches the kind.
                                            maxLength: 1024
                                          namespace:
                                            type: string
                                            description: As Kustomize matches the namespace.
                                            maxLength: 1024
                                          name:
                                            type: string
                                            description: As Kustomize matches the name.
                                            maxLength: 1024
                                          labelSelector:
                                            type: string
                                            description: As Kustomize matches labels.
                                            maxLength: 1024
                                          annotationSelector:
                                            type: string
                                            description: As Kustomize matches annotations.
                                            maxLength: 1024
                decryption:
                  type: object
                  description: Decrypt the files that SOPS has encrypted, with this cluster's keys.
                  properties:
                    secret:
                      type: string
                      description: A Secret in the Stack's namespace, with keys *.agekey or sops.gcp-kms.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    ignoreMac:
                      type: boolean
                      description: Accept a file whose unencrypted fields were edited without sops.
                vars:
                  type: object
                  description: Values for ${NAME?} placeholders. The cluster's vars in the fleet file win over these.
                  x-kubernetes-preserve-unknown-fields: true
                overrides:
                  type: array
                  description: Changes to the sources' objects, in order. The last wins.
                  items:
                    type: object
                    required:
                      - target
                    properties:
                      name:
                        type: string
                        description: What errors and `wakeline render --explain` call this override.
                        minLength: 1
                      clusterSelector:
                        type: object
                        description: The clusters where it holds, by their labels in the fleet file.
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
                      target:
                        type: object
                        description: The objects to change. All that is given must match.
                        properties:
                          group:
                            type: string
                            description: The API group; "" is the core group.
                          kind:
                            type: string
                            description: The kind.
                          namespace:
                            type: string
                            description: The namespace.
                          name:
                            type: string
                            description: The name.
                          selector:
                            type: object
                            description: The objects' labels.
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
                      replicas:
                        description: The number of pods; with an autoscaler, its minimum.
                        x-kubernetes-int-or-string: true
                      containers:
                        type: array
                        description: Changes to containers.
                        items:
                          type: object
                          required:
                            - name
                          properties:
                            name:
                              type: string
                              minLength: 1
                              description: The container or init container to change.
                            image:
                              type: string
                              description: Its image.
                              minLength: 1
                            resources:
                              type: object
                              description: Other values are kept. An existing GOMEMLIMIT follows the memory request.
                              properties:
                                requests:
                                  type: object
                                  description: The requests to change.
                                  additionalProperties:
                                    x-kubernetes-int-or-string: true
                                limits:
                                  type: object
                                  description: The limits to change.
                                  additionalProperties:
                                    x-kubernetes-int-or-string: true
                            env:
                              type: object
                              description: Environment variables to set, as a map of names to values.
                              x-kubernetes-preserve-unknown-fields: true
                            flags:
                              type: object
                              description: Flags to set, by name without dashes. Each replaces its earlier value.
                              x-kubernetes-preserve-unknown-fields: true
                      patch:
                        type: object
                        description: A JSON merge patch (RFC 7386). It replaces a list whole.
                        x-kubernetes-preserve-unknown-fields: true
                      jsonPatch:
                        type: array
                        description: A JSON patch (RFC 6902), for items of lists.
                        items:
                          type: object
                          required:
                            - op
                            - path
                          properties:
                            op:
                              type: string
                              enum:
                                - add
                                - remove
                                - replace
                                - move
                                - copy
                                - test
                              description: What to do.
                            path:
                              type: string
                              pattern: ^\/
                              description: Where.
                            from:
                              type: string
                              description: "For move and copy: from where."
                              pattern: ^\/
                            value:
                              description: "For add, replace and test: the value."
                              x-kubernetes-preserve-unknown-fields: true
                adopt:
                  type: boolean
                  description: Take over existing objects that belong to no Stack.
                ignore:
                  type: array
                  description: Fields that are someone else's once their object exists.
                  maxItems: 256
                  items:
                    type: object
                    required:
                      - paths
                    properties:
                      target:
                        type: object
                        description: "The objects. All that is given must match. Default: all."
                        properties:
                          group:
                            type: string
                            description: The API group; "" is the core group.
                          kind:
                            type: string
                            description: The kind.
                          namespace:
                            type: string
                            description: The namespace.
                          name:
                            type: string
                            description: The name.
                          selector:
                            type: object
                            description: The objects' labels.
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
                      paths:
                        type: array
                        minItems: 1
                        maxItems: 64
                        description: JSON pointers such as /spec/replicas. A step * stands for every item or member.
                        items:
                          type: string
                          maxLength: 1024
                          pattern: ^\/
                dependsOn:
                  type: array
                  description: "Stacks that must be ready before a change of this one is applied: each a name, or {name, namespace}."
                  maxItems: 64
                  items:
                    x-kubernetes-preserve-unknown-fields: true
                healthChecks:
                  type: array
                  description: When objects of a kind count as healthy.
                  maxItems: 64
                  items:
                    type: object
                    required:
                      - apiVersion
                      - kind
                      - current
                    properties:
                      apiVersion:
                        type: string
                        minLength: 1
                        description: The kind's group and version. Only the group must match.
                      kind:
                        type: string
                        minLength: 1
                        description: The kind.
                      inProgress:
                        type: string
                        description: "CEL, asked first: true while the object is on its way."
                        minLength: 1
                        maxLength: 4096
                      failed:
                        type: string
                        description: "CEL, asked next: true if the object has failed."
                        minLength: 1
                        maxLength: 4096
                      current:
                        type: string
                        minLength: 1
                        maxLength: 4096
                        description: "CEL, asked last: true if the object is healthy."
                targetNamespace:
                  type: string
                  description: The namespace for objects that name none. It is created if it is missing. Needs serviceAccountName.
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                serviceAccountName:
                  type: string
                  description: An account of this namespace to act as. The fleet file must list it in stackAccounts.
                  minLength: 1
                deletionPolicy:
                  type: string
                  description: What becomes of the objects when the Stack is deleted. Default Orphan.
                  enum:
                    - Orphan
                    - Delete
                copies:
                  type: object
                  description: Set by a FleetRollout, on the Stack that holds its own sources.
                  required:
                    - revision
                  properties:
                    revision:
                      type: string
                      maxLength: 64
                      description: The rollout's revision.
                    prune:
                      type: boolean
                      description: Delete what the rollout created and no longer holds.
                    rivals:
                      type: array
                      description: "If the rollout adopts: the other rollouts, whose objects it leaves."
                      items:
                        type: string
                    wasReady:
                      type: boolean
                      description: The cluster was ready with the revision before this Stack was made.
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
                inventory:
                  type: array
                  description: The Stack's objects. Only what has been listed here is ever pruned.
                  items:
                    type: object
                    required:
                      - apiVersion
                      - kind
                      - name
                    properties:
                      apiVersion:
                        type: string
                        description: The group and version.
                      kind:
                        type: string
                        description: The kind.
                      namespace:
                        type: string
                        description: The namespace.
                      name:
                        type: string
                        description: The name.
                      uid:
                        type: string
                        description: The uid. Absent until the object has been written, and where the status would not fit otherwise.
                      awaitsRollout:
                        type: boolean
                        description: It has left the Stack, and stays until no pod may need it.
                      run:
                        type: object
                        description: "For a Job or Restart: its latest run."
                        required:
                          - digest
                          - state
                        properties:
                          digest:
                            type: string
                            description: Identifies the content that was started.
                          state:
                            type: string
                            enum:
                              - Started
                              - Succeeded
                              - Failed
                            description: How far it was seen to get.
                          ttlWithheld:
                            type: boolean
                            description: The Job cannot remove itself before its end is recorded.
                departed:
                  type: array
                  description: Objects that were pruned in the last minutes, in case a slow instance creates one again.
                  items:
                    type: object
                    required:
                      - group
                      - kind
                      - name
                      - until
                    properties:
                      group:
                        type: string
                        description: The API group.
                      kind:
                        type: string
                        description: The kind.
                      namespace:
                        type: string
                        description: The namespace.
                      name:
                        type: string
                        description: The name.
                      until:
                        type: string
                        description: When it is checked for one last time.
                watched:
                  type: array
                  description: The kinds whose drift is repaired at once.
                  items:
                    type: object
                    required:
                      - apiVersion
                      - kind
                      - plural
                      - namespaced
                    properties:
                      apiVersion:
                        type: string
                        description: The group and version.
                      kind:
                        type: string
                        description: The kind.
                      plural:
                        type: string
                        description: The kind's name in the API's paths.
                      namespaced:
                        type: boolean
                        description: Whether its objects have a namespace.
                      namespaces:
                        type: array
                        description: Where they are, if not all in the Stack's namespace.
                        items:
                          type: string
                unwatched:
                  type: array
                  description: The kinds that the forwarder may not watch. Their drift is repaired at the next resync.
                  items:
                    type: string
                overflow:
                  type: string
                  description: What does not fit in inventory and departed, as gzipped JSON in base64.
                applied:
                  type: string
                  description: Identifies the content that was last applied in full, but for the values of Secrets.
                appliedSecrets:
                  type: string
                  description: Identifies the values of the Secrets in it, by a keyed digest.
                leftByHelm:
                  type: array
                  description: Objects that an adopted Helm release had, and that the Stack lacks. They are never pruned.
                  items:
                    type: object
                    required:
                      - apiVersion
                      - kind
                      - name
                    properties:
                      apiVersion:
                        type: string
                        description: The group and version.
                      kind:
                        type: string
                        description: The kind.
                      namespace:
                        type: string
                        description: The namespace.
                      name:
                        type: string
                        description: The name.
                readyRevision:
                  type: string
                  description: The present revision of its FleetRollout, once it has been ready with it.
                hasBrokenPods:
                  type: boolean
                  description: It waits for pods that crash or cannot start, and not ones that are only slow.
                leftBehind:
                  type: array
                  description: "With spec.copies: objects of earlier revisions that are still there."
                  items:
                    type: string
                checked:
                  type: object
                  description: The dry run of the change that is under way.
                  required:
                    - digest
                  properties:
                    digest:
                      type: string
                      description: Identifies the change.
                    through:
                      type: string
                      description: The last object that has been tried, while others have not.
                releases:
                  type: array
                  description: The releases that hold the Stack's workloads.
                  items:
                    type: object
                    required:
                      - namespace
                      - name
                    properties:
                      namespace:
                        type: string
                        description: The namespace.
                      name:
                        type: string
                        description: The name.
                reloads:
                  type: array
                  description: The namespaces in which it waits for reloads that its revision causes.
                  items:
                    type: string
                heldBy:
                  type: string
                  description: The window that those wait for. The rollout's timeout does not run meanwhile.
                missingGroups:
                  type: array
                  description: The API groups whose CRDs the Stack waits for.
                  items:
                    type: string
                warnings:
                  type: array
                  description: What was skipped or could not be known.
                  items:
                    type: string
