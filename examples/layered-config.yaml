apiVersion: v1
kind: Namespace
metadata:
  name: nodes
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: kubelet-base
  namespace: nodes
data:
  config.yaml: |
    apiVersion: kubelet.config.k8s.io/v1beta1
    kind: KubeletConfiguration
    maxPods: 110
    kubeReserved: {cpu: 200m, memory: 512Mi}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: 10-memory
  namespace: nodes
  labels: { drop-in: kubelet }
data:
  memory.conf: |
    apiVersion: kubelet.config.k8s.io/v1beta1
    kind: KubeletConfiguration
    kubeReserved: {memory: 1Gi}
---
apiVersion: wakeline.dev/v1alpha1
kind: LayeredConfig
metadata:
  name: kubelet
  namespace: nodes
spec:
  type: Kubelet
  base: { name: kubelet-base, key: config.yaml }
  dropIns:
    matchLabels: { drop-in: kubelet }
  flags: ["--max-pods=64"]
  output: { name: kubelet-config, key: config.yaml }
  restart:
    selector:
      matchLabels: { uses: kubelet-config }
