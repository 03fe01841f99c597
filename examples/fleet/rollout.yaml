# Apply to the hub. One cluster goes first and soaks; the others follow, one at a time.
# Change the image to web:broken to see the first cluster fail and return.
apiVersion: wakeline.dev/v1alpha1
kind: FleetRollout
metadata: { name: shop, namespace: wakeline-system }
spec:
  waves:
    - { count: 1, soak: 2s }
    - { count: "100%", maxConcurrent: 1 }
  timeout: 30s
  onFailure: Rollback
  sources:
    - objects:
        - { apiVersion: v1, kind: Namespace, metadata: { name: fleet-shop } }
        - apiVersion: v1
          kind: ConfigMap
          metadata: { name: shop-manifests, namespace: fleet-shop }
          data:
            web.yaml: |
              apiVersion: apps/v1
              kind: Deployment
              metadata: {name: web}
              spec:
                replicas: 2
                selector: {matchLabels: {app: web}}
                template:
                  metadata: {labels: {app: web}}
                  spec:
                    containers: [{name: app, image: "web:1", env: [{name: CLUSTER, value: "${CLUSTER?}"}]}]
        - apiVersion: wakeline.dev/v1alpha1
          kind: Stack
          metadata: { name: shop, namespace: fleet-shop }
          spec:
            sources: [{ configMap: { name: shop-manifests } }]
