apiVersion: v1
kind: ServiceAccount
metadata: {name: cloud-controller-manager, namespace: kube-system}
---
# Its needs vary with the cloud and the version, and it shares a machine with the CA's key anyway.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "kubetest:cloud-controller-manager"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: cloud-controller-manager, namespace: kube-system}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: cloud-config, namespace: kube-system}
data: {config: @CLOUD_CONFIG@}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: cloud-controller-manager, namespace: kube-system}
spec:
  minReadySeconds: 5 # or a pod that crashes would count as available
  selector: {matchLabels: {k8s-app: cloud-controller-manager}}
  template:
    metadata: {labels: {k8s-app: cloud-controller-manager}}
    spec:
      serviceAccountName: cloud-controller-manager
      priorityClassName: system-cluster-critical
      hostNetwork: true
      nodeSelector: {node-role.kubernetes.io/control-plane: ""}
      tolerations: [{operator: Exists}]
      volumes: [{name: config, configMap: {name: cloud-config}}]
      containers:
      - name: manager
        image: @CONTROLLER_IMAGE@
        command: @CONTROLLER_COMMAND@
        volumeMounts: [{name: config, mountPath: /etc/cloud}]
