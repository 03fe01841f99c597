apiVersion: v1
kind: Namespace
metadata:
  name: mail
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: relay
  namespace: mail
spec:
  replicas: 2
  selector:
    matchLabels: { app: relay }
  template:
    metadata:
      labels: { app: relay, tier: web }
    spec:
      containers:
        - { name: relay, image: "relay:1" }
---
apiVersion: wakeline.dev/v1alpha1
kind: Restart
metadata:
  name: after-cert-rotation
  namespace: mail
spec:
  selector:
    matchLabels: { tier: web }
---
apiVersion: wakeline.dev/v1alpha1
kind: RestartSchedule
metadata:
  name: nightly
  namespace: mail
spec:
  schedule: "30 2 * * *"
  timeZone: Europe/Berlin
  restart:
    selector:
      matchLabels: { tier: web }
