# What every cluster gets beside the chart.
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
