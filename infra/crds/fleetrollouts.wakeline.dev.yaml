# Generated from the modules' declarations by `npm run generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fleetrollouts.wakeline.dev
spec:
  group: wakeline.dev
  scope: Namespaced
  names:
    kind: FleetRollout
    plural: fleetrollouts
    singular: fleetrollout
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
        - name: Revision
          type: string
          jsonPath: .status.revision
        - name: Wave
          type: integer
          jsonPath: .status.wave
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
          description: Rolls objects across the fleet's clusters in waves.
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
                clusterSelector:
                  type: object
                  description: "The clusters, by their labels in the fleet file. Default: all."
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
                stacks:
                  type: array
                  description: Stacks for each cluster. Their sources are read in the hub's wakeline-system.
                  minItems: 1
                  maxItems: 100
                  items:
                    type: object
                    required:
                      - sources
                      - name
                      - namespace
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
                      name:
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        description: The Stack's name.
                      namespace:
                        type: string
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        description: Its namespace in each cluster, which is created if it is missing.
                waves:
                  type: array
                  description: "The waves, in order. Default: one, of every cluster."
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
                      approval:
                        type: boolean
                        description: The wave begins only when it is approved.
                windows:
                  type: array
                  description: When a cluster may begin a revision. The fleet file's windows hold too.
                  maxItems: 100
                  items:
                    type: object
                    required:
                      - name
                      - kind
                    properties:
                      name:
                        type: string
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        description: What messages call it.
                      kind:
                        type: string
                        enum:
                          - Allow
                          - Deny
                        description: Changes begin only inside an Allow window, and never inside a Deny.
                      schedule:
                        type: string
                        description: When it begins, as a cron expression.
                      duration:
                        type: string
                        description: How long it lasts each time.
                      from:
                        type: string
                        description: "In place of a schedule: when it begins."
                      until:
                        type: string
                        description: When it ends. A date alone is the beginning of that day.
                      timeZone:
                        type: string
                        description: An IANA time zone, or Local for each cluster's own. Default UTC.
                      clusterSelector:
                        type: object
                        description: "The clusters where it holds. Default: all."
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
                timeout:
                  type: string
                  description: How long a cluster has to become ready. Default 15m.
                failureThreshold:
                  type: integer
                  description: Failed or unreachable clusters tolerated. Default 0.
                  minimum: 0
                  maximum: 2147483647
                onFailure:
                  type: string
                  description: Whether to stop, or to return to the last revision that completed. Default Halt.
                  enum:
                    - Halt
                    - Rollback
                onDrift:
                  type: string
                  description: What follows when a cluster's copy is edited or deleted. Default Report.
                  enum:
                    - Report
                    - Repair
                adopt:
                  type: boolean
                  description: Take over existing objects that the rollout did not make.
                prune:
                  type: boolean
                  description: Delete in each cluster what the rollout created and no longer holds.
                revisionHistoryLimit:
                  type: integer
                  description: How many revisions are kept. Default 5.
                  minimum: 1
                  maximum: 25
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
                  description: The state of the whole rollout.
                  enum:
                    - Progressing
                    - Soaking
                    - AwaitingApproval
                    - Complete
                    - Halted
                    - RollingBack
                    - RolledBack
                revision:
                  type: string
                  description: The latest revision that the Stacks and sources have made.
                completedRevision:
                  type: string
                  description: The last revision that passed every wave, or the one that an undo returned to.
                wave:
                  type: integer
                  description: The present wave, counted from 1.
                soakUntil:
                  type: string
                  description: When the present wave's soak ends.
                abandoned:
                  type: string
                  description: Why the revision was given up, if it was.
                abandonReason:
                  type: string
                  description: The same in one word, for programs.
                  enum:
                    - Failed
                    - Aborted
                    - Undone
                    - Lost
                plan:
                  type: string
                  description: Identifies the waves in which the clusters are counted.
                orders:
                  type: array
                  description: The last 100 orders, oldest first.
                  items:
                    type: object
                    required:
                      - verb
                      - revision
                      - by
                      - at
                    properties:
                      verb:
                        type: string
                        enum:
                          - promote
                          - abort
                          - undo
                          - retry
                          - pause
                          - resume
                          - unknown
                        description: What was ordered.
                      revision:
                        type: string
                        maxLength: 64
                        description: The revision that it was given for.
                      by:
                        type: string
                        maxLength: 128
                        description: Who gave it, in their own words. For a short form, the field manager.
                      at:
                        type: string
                        maxLength: 32
                        description: When it was given.
                      to:
                        type: string
                        description: "For undo: the revision to return to."
                        maxLength: 64
                      approves:
                        type: integer
                        description: "For promote: the wave that may begin."
                        minimum: 1
                        maximum: 100
                      approvesAll:
                        type: boolean
                        description: "For promote: every wave may begin."
                      endsSoak:
                        type: integer
                        description: "For promote: the wave whose soak ends."
                        minimum: 1
                        maximum: 100
                      skipsGates:
                        type: integer
                        description: "For promote: the last wave whose gates are overridden."
                        minimum: 1
                        maximum: 100
                      skipsWindows:
                        type: boolean
                        description: "For promote: no window holds this revision."
                      id:
                        type: string
                        description: Ends the name of the annotation that brought it.
                      shortfall:
                        type: string
                        description: What part of it could not be carried out, if any.
                      refused:
                        type: string
                        description: Why it was not carried out, if it was not.
                clusters:
                  type: array
                  description: Each cluster, in order of name.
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
                history:
                  type: array
                  description: The kept revisions, oldest first.
                  items:
                    type: object
                    required:
                      - revision
                    properties:
                      revision:
                        type: string
                        description: The revision.
                      time:
                        type: string
                        description: When it was first seen.
                      outcome:
                        type: string
                        description: Absent if it was replaced, or has not ended.
                        enum:
                          - Completed
                          - Abandoned
                      cause:
                        type: string
                        description: Why it was abandoned.
                      isUndone:
                        type: boolean
                        description: An undo went back past it, so only one that names it returns to it.
                      sources:
                        type: array
                        description: What its Sources had fetched.
                        items:
                          type: object
                          required:
                            - revision
                            - name
                          properties:
                            revision:
                              type: string
                              maxLength: 512
                              description: The tag or branch, if there is one, with the digest or commit.
                            commit:
                              type: string
                              description: The commit that an artifact says it was made from.
                              maxLength: 256
                            name:
                              type: string
                              description: The Source.
                      bundle:
                        type: object
                        description: Where it is stored.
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
                sweep:
                  type: object
                  description: How far a check of every cluster has got, if it did not fit in one reconcile.
                  required:
                    - through
                    - rechecks
                  properties:
                    through:
                      type: string
                      description: The last cluster that was checked.
                    rechecks:
                      type: boolean
                      description: Whether ready clusters are checked too.
                noticesRead:
                  type: integer
                  description: "In a large fleet: the last of the members' notices that was dealt with."
                kinds:
                  type: array
                  description: The kinds of the latest revision's Stacks and own sources.
                  items:
                    type: string
                warnings:
                  type: array
                  description: Selected clusters that are left out, and waves that are empty.
                  items:
                    type: string
