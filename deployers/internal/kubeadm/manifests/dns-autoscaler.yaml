apiVersion: v1
kind: ServiceAccount
metadata: {name: kube-dns-autoscaler, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "kubetest:dns-autoscaler"}
rules:
- {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
- {apiGroups: [""], resources: [configmaps], verbs: [get, create]}
- {apiGroups: [apps], resources: [deployments/scale], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "kubetest:dns-autoscaler"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "kubetest:dns-autoscaler"}
subjects: [{kind: ServiceAccount, name: kube-dns-autoscaler, namespace: kube-system}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: kube-dns-autoscaler, namespace: kube-system, labels: {k8s-app: kube-dns-autoscaler}}
spec:
  minReadySeconds: 5 # or a pod that crashes would count as available
  selector: {matchLabels: {k8s-app: kube-dns-autoscaler}}
  template:
    metadata: {labels: {k8s-app: kube-dns-autoscaler}}
    spec:
      serviceAccountName: kube-dns-autoscaler
      priorityClassName: system-cluster-critical
      tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists}] # there may be no worker
      containers:
      - name: autoscaler
        image: registry.k8s.io/cpa/cluster-proportional-autoscaler:v1.11.0
        command:
        - /cluster-proportional-autoscaler
        - --logtostderr=true
        - --namespace=kube-system
        - --configmap=kube-dns-autoscaler
        - --target=deployment/coredns
        - --poll-period-seconds=2
        - '--default-params={"linear": {"coresPerReplica": 256, "nodesPerReplica": 16, "preventSinglePointFailure": true, "includeUnschedulableNodes": true}}'
