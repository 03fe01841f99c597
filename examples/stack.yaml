# A vendor's manifests, kept as they came, with a variable and two overrides on top.
apiVersion: v1
kind: Namespace
metadata: { name: storefront }
---
apiVersion: v1
kind: ConfigMap
metadata: { name: storefront-manifests, namespace: storefront }
data:
  web.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 1
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers:
            - name: app
              image: web:1
              args: [--qps=20]
              envFrom: [{configMapRef: {name: env}}]
              env: [{name: GOMEMLIMIT, value: 110MiB}]
              resources: {requests: {cpu: 100m, memory: 128Mi}, limits: {memory: 512Mi}}
    ---
    apiVersion: v1
    kind: Service
    metadata: {name: web}
    spec:
      selector: {app: web}
      ports: [{port: 80}]
---
apiVersion: wakeline.dev/v1alpha1
kind: Stack
metadata: { name: storefront, namespace: storefront }
spec:
  sources:
    - configMap: { name: storefront-manifests }
    - objects:
        - {
            apiVersion: v1,
            kind: ConfigMap,
            metadata: { name: env },
            data: { REGION: "${REGION?}", CLUSTER: "${CLUSTER?}" },
          }
  vars: { REGION: eu }
  overrides:
    - name: faster
      target: { kind: Deployment, name: web }
      replicas: 2
      containers: [{ name: app, resources: { requests: { memory: 320Mi } }, flags: { qps: "80" } }]
    - name: production
      clusterSelector: { matchLabels: { tier: prod } }
      target: { kind: Deployment, name: web }
      replicas: 4
      patch: { spec: { minReadySeconds: 10 } }
