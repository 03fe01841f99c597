---
# Source: shop/templates/web-service.yaml
apiVersion: v1
kind: Service
metadata:
  name: web
  labels:
    helm.sh/chart: shop-1.4.0
    app.kubernetes.io/managed-by: Helm
spec:
  selector:
    app.kubernetes.io/name: web
  ports:
    - port: 8080
---
# Source: shop/templates/web-deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels:
    helm.sh/chart: shop-1.4.0
    app.kubernetes.io/managed-by: Helm
  annotations:
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: web
  template:
    metadata:
      labels:
        app.kubernetes.io/name: web
        app.kubernetes.io/part-of: shop
    spec:
      containers:
        - name: web
          image: "shop/web:1"
          ports:
            - containerPort: 8080
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { cpu: 200m, memory: 256Mi }
          volumeMounts:
            - { name: settings, mountPath: /etc/shop }
      volumes:
        - name: settings
          configMap: { name: settings, defaultMode: 0444 }
---
# Source: shop/templates/api-service.yaml
apiVersion: v1
kind: Service
metadata:
  name: api
  labels:
    helm.sh/chart: shop-1.4.0
    app.kubernetes.io/managed-by: Helm
spec:
  selector:
    app.kubernetes.io/name: api
  ports:
    - port: 9000
---
# Source: shop/templates/api-deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
  labels:
    helm.sh/chart: shop-1.4.0
    app.kubernetes.io/managed-by: Helm
  annotations:
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: api
  template:
    metadata:
      labels:
        app.kubernetes.io/name: api
        app.kubernetes.io/part-of: shop
    spec:
      containers:
        - name: api
          image: "shop/api:1"
          ports:
            - containerPort: 9000
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { cpu: 200m, memory: 256Mi }
---
# Source: shop/templates/tests/smoke.yaml
apiVersion: v1
kind: Pod
metadata:
  name: smoke-test
  annotations:
    helm.sh/hook: test
spec:
  restartPolicy: Never
  containers:
    - { name: smoke, image: "shop/smoke:1" }
