# The registry is that of `wakeline dev --registry`.
apiVersion: wakeline.dev/v1alpha1
kind: Source
metadata: { name: shop, namespace: wakeline-system }
spec:
  oci: { url: "oci://127.0.0.1:5000/shop", semver: ">=1.0.0, <2.0.0", insecure: true }
---
apiVersion: wakeline.dev/v1alpha1
kind: FleetRollout
metadata: { name: shop, namespace: wakeline-system }
spec:
  stacks:
    - name: shop
      namespace: shop
      sources: [{ source: { name: shop } }]
      overrides:
        - name: web-in-batches
          target: { kind: Deployment, name: web }
          patch:
            metadata:
              labels: { wakeline.dev/release: batched }
              annotations: { wakeline.dev/batches: "1,100%", wakeline.dev/batch-timeout: 1m }
        - name: larger-in-prod
          clusterSelector: { matchLabels: { env: prod } }
          target: { kind: Deployment, name: web }
          replicas: 4
  waves:
    - clusterSelector: { matchLabels: { env: staging } }
    - count: "100%"
  onFailure: Rollback
