# Each node's agent follows the other nodes with its kubelet's credentials.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "kubetest:pod-network"}
rules: [{apiGroups: [""], resources: [nodes], verbs: [list, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "kubetest:pod-network"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "kubetest:pod-network"}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:nodes"}]
