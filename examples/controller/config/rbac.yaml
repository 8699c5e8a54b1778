apiVersion: v1
kind: ServiceAccount
metadata:
  name: manager
  namespace: greeter
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: greeter
rules:
  - {apiGroups: [example.com], resources: [greetings], verbs: [get, list, watch]}
  - {apiGroups: [example.com], resources: [greetings/status, greetings/finalizers], verbs: [update]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, update]}
  # For leader election.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: greeter
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: greeter}
subjects:
  - {kind: ServiceAccount, name: manager, namespace: greeter}
