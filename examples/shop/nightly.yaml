apiVersion: wakeline.dev/v1alpha1
kind: RestartSchedule
metadata: { name: nightly, namespace: shop }
spec:
  schedule: "30 2 * * *"
  timeZone: Europe/Berlin
  restart:
    selector: { matchLabels: { app.kubernetes.io/part-of: shop } }
