apiVersion: v1
kind: ConfigMap
metadata:
  name: 10-longer-cache
  namespace: shop
  labels: { drop-in: settings }
data:
  cache.yaml: |
    cache: {seconds: 300}
