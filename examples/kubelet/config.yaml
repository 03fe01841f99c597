apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
maxPods: 110
clusterDNS: [10.96.0.10]
kubeReserved:
  cpu: 200m
  memory: 512Mi
