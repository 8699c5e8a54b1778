apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: @DRIVER@}
spec: {attachRequired: true, fsGroupPolicy: File}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: standard, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
provisioner: @DRIVER@
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: disk-controller, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "kubetest:disk-controller"}
rules:
- {apiGroups: [""], resources: [persistentvolumes, persistentvolumeclaims, events], verbs: ["*"]}
- {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
- {apiGroups: [storage.k8s.io], resources: ["*"], verbs: [get, list, watch]}
- {apiGroups: [storage.k8s.io], resources: [volumeattachments, volumeattachments/status], verbs: [patch, update]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "kubetest:disk-controller"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "kubetest:disk-controller"}
subjects: [{kind: ServiceAccount, name: disk-controller, namespace: kube-system}]
---
# Only a replica's machine has cloud credentials, and only its host network reaches them.
apiVersion: apps/v1
kind: Deployment
metadata: {name: disk-controller, namespace: kube-system}
spec:
  minReadySeconds: 5 # or a pod that crashes would count as available
  selector: {matchLabels: {k8s-app: disk-controller}}
  template:
    metadata: {labels: {k8s-app: disk-controller}}
    spec:
      serviceAccountName: disk-controller
      priorityClassName: system-cluster-critical
      hostNetwork: true
      nodeSelector: {node-role.kubernetes.io/control-plane: ""}
      tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
      volumes: [{name: socket, emptyDir: {}}]
      containers:
      - name: driver
        image: @DRIVER_IMAGE@
        args: @DRIVER_CONTROLLER_ARGS@
        env: [{name: AWS_REGION, value: @REGION@}]
        volumeMounts: [{name: socket, mountPath: /csi}]
      - name: provisioner
        image: registry.k8s.io/sig-storage/csi-provisioner:v5.3.0
        args: [--csi-address=/csi/csi.sock, --leader-election, --default-fstype=ext4, --timeout=4m]
        volumeMounts: [{name: socket, mountPath: /csi}]
      - name: attacher
        image: registry.k8s.io/sig-storage/csi-attacher:v4.8.1
        args: [--csi-address=/csi/csi.sock, --leader-election, --timeout=4m]
        volumeMounts: [{name: socket, mountPath: /csi}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: disk-node, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "kubetest:disk-node"}
rules: [{apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "kubetest:disk-node"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "kubetest:disk-node"}
subjects: [{kind: ServiceAccount, name: disk-node, namespace: kube-system}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: disk-node, namespace: kube-system}
spec:
  minReadySeconds: 5
  selector: {matchLabels: {k8s-app: disk-node}}
  template:
    metadata: {labels: {k8s-app: disk-node}}
    spec:
      serviceAccountName: disk-node
      priorityClassName: system-node-critical
      hostNetwork: true
      tolerations: [{operator: Exists}]
      volumes:
      - {name: socket, hostPath: {path: /var/lib/kubelet/plugins/@DRIVER@, type: DirectoryOrCreate}}
      - {name: registry, hostPath: {path: /var/lib/kubelet/plugins_registry}}
      - {name: kubelet, hostPath: {path: /var/lib/kubelet}}
      - {name: dev, hostPath: {path: /dev}}
      - {name: udev, hostPath: {path: /run/udev}}
      containers:
      - name: driver
        image: @DRIVER_IMAGE@
        args: @DRIVER_NODE_ARGS@
        securityContext: {privileged: true}
        env: [{name: CSI_NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
        volumeMounts:
        - {name: socket, mountPath: /csi}
        - {name: kubelet, mountPath: /var/lib/kubelet, mountPropagation: Bidirectional}
        - {name: dev, mountPath: /dev}
        - {name: udev, mountPath: /run/udev}
      - name: registrar
        image: registry.k8s.io/sig-storage/csi-node-driver-registrar:v2.14.0
        args: [--csi-address=/csi/csi.sock, --kubelet-registration-path=/var/lib/kubelet/plugins/@DRIVER@/csi.sock]
        volumeMounts: [{name: socket, mountPath: /csi}, {name: registry, mountPath: /registration}]
