apiVersion: v1
kind: Namespace
metadata:
  name: events
---
apiVersion: internal.events.cloud.google.com/v1alpha1
kind: BrokerCell
metadata:
  name: default
  namespace: events
spec:
  components:
    fanout:
      resources:
        requests: { cpu: 500m, memory: 256Mi }
      maxReplicas: 20
