# Generated from the modules' declarations by `npm run generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sources.wakeline.dev
spec:
  group: wakeline.dev
  scope: Namespaced
  names:
    kind: Source
    plural: sources
    singular: source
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
          description: Manifests or a chart from a registry, from Git or from a Helm repository, verified and kept in the cluster.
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
                oci:
                  type: object
                  description: An artifact in a registry.
                  required:
                    - url
                  properties:
                    url:
                      type: string
                      description: The repository, as oci://host/repository.
                    tag:
                      type: string
                      description: A tag. Default latest.
                      pattern: ^\w[\w.-]{0,127}$
                    semver:
                      type: string
                      description: The highest tag in this range of versions.
                      maxLength: 256
                    digest:
                      type: string
                      description: A manifest's digest.
                      pattern: ^sha256:[0-9a-f]{64}$
                    path:
                      type: string
                      description: "The folder or file to read. Default: all."
                      maxLength: 1024
                    insecure:
                      type: boolean
                      description: Use plain HTTP.
                git:
                  type: object
                  description: Files in a Git repository.
                  required:
                    - url
                  properties:
                    url:
                      type: string
                      maxLength: 1024
                      description: The repository, over HTTPS, HTTP or SSH.
                    branch:
                      type: string
                      description: "A branch. Default: the repository's default branch."
                      minLength: 1
                      maxLength: 255
                    tag:
                      type: string
                      description: A tag.
                      minLength: 1
                      maxLength: 255
                    semver:
                      type: string
                      description: The highest tag in this range of versions.
                      maxLength: 256
                    commit:
                      type: string
                      description: A commit. It wins over branch.
                      pattern: ^([0-9a-f]{40}|[0-9a-f]{64})$
                    path:
                      type: string
                      description: "The folder or file to read. Default: all."
                      maxLength: 1024
                helm:
                  type: object
                  description: A chart in a Helm repository.
                  required:
                    - url
                    - chart
                  properties:
                    url:
                      type: string
                      maxLength: 1024
                      description: "The repository: the folder of an index.yaml, or oci://host/path without the chart's name."
                    chart:
                      type: string
                      pattern: ^\w[\w.-]{0,249}$
                      description: The chart's name.
                    version:
                      type: string
                      description: One version.
                      maxLength: 128
                      pattern: ^v?\d+(\.\d+){0,2}(-[\w.-]+)?(\+[\w.-]+)?$
                    semver:
                      type: string
                      description: "The highest version in this range. Default: the highest that is no pre-release."
                      maxLength: 256
                    digest:
                      type: string
                      description: The digest of the archive, or in a registry of the manifest.
                      pattern: ^sha256:[0-9a-f]{64}$
                    insecure:
                      type: boolean
                      description: Use plain HTTP for an oci URL.
                secret:
                  type: string
                  description: A Secret with the login, as Flux or Docker would hold it.
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                certSecret:
                  type: string
                  description: "A Secret with ca.crt, and perhaps tls.crt and tls.key. Default: secret."
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                verify:
                  type: object
                  description: Take only artifacts that cosign has signed with one of these keys or identities.
                  properties:
                    secret:
                      type: string
                      description: A Secret with public keys, each under a name ending in .pub, or with a trusted_root.json for keyless.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    keyless:
                      type: array
                      description: Who may sign with no key.
                      minItems: 1
                      maxItems: 32
                      items:
                        type: object
                        required:
                          - issuer
                        properties:
                          issuer:
                            type: string
                            minLength: 1
                            maxLength: 1024
                            description: Who vouches for the signer, such as https://token.actions.githubusercontent.com.
                          subject:
                            type: string
                            description: "The signer: an e-mail address, or a workflow's URL."
                            minLength: 1
                            maxLength: 1024
                          subjectPattern:
                            type: string
                            description: "In its place: an RE2 expression that the whole subject must match."
                            minLength: 1
                            maxLength: 1024
                interval:
                  type: string
                  description: How often to poll. Default 3m, or 1h where pushes are announced.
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
                revision:
                  type: string
                  description: "What is in force: the tag or branch, if any, with the digest or commit."
                commit:
                  type: string
                  description: The commit that an artifact says it was made from.
                fetchedGeneration:
                  type: integer
                  description: The generation of the spec that the content in force answers.
                lastPoll:
                  type: object
                  description: What the last poll found, so that the next need not repeat its work.
                  required:
                    - inputs
                  properties:
                    inputs:
                      type: string
                      description: Identifies the spec, pin and Secrets for which the rest holds.
                    revision:
                      type: string
                      description: What the host offered.
                    etag:
                      type: string
                      description: That of a Helm repository's index.
                    refused:
                      type: object
                      description: Why that revision is not fetched again.
                      required:
                        - reason
                        - message
                      properties:
                        reason:
                          type: string
                          description: The reason.
                        message:
                          type: string
                          description: The cause.
                    notBefore:
                      type: string
                      description: Until when the host has asked not to be called.
