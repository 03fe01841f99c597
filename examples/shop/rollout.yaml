apiVersion: wakeline.dev/v1alpha1
kind: FleetRollout
metadata: { name: shop, namespace: wakeline-system }
spec:
  sources:
    - configMap: { name: shop }
  waves:
    - clusterSelector: { matchLabels: { env: staging } }
    - count: "100%"
