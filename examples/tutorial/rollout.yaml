# What to fetch: the folder `deploy`, once it is in the registry of `wakeline dev --registry`.
apiVersion: wakeline.dev/v1alpha1
kind: Source
metadata: { name: web, namespace: wakeline-system }
spec:
  oci: { url: "oci://127.0.0.1:5000/web", semver: "1.x", insecure: true }
---
apiVersion: wakeline.dev/v1alpha1
kind: FleetRollout
metadata: { name: web, namespace: wakeline-system }
spec:
  # Staging goes first. Prod begins when staging is ready.
  waves:
    - clusterSelector: { matchLabels: { env: staging } }
    - clusterSelector: { matchLabels: { env: prod } }
  onFailure: Rollback
  stacks:
    - name: web
      namespace: web
      sources:
        # The chart, with each environment's values.
        - source: { name: web }
          helm:
            path: chart
            valuesFiles: [version.yaml]
            overrides:
              - { clusterSelector: { matchLabels: { env: staging } }, valuesFiles: [staging.yaml] }
              - { clusterSelector: { matchLabels: { env: prod } }, valuesFiles: [prod.yaml] }
        # What the new pods must show. Outside a tutorial, measure for minutes, and leave out initialDelay.
        - objects:
            - apiVersion: wakeline.dev/v1alpha1
              kind: Gate
              metadata: { name: errors }
              spec:
                checks:
                  - name: error-rate
                    query: sum(rate(http_errors_total{pod=~"${NEW_PODS?}"}[2m]))
                    max: 0.01
                initialDelay: 1s
      # A new version goes to one pod, and then to all. The gate must pass after each of the two batches.
      # This takes every Deployment of the chart. If some are databases or caches, give the target a `name`.
      overrides:
        - target: { kind: Deployment }
          patch:
            metadata:
              labels: { wakeline.dev/release: batched }
              annotations:
                wakeline.dev/batches: "1,100%"
                wakeline.dev/batch-gates: errors
