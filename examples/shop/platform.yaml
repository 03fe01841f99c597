# What every cluster gets beside the chart, which goes in the ConfigMap shop-manifests.
apiVersion: v1
kind: Namespace
metadata: { name: shop }
---
apiVersion: wakeline.dev/v1alpha1
kind: Stack
metadata: { name: shop, namespace: shop }
spec:
  sources:
    - configMap: { name: shop-manifests }
  overrides:
    - name: web-in-batches
      target: { kind: Deployment, name: web }
      containers: [{ name: web, image: "shop/web:1" }]
      patch:
        metadata:
          labels: { wakeline.dev/release: batched }
          annotations: { wakeline.dev/batches: "1,100%" }
    - name: larger-in-prod
      clusterSelector: { matchLabels: { env: prod } }
      target: { kind: Deployment, name: web }
      replicas: 4
---
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata: { name: api, namespace: shop }
spec:
  targetRef: { apiVersion: apps/v1, kind: Deployment, name: api }
  updatePolicy: { updateMode: InPlaceOrRecreate }
---
apiVersion: v1
kind: ConfigMap
metadata: { name: settings-base, namespace: shop }
data:
  settings.yaml: |
    cache: {seconds: 60, entries: 1000}
---
apiVersion: wakeline.dev/v1alpha1
kind: LayeredConfig
metadata: { name: settings, namespace: shop }
spec:
  type: Generic
  base: { name: settings-base, key: settings.yaml }
  dropIns: { matchLabels: { drop-in: settings } }
  output: { name: settings, key: settings.json }
  restart: { workloads: [{ kind: Deployment, name: web }] }
