# Each new template of this Deployment reaches one pod, then a quarter, then all.
#   kubectl set image deployment/shop shop=nginx:1.28
#   wakeline release status deployment/shop
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
  labels:
    wakeline.dev/release: batched
  annotations:
    wakeline.dev/batches: "1,25%,100%"
    wakeline.dev/batch-soak: 2s
    wakeline.dev/batch-timeout: 30s
spec:
  replicas: 10
  selector:
    matchLabels: { app: shop }
  template:
    metadata:
      labels: { app: shop }
    spec:
      containers:
        - name: shop
          image: nginx:1.27
