# Config Connector in namespaced mode, with one context and two customizations.
# The package is a miniature with placeholder images. `wakeline package configconnector` makes a real one.
apiVersion: v1
kind: ConfigMap
metadata:
  name: configconnector-crds-001
  namespace: wakeline-system
  labels: { wakeline.dev/package: configconnector }
  annotations: { wakeline.dev/part: crds }
data:
  objects.yaml: |
    apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: samplebuckets.sample.cnrm.cloud.google.com
      labels: {cnrm.cloud.google.com/system: "true"}
    spec:
      group: sample.cnrm.cloud.google.com
      scope: Namespaced
      names: {kind: SampleBucket, plural: samplebuckets}
      versions: [{name: v1beta1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: configconnector-namespaced-shared-001
  namespace: wakeline-system
  labels: { wakeline.dev/package: configconnector }
  annotations: { wakeline.dev/part: namespaced-shared }
data:
  objects.yaml: |
    apiVersion: v1
    kind: Namespace
    metadata: {name: cnrm-system}
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: cnrm-webhook-manager, namespace: cnrm-system}
    spec:
      selector: {matchLabels: {cnrm.cloud.google.com/component: cnrm-webhook-manager}}
      template:
        metadata: {labels: {cnrm.cloud.google.com/component: cnrm-webhook-manager}}
        spec:
          containers:
            - name: webhook
              image: cnrm-webhook:local
              env: [{name: GOMEMLIMIT, value: 110MiB}]
              resources: {requests: {cpu: 250m, memory: 128Mi}, limits: {memory: 128Mi}}
    ---
    apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: cnrm-webhook, namespace: cnrm-system}
    spec:
      minReplicas: 2
      maxReplicas: 20
      scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: cnrm-webhook-manager}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: configconnector-per-namespace-001
  namespace: wakeline-system
  labels: { wakeline.dev/package: configconnector }
  annotations: { wakeline.dev/part: per-namespace }
data:
  objects.yaml: |
    apiVersion: v1
    kind: ServiceAccount
    metadata:
      name: cnrm-controller-manager-${NAMESPACE?}
      namespace: cnrm-system
    ---
    apiVersion: apps/v1
    kind: StatefulSet
    metadata:
      name: cnrm-controller-manager-${NAMESPACE?}
      namespace: cnrm-system
      labels: &labels
        cnrm.cloud.google.com/component: cnrm-controller-manager
        cnrm.cloud.google.com/scoped-namespace: ${NAMESPACE?}
    spec:
      serviceName: cnrm-manager-${NAMESPACE?}
      selector: {matchLabels: *labels}
      template:
        metadata: {labels: *labels}
        spec:
          serviceAccountName: cnrm-controller-manager-${NAMESPACE?}
          containers:
            - name: manager
              image: cnrm-controller:local
              args: ["--scoped-namespace=${NAMESPACE?}"]
---
apiVersion: core.cnrm.cloud.google.com/v1beta1
kind: ConfigConnector
metadata: { name: configconnector.core.cnrm.cloud.google.com }
spec: { mode: namespaced }
---
apiVersion: customize.core.cnrm.cloud.google.com/v1beta1
kind: ControllerResource
metadata: { name: cnrm-webhook-manager }
spec:
  replicas: 3
  containers: [{ name: webhook, resources: { requests: { memory: 320Mi }, limits: { memory: 512Mi } } }]
---
apiVersion: v1
kind: Namespace
metadata: { name: payments }
---
apiVersion: core.cnrm.cloud.google.com/v1beta1
kind: ConfigConnectorContext
metadata: { name: configconnectorcontext.core.cnrm.cloud.google.com, namespace: payments }
spec: { googleServiceAccount: payments@my-project.iam.gserviceaccount.com }
---
apiVersion: customize.core.cnrm.cloud.google.com/v1beta1
kind: NamespacedControllerReconciler
metadata: { name: cnrm-controller-manager, namespace: payments }
spec: { rateLimit: { qps: 80, burst: 40 } }
